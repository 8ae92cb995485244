import json
import shutil
from dataclasses import replace
from functools import partial

import pytest
import torch

from helpers import devices, diff, edits, load, measure, paths, pictures
from helpers.course.exercises import Wrong
from helpers.timing.measurement import Measurement
from warplab import unedited
from warplab.checking.challenges import starting_kernel
from warplab.lessons.banks.challenge import CHALLENGE
from warplab.lessons.banks.estimates import transposes
from warplab.lessons.hgemm import estimates as hgemm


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

    chart = pictures.bar_chart(Measurement(None, e.label, estimate=e), "")
    assert e.change() in chart.captions and any("For “tiled”" in text for text in chart.captions)
    assert (
        e.change() not in pictures.with_check(chart, diff(torch.ones(1), torch.zeros(1))).captions
    )
    (axes,) = chart.axes
    assert len(axes.patches) == 4 and all(bar.get_linestyle() != "solid" for bar in axes.patches)


def test_what_the_learner_added_has_no_original(edit):
    edit("transpose.py", '"naive": naive,', '"naive": naive, "mine": wide,')
    assert list(transposes(["mine", "naive"], 256).unedited.steps) == ["naive"]
    alone = transposes(["mine"], 256)
    assert alone.unedited is None and "unedited kernel cannot make this launch" in repr(alone)


def test_a_launch_that_only_the_edited_kernel_compiles_is_still_estimated(edit):
    paths.find("kernels", "transpose/tiled.cu").write_text(
        "template <int N> __global__ void extra(float* y) { *y = N; }"
    )
    y = torch.zeros(1)
    e = unedited.estimate_edit(
        lambda: {"it": partial(load("transpose/tiled.cu")["extra<1>"][1, 1], y)}
    )
    assert e.ms("it") and e.change().startswith("The unedited kernel cannot make this launch: ")


def test_a_measurement_follows_each_edit(edit, monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    edit("tiled.cu", "32 + PAD]", "33 + PAD]")
    estimated = partial(transposes, ["tiled"], 2048)
    timing = measure("none", load("transpose/tiled.cu"), {}, lambda: 1, estimated)
    assert "faster" in timing.estimate.change()
    edit("tiled.cu", "33 + PAD]", "64 + PAD]")
    edits.look()
    assert "no difference" in timing.estimate.change()


@pytest.mark.heavy
def test_an_edit_of_the_table_of_variants_is_set_beside_the_shipped_table(course):
    for folder in ("ablation", "common"):
        shutil.copytree(paths.installed_course() / "kernels" / folder, course / "kernels" / folder)
    file = course / "kernels" / hgemm.LAUNCHERS
    old = 'Config(read="ld_shared", b="kn")'
    file.write_text(file.read_text().replace(old, old.replace("ld_shared", "ldmatrix")))
    e = hgemm.variants(load(hgemm.LAUNCHERS).ABLATION, 4096)
    assert e.changed == ["A1"] and e.ms("A1") == e.ms("A3")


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


def test_a_python_cell_gives_the_function_that_it_is_named_for():
    assert unedited.from_cell(None, "stable_softmax").__name__ == "stable_softmax"


@pytest.mark.heavy
def test_a_challenge_that_is_judged_by_estimate_gives_the_models_error(monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    challenge = replace(CHALLENGE, shapes=[], full=(2**16, 32))
    with pytest.raises(Wrong, match=r"Estimated for the H200.* 1\.00×.*median error"):
        challenge.judge(starting_kernel(challenge.name, ""))
