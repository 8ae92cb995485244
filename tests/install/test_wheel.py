"""The wheel, installed outside the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from nbformat import v4, write
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from warplab.cli.init import FOLDERS

ROOT = Path(__file__).parents[2]
PYTHON = [sys.executable, "-m"]
LAUNCH = """\
import helpers, torch
assert "site-packages" in helpers.__file__
y = torch.zeros(2)
lib.count[1, 2](y)
print(y.tolist(), len(helpers.show_source("common/tensor_core.cuh").text) > 0)
"""


def call(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # `build` makes the wheel from the source archive, so a file that either lacks is missed.
    call(*PYTHON, "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    prefix = folder / "environment"
    venv.create(prefix, symlinks=True)
    install = ["install", "--no-deps", "--no-index", "--no-compile", *folder.glob("*.whl")]
    call(*PYTHON, "pip", "--python", prefix / "bin/python", *install, cwd=folder)
    # Python reads no .pth file in a folder that is added this way, so the checkout stays unseen.
    [packages] = prefix.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    # NVIDIA's libraries are looked for in site-packages itself, and not along sys.path.
    (packages / "nvidia").symlink_to(Path(sysconfig.get_path("purelib")) / "nvidia")
    return prefix


@pytest.mark.heavy
def test_the_course_is_copied_run_and_exported(prefix, tmp_path):
    warplab, copy = prefix / "bin/warplab", tmp_path / "course"
    call(warplab, "init", copy, cwd=tmp_path)
    for folder in FOLDERS:
        shipped = list((ROOT / folder).glob("[!._]*"))
        assert shipped and all((copy / folder / path.name).exists() for path in shipped)
    kernel = "#include <stdint.h>\n__global__ void count(float* y) { y[threadIdx.x] = 7; }"
    cells = map(v4.new_code_cell, ["%load_ext helpers", f"%%cuda lib\n{kernel}", LAUNCH])
    write(v4.new_notebook(cells=list(cells)), copy / "notebooks/19_mine.ipynb")
    call(warplab, "export", "19", "--format=html", cwd=copy)
    assert "[7.0, 7.0] True" in (copy / "handouts/19_mine.html").read_text()
    call(warplab, "export", "1", "--no-run", "--solutions", cwd=copy)
    assert (copy / "handouts/01_gpu_hierarchy-solutions.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.heavy
def test_jupyter_finds_the_extension_the_hook_and_the_settings(prefix):
    for file in (
        "share/jupyter/labextensions/warplab-cuda/static/remoteEntry.js",
        "etc/jupyter/jupyter_server_config.d/helpers.lab.json",
        "share/jupyter/lab/settings/overrides.d/warplab.json",
    ):
        assert (prefix / file).is_file()


def test_every_dependency_is_pinned_at_a_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in project["dependencies"] + project["optional-dependencies"]["dev"]:
        wanted = Requirement(text)
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier
