import shutil

import pytest

from tests.install import colab
from tests.tools import require


@pytest.mark.heavy
def test_the_first_cell_and_a_lesson_with_its_sliders(tmp_path):
    """This is also where CI compiles with NVRTC 12."""
    require(shutil.which("micromamba"), "micromamba, for Colab's Python")
    folder = tmp_path / "colab"
    try:
        colab.build(folder)
        redrawn, verdicts, recordings = colab.run_lesson(folder, "2")
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # pytest would keep its 3 GB
    assert redrawn >= 4
    assert set(verdicts.values()) == {"passed"}
    assert set(recordings) == {"fresh"}
