"""`warplab lab` and the save hook, without a browser."""

import os
from pathlib import Path

import pytest

from helpers import lab, paths
from warplab.cli import main
from warplab.running import lessons


@pytest.fixture
def launch(monkeypatch):
    """The flags that JupyterLab would be started with."""

    def flags(*arguments):
        started = []
        monkeypatch.setattr(os, "execve", lambda _, command, __: started.extend(command))
        main(["lab", *arguments])
        return started

    return flags


def test_lab_serves_the_learners_copy_from_anywhere_inside_it(course, launch):
    os.chdir(course / "kernels")
    assert {f"--ServerApp.root_dir={course}", "--ServerApp.ip=127.0.0.1"} <= set(launch())


def test_flags_reach_jupyterlab_and_replace_the_defaults(course, launch):
    flags = launch("--port", "8890", "--ip=::1")
    assert flags[-3:] == ["--port", "8890", "--ip=::1"]
    assert "--ServerApp.ip=127.0.0.1" not in flags


def test_a_folder_without_the_course_is_refused(tmp_path, monkeypatch, launch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in (".", "missing"):
        assert not launch(folder)
        assert "warplab init" in capsys.readouterr().err


def test_the_packages_own_notebooks_are_never_opened(tmp_path, monkeypatch, launch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "installed_course", lambda: lab.EXTENSIONS.parents[1] / "data")
    assert not launch()
    assert "warplab init" in capsys.readouterr().err


@pytest.mark.parametrize(("source", "keeps_view"), [("%load_ext helpers", False), ("x", True)])
def test_saving_keeps_a_lessons_pictures_and_leaves_other_notebooks(source, keeps_view):
    data = {"image/png": "", lab.WIDGET_VIEW: {}}
    cells = [{"source": source, "outputs": [{"text": "a"}, {"data": data}]}, {"source": "prose"}]
    lab.keep_pictures({"type": "notebook", "content": {"cells": cells}})
    assert "image/png" in data and (lab.WIDGET_VIEW in data) == keeps_view


def test_the_start_page_links_to_every_lesson():
    page = (paths.installed_course() / lab.START_PAGE).read_text()
    assert [path.name for path in lessons() if f"]({path.name})" not in page] == []


def test_with_a_read_only_home_lab_is_given_other_folders(course, monkeypatch):
    given = {}
    monkeypatch.delenv("JUPYTER_DATA_DIR", raising=False)
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(os, "execve", lambda _, __, variables: given.update(variables))
    main(["lab"])
    spare = Path(given["JUPYTER_DATA_DIR"])
    assert not spare.is_relative_to(Path.home())
    spare.rmdir()
