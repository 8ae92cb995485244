import json
import shutil
from functools import partial

import pytest
import torch

from helpers import load, paths, pictures
from helpers.timing.measurement import Measurement
from warplab import unedited
from warplab.lessons.banks.estimates import transposes


@pytest.fixture
def edit(course):
    shutil.copytree(paths.installed_course() / "kernels/transpose", course / "kernels/transpose")

    def replace(name, old, new):
        file = course / "kernels/transpose" / name
        file.write_text(file.read_text().replace(old, new))

    return replace


def test_the_store_holds_the_shipped_kernels():
    stored = json.loads(unedited.STORE.read_bytes())
    assert stored == unedited.texts_of(paths.installed_course()), "Run python -m warplab.unedited"


def test_an_edit_is_set_beside_the_original_and_the_learners_file_stays_in_use(edit):
    assert transposes(["tiled"], 2048).unedited is None
    edit("tiled.cu", "32 + PAD]", "33 + PAD]")
    e = transposes(["tiled", "naive"], 2048)
    assert e.changed == ["tiled"] and e.ms("naive") == e.unedited.ms("naive")
    assert e.unedited.limit("tiled") == "L1 and shared memory" != e.limit("tiled")
    assert "likely makes “tiled”" in e.change() and "faster" in e.change()
    assert "33 + PAD" in load("transpose/transpose.py").kernel("tiled").source.text

    (axes,) = pictures.bar_chart(Measurement(None, e.label, estimate=e), "").axes
    assert len(axes.patches) == 4 and all(bar.get_linestyle() != "solid" for bar in axes.patches)


def test_what_the_learner_added_has_no_original(edit):
    edit("transpose.py", '"naive": naive,', '"naive": naive, "mine": wide,')
    assert list(transposes(["mine", "naive"], 256).unedited.steps) == ["naive"]
    assert transposes(["mine"], 256).unedited is None


def test_a_cell_is_set_beside_the_shipped_cell():
    def estimated(body):
        kernel = load(
            f"__global__ void scale(float* y, const float* x, float factor, int n) {body}"
        )
        y = torch.zeros(2**22)

        def launches():
            scale = unedited.from_cell(kernel.scale, "first.scale")
            return {"scale": partial(scale[len(y) // 256, 256], y, y, 2.0, len(y))}

        return unedited.estimate_edit(launches)

    head = "{ int i = blockIdx.x * blockDim.x + threadIdx.x;"
    assert estimated(head + "if (i < n) { y[i] = factor * x[i]; } }").unedited is None
    assert "slower" in estimated(head + "y[i * 33u % n] = factor * x[i]; }").change()
