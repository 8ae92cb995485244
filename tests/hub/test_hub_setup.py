"""A learner's first start, and what `warplab hub` says of a machine that is not ready."""

import errno
import grp
import os
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from helpers import paths
from warplab import running
from warplab.benches import classroom
from warplab.cli import main
from warplab.hub import learner, readiness

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
FILES = ["notebooks/01_a.ipynb", "notebooks/02_b.ipynb", "kernels/a.cu"]


@pytest.fixture
def own_course(tmp_path):
    for name in (*FILES, "handouts/01_a-solutions.pdf", "notebooks/.ipynb_checkpoints/01_a.ipynb"):
        paths.write_whole(tmp_path / "master" / name, name.encode())
    return tmp_path / "master"


def contents(course):
    files = sorted(path for path in course.rglob("*") if path.is_file())
    return {str(path.relative_to(course)): path.read_text() for path in files}


def test_a_copy_that_fills_the_disk_is_completed_at_the_next_start(
    tmp_path, own_course, monkeypatch, capsys
):
    (home := tmp_path / "home").mkdir()
    write = Path.write_bytes

    def half_of_the_second(path, content):
        if content == FILES[1].encode():
            write(path, content[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", half_of_the_second)
        course = learner.move_in(home, own_course)
    assert "No space" in capsys.readouterr().err and list(contents(course)) == FILES[:1]
    (course / FILES[0]).write_text("my work")
    assert learner.move_in(home, own_course) == course
    assert contents(course) == {name: name for name in FILES} | {FILES[0]: "my work"}


def test_with_a_file_in_the_courses_place_lab_shows_the_home(tmp_path, own_course):
    (tmp_path / "warplab").write_text("my notes")
    assert learner.move_in(tmp_path, own_course) == tmp_path
    assert (tmp_path / "warplab").read_text() == "my notes"


def test_the_command_names_what_it_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["hub"]) == 1 and "Name a folder" in capsys.readouterr().err
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert main(["hub", "new"]) == 1 and "needs root" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@as_root
def test_the_configuration_is_written_once_into_a_closed_folder(tmp_path, monkeypatch, capsys):
    def no_such_group(name):
        raise KeyError(name)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grp, "getgrnam", no_such_group)
    folder = tmp_path / "hub"
    assert main(["hub", str(folder)]) == 1 and "groupadd warplab`" in capsys.readouterr().err
    config = folder / "jupyterhub_config.py"
    config.write_text(config.read_text().replace('group="warplab"', 'group="mine"'))
    assert main(["hub", str(folder)]) == 1 and "groupadd mine`" in capsys.readouterr().err
    folder.chmod(0o755)
    assert main(["hub", str(folder)]) == 1 and "Other users can open" in capsys.readouterr().err


@as_root
def test_a_python_that_learners_cannot_reach_is_refused(monkeypatch):
    with tempfile.TemporaryDirectory() as closed:
        monkeypatch.setattr("sys.executable", shutil.copy(shutil.which("true"), closed))
        with pytest.raises(readiness.NotReady, match=f"may not run {closed}"):
            readiness.check(grp.getgrgid(0).gr_name, None)


def test_a_course_that_learners_can_write_is_refused(own_course, monkeypatch):
    monkeypatch.setattr(readiness, "_require_readable", lambda *_: None)
    monkeypatch.setattr(grp, "getgrnam", lambda _: grp.struct_group(("class", "", 61000, [])))
    readiness.check("class", own_course)
    (own_course / "kernels").chmod(0o777)
    with pytest.raises(readiness.NotReady, match=r"chmod -R go-w .*kernels"):
        readiness.check("class", own_course)
    with pytest.raises(readiness.NotReady, match="not a course folder"):
        readiness.check("class", own_course / "kernels")


@pytest.mark.parametrize(
    "cell",
    [
        *(new_code_cell("1", metadata={"tags": [tag]}) for tag in ("hidden", "hint", "Solutions")),
        new_code_cell("# BEGIN SOLUTION\n1"),
        new_markdown_cell("Why?\n\n=== BEGIN MARK SCHEME ===\n7\n=== END MARK SCHEME ==="),
    ],
)
def test_a_course_with_an_instructors_own_notebook_is_refused(own_course, monkeypatch, cell):
    monkeypatch.setattr(readiness, "_require_readable", lambda *_: None)
    monkeypatch.setattr(grp, "getgrnam", lambda _: grp.struct_group(("class", "", 61000, [])))
    readiness.check("class", None)
    running.write_notebook(new_notebook(cells=[cell]), own_course / "notebooks/week 1/mine.ipynb")
    with pytest.raises(readiness.NotReady, match=r"mine.ipynb, cell 1 is an answer"):
        readiness.check("class", own_course)


def test_the_size_of_the_class_is_checked(monkeypatch, capsys):
    monkeypatch.setenv("WARPLAB_LEARNERS", "ten")
    assert main(["bench", "classroom"]) == 1 and "1 to 200" in capsys.readouterr().err


@pytest.mark.heavy
def test_the_classroom_counts_a_lessons_memory_and_leaves_no_process(own_course, monkeypatch):
    lesson = new_notebook(cells=[new_code_cell("import time; x = b'x' * 2**29; time.sleep(2)")])
    running.write_notebook(lesson, own_course / FILES[1])
    monkeypatch.setattr(paths, "installed_course", lambda: own_course)
    monkeypatch.setattr(classroom, "SAMPLE_SECONDS", 0.2)
    monkeypatch.setenv("WARPLAB_LEARNERS", "1")
    before = set(psutil.Process().children())
    [table] = classroom.run()
    [row] = table.rows
    *_, kernel_cpu, lab_cpu, kernel_mib, lab_mib = map(float, row)
    assert 0 < lab_mib < 512 < kernel_mib < 1024 and kernel_cpu > 0 and lab_cpu > 0
    assert set(psutil.Process().children()) <= before
