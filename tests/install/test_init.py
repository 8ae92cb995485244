"""`warplab init` copies the course, and never over a learner's work."""

from helpers import paths
from warplab.cli import main

START = "notebooks/00_start.ipynb"


def test_a_second_init_keeps_edits_and_fills_gaps(tmp_path, capsys):
    copy = tmp_path / "我的 course"
    assert main(["init", str(copy)]) == 0
    (copy / START).write_text("my work")
    header = copy / "kernels/common/tensor_core.cuh"
    header.unlink()
    link = copy / "kernels/common/async_copy.cuh"
    link.unlink()
    link.symlink_to("on an unplugged disk")
    assert main(["init", str(copy)]) == 0
    assert (copy / START).read_text() == "my work" and link.is_symlink()
    assert header.read_bytes() == (paths.installed_course() / header.relative_to(copy)).read_bytes()
    assert f"Kept your {START}" in capsys.readouterr().out
    assert not list(copy.rglob("__pycache__"))


def test_a_file_in_the_way_stops_it_before_anything_is_copied(tmp_path, capsys):
    (tmp_path / "kernels").write_text("mine")
    assert main(["init", str(tmp_path)]) == 1
    assert "kernels is in the way" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["kernels"]
