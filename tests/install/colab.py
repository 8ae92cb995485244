"""A stand-in for Colab: its Python and its packages, without its servers or its web page.

    python -m tests.install.colab FOLDER [--cuda] [LESSON ...]

builds it in FOLDER, unless it is there, and runs each lesson after the first cell that
docs/installing.md gives. Colab's torch is 2.11 for CUDA 12.8, from PyTorch's own index. In its
place stands conda-forge's small CPU build of 2.10, or with --cuda PyPI's 2.10 for CUDA 12.8.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from bootstrap.builds import CUDA12, read_pins
from bootstrap.installer import Installer
from helpers.course.solutions import solution
from warplab.running import find_lesson, read_notebook

ROOT = Path(__file__).parents[2]
PACKAGES = read_pins(Path(__file__).with_name("colab.txt"))

# Colab's kernel has imported packages like these before the learner's first cell.
BEFORE = """\
import google.protobuf.message, ipywidgets, matplotlib.pyplot, numpy, pandas, PIL.Image, requests
import importlib.metadata as _metadata, os as _os, sys as _sys

def _versions():
    return {found.name.lower(): found.version for found in _metadata.distributions()}

def _imported_files():
    files = filter(None, (getattr(one, "__file__", None) for one in list(_sys.modules.values())))
    found = {file: _os.stat(file) for file in files if _os.path.isfile(file)}
    return {file: (about.st_ino, about.st_mtime_ns) for file, about in found.items()}

_versions_before, _files_before = _versions(), _imported_files()
"""
AFTER = """\
_now, _files_now = _versions(), _imported_files()
assert "warplab" in _now, "The first cell installed nothing."
_changed = {name for name, version in _versions_before.items() if _now.get(name) != version}
assert _changed <= {"absl-py"}, f"The first cell changed {_changed}."
_stale = [file for file, was in _files_before.items() if _files_now.get(file) != was]
assert not _stale, f"A restart is needed for {_stale[:5]}."
"""
# The message that a browser sends when a control is moved, handed to the widget's own channel.
MOVE_EACH_SLIDER = """\
import ipywidgets as _widgets, helpers as _helpers
from helpers.course.experiments import latest as _latest
from helpers.cuda.toolkit import nvrtc_version as _nvrtc

assert _widgets.__version__.startswith("7.7") and "site-packages" in _helpers.__file__
assert _nvrtc() == (12, 8), _nvrtc()
_redrawn = 0
for _panel in filter(None, (made.panel for made in _latest.values())):
    for _control in _panel.controls.values():
        if hasattr(_control, "index"):
            _old = bytes(_panel.image.value), _panel.message.value
            _index = (_control.index + 1) % len(_control.options)
            _data = {"method": "update", "state": {"index": _index}, "buffer_paths": []}
            _control.comm.handle_msg({"content": {"data": _data}, "buffers": []})
            assert _control.index == _index and not _panel.status.value
            assert (bytes(_panel.image.value), _panel.message.value) != _old, _control.description
            assert "Error:" not in _panel.message.value, _panel.message.value
            _redrawn += 1
            break
print(_redrawn)
"""


def build(folder, cuda=False):
    conda = ["python=3.13", "pip"]
    pins = dict(PACKAGES)
    if cuda:
        pins |= CUDA12.pins
    else:
        conda += ["pytorch=2.10.*=cpu_generic*", f"numpy={pins.pop('numpy')}"]
    create = [
        "micromamba",
        "create",
        "--quiet",
        "--yes",
        "--override-channels",
        "-c",
        "conda-forge",
    ]
    subprocess.run([*create, "--prefix", folder, *conda], check=True)
    installer = Installer(folder / "bin/python", folder / "install.log")
    installer.speed_up(read_pins(ROOT / "constraints.txt")["uv"])
    # Colab, too, lacks some of what its packages ask for, such as IPython's jedi.
    installer.install("--no-deps", *(f"{name}=={version}" for name, version in pins.items()))
    if cuda:
        installer.install(f"torch=={pins['torch']}")


def first_cell():
    """As the page has it, with this checkout in place of the repository's address."""
    section = (ROOT / "docs/installing.md").read_text().split("\n## Colab")[1]
    cell = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    assert "git+URL" in cell
    return cell.replace("git+URL", ROOT.as_uri())


def run_lesson(folder, lesson):
    """Runs it as uploaded, alone in a folder, with each answer tried after it.

    Returns how many sliders redrew, each answer's verdict, and the state of each recording.
    """
    path = find_lesson(lesson)
    cells = read_notebook(path).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    checks, answers = {}, []
    for cell, check in pairwise(code):
        for tag in cell.metadata.get("tags", []):
            if tag.startswith("exercise:"):
                name = tag.removeprefix("exercise:")
                checks[name] = new_code_cell(check.source)
                answers += [new_code_cell(solution(f"{path.stem}/{name}").code), checks[name]]
    opening = map(new_code_cell, [BEFORE, first_cell(), AFTER])
    sliders = new_code_cell(MOVE_EACH_SLIDER)
    notebook = new_notebook()
    notebook.cells = [*opening, *cells, sliders, *answers]

    class ItsPython(KernelSpecManager):
        def get_kernel_spec(self, kernel_name):
            argv = [str(folder / "bin/python"), "-m", "ipykernel_launcher"]
            return KernelSpec(argv=[*argv, "-f", "{connection_file}"], language="python")

    with tempfile.TemporaryDirectory() as content:
        log = Path(content, "measured.jsonl")
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables |= {"WARPLAB_MEASURE_LOG": str(log), "WARPLAB_DEVICE": "cpu"}
        variables |= {"PATH": os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])}
        manager = AsyncKernelManager(kernel_spec_manager=ItsPython())
        client = NotebookClient(notebook, km=manager, startup_timeout=180)
        client.execute(cwd=content, env=variables, cleanup_kc=True)
        recordings = [json.loads(line)["status"] for line in log.read_text().splitlines()]
    shown = [out.get("data", {}) for cell in cells for out in cell.get("outputs", [])]
    assert not [data for data in shown if "✗ FAIL" in data.get("text/plain", "")]
    verdicts = {
        name: out.metadata.warplab.status
        for name, check in checks.items()
        for out in check.outputs
        if "warplab" in out.get("metadata", {})
    }
    return int(sliders.outputs[-1].text), verdicts, recordings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("lessons", nargs="*")
    arguments = parser.parse_intermixed_args()
    if not arguments.folder.exists():
        build(arguments.folder, arguments.cuda)
    for lesson in arguments.lessons:
        moved, verdicts, recordings = run_lesson(arguments.folder, lesson)
        states = {state: recordings.count(state) for state in set(recordings)}
        print(
            f"Lesson {lesson}: {moved} sliders redrew. Recordings: {states}. {verdicts}", flush=True
        )
