"""Installing nbgrader changes a learner's Lab only once it has been configured."""

import shutil
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import warplab
from tests.lab.driving import lab_server


@pytest.mark.heavy
@pytest.mark.parametrize("configured", [False, True])
def test_nbgrader_shows_where_it_is_configured(course, tmp_path_factory, configured):
    home = tmp_path_factory.mktemp("home")
    (home / "jupyter_server_config.d").mkdir()  # as an installation does
    shutil.copy(
        Path(warplab.__file__).with_name("nbgrader_in_lab.json"), home / "jupyter_server_config.d"
    )
    if configured:
        (course / "nbgrader_config.py").touch()
    with lab_server(course, home) as server:
        address = f"{server['url']}lab?token={server['token']}"
        page = build_opener(ProxyHandler({})).open(address).read().decode()
    assert "warplab-cuda" in page
    assert ('"name": "@jupyter/nbgrader"' in page) == configured
    assert ("Loading the formgrader" in (home / "lab.log").read_text()) == configured
