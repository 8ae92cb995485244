"""Installing nbgrader changes a learner's Lab only once it has been configured."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import urllib3

from tests.lab.driving import lab_server
from warplab import nbgrader_in_lab


@pytest.mark.heavy
def test_a_learners_lab_has_no_nbgrader(course, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (enabled := home / "jupyter_server_config.d").mkdir()  # as an installation does
    shutil.copy(Path(nbgrader_in_lab.__file__).with_suffix(".json"), enabled)
    with lab_server(course, home) as server:
        address = f"{server['url']}lab?token={server['token']}"
        page = urllib3.request("GET", address, retries=False, timeout=180).data.decode()
    assert "warplab-cuda" in page and '"name": "@jupyter/nbgrader"' not in page
    log = (home / "lab.log").read_text()
    assert "formgrader" in log and "Loading the formgrader" not in log


def test_it_stays_outside_a_course_and_where_it_is_configured(course, monkeypatch):
    monkeypatch.setattr(nbgrader_in_lab, "jupyter_config_path", list)

    def stays(root):
        extension = SimpleNamespace(enabled=True)
        manager = SimpleNamespace(extensions={"nbgrader.formgrader": extension})
        server = SimpleNamespace(root_dir=root, extension_manager=manager)
        nbgrader_in_lab._link_jupyter_server_extension(server)
        return extension.enabled

    assert stays(course / "notebooks") and not stays(course)
    (course / "nbgrader_config.py").touch()
    assert stays(course)
