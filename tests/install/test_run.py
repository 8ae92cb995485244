"""./run, on a project of one module, with folders of tiny wheels for its indexes."""

import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from bootstrap import CannotInstall, builds
from bootstrap.builds import CPU, CUDA12, CUDA13
from bootstrap.installer import uv_options
from helpers.devices import FIRST_RELEASE

ROOT = Path(__file__).parents[2]
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """\
import os, shutil, time
def build_editable(folder, *args, **kwargs):
    while os.path.exists("stall"):
        open("stalled", "w").close()
        time.sleep(0.05)
    return os.path.basename(shutil.copy("warplab-1-py3-none-any.whl", folder))
"""
COMMAND = {
    "says.py": "import sys, torch.version\ndef main(): print(torch.version.cuda, *sys.argv[1:])",
    "warplab-1.dist-info/entry_points.txt": "[console_scripts]\nwarplab = says:main",
}


def wheel(folder, name, version, files, needs=()):
    stem = f"{name.replace('-', '_')}-{version}"
    about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: dev"]
    files = {
        file.replace("bin/", f"{stem}.data/scripts/"): text for file, text in files.items()
    } | {
        f"{stem}.dist-info/METADATA": "\n".join([*about, *(f"Requires-Dist: {n}" for n in needs)]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    record = [f"{file},,{len(text)}" for file, text in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "\n".join([*record, f"{stem}.dist-info/RECORD,,"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            entry = zipfile.ZipInfo(file)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, text)


def torch_wheel(folder, version, cuda, needs=()):
    files = {"torch/__init__.py": "", "torch/version.py": f"cuda = {cuda!r}"}
    wheel(folder, "torch", version, files, needs)


def program(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def driver(folder, release, sm="8.6"):
    program(folder, "nvidia-smi", f'case "$1" in *driver*) echo {release};; *) echo {sm};; esac')


class Machine:
    def __init__(self, home):
        self.root, self.wheels, self.bin = home / "我的 clone", home / "wheels", home / "bin"
        self.pytorch = home / "pytorch"
        shutil.copytree(ROOT / "bootstrap", self.root / "bootstrap")
        shutil.copy(ROOT / "run", self.root)
        (self.root / "pyproject.toml").write_text(PYPROJECT)
        (self.root / "backend.py").write_text(BACKEND)
        (self.root / "constraints.txt").write_text("torch==2.13.0\nuv==1\npytest==1\n")
        needs = ["torch", "pytest; extra == 'dev'"]
        wheel(self.root, "warplab", "1", COMMAND, needs)
        wheel(self.wheels, "pytest", "1", {"pytest.py": "print('tested')"})
        wheel(self.wheels, "uv", "1", {"bin/uv": f'#!/bin/sh\nexec {sys.executable} -m uv "$@"'})
        for version, cuda in ("2.13.0", 13), ("2.10.0", 12), ("2.11.0", 12):
            torch_wheel(self.wheels, version, f"{cuda}.0", [f"nvidia-cudnn-cu{cuda}"])
            wheel(self.wheels, f"nvidia-cudnn-cu{cuda}", "9", {"nvidia/cudnn.txt": str(cuda)})
        program(self.bin, "nvidia-smi", "exit 9")
        (home / "empty").mkdir()
        self.variables = {
            "HOME": str(home),
            "PATH": f"{self.bin}:{os.defpath}",
            "PYTHON": str(Path(sys.executable).resolve()),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": (home / "empty").as_uri(),
            "PIP_FIND_LINKS": str(self.wheels),
            "WARPLAB_TORCH_INDEX": self.pytorch.as_uri(),
        }

    def publish_cpu_build(self):
        torch_wheel(folder := self.pytorch / "cpu/torch", "2.13.0+cpu", None)
        name = next(folder.iterdir()).name
        (folder / "index.html").write_text(f'<a href="{name.replace("+", "%2B")}">{name}</a>')

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [self.root / "run", *arguments],
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0, **variables):
        out, progress = (process := self.start(*arguments, **variables)).communicate()
        assert process.returncode == status, progress
        return out.strip(), progress

    @property
    def site(self):
        return next(self.root.glob(".venv/lib/python*/site-packages"))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("release", "sm", "build"),
    [
        ("580.65.06", "12.0", CUDA13),
        ("610.43", "7.5", CUDA13),
        ("579.99", "8.6", CUDA12),
        ("525.60.13", "7.5", CUDA12),
        ("520.61.05", "8.0", CPU),
        ("580.65.06", "6.1", CPU),
        ("550.54", "'6.1\n8.9'", CUDA12),
        ("550.54", "[N/A]", CUDA12),
        ("NVIDIA-SMI has failed", "", CPU),
    ],
)
def test_the_driver_decides(tmp_path, monkeypatch, release, sm, build):
    driver(tmp_path, release, sm)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert builds.for_this_machine()[0] is build


def test_the_installer_and_the_library_agree_on_drivers():
    assert {12: CUDA12.oldest_driver, 13: CUDA13.oldest_driver} == FIRST_RELEASE


def test_an_unknown_build_is_refused(monkeypatch):
    monkeypatch.setenv("WARPLAB_TORCH", "rocm")
    with pytest.raises(CannotInstall, match=r"'rocm'.*cpu, cuda12, cuda13 or auto"):
        builds.asked_for()


def test_pips_settings_reach_uv():
    settings = {"index-url": "file:///a", "find-links": "/b\n/c", "no-index": "true", "quiet": "1"}
    flags, variables = uv_options(settings | {"constraint": "/d /e"})
    assert flags == ["--no-index", "--constraint=/d", "--constraint=/e"]
    assert (variables["UV_DEFAULT_INDEX"], variables["UV_FIND_LINKS"]) == ("file:///a", "/b,/c")
    assert uv_options(settings | {"no-binary": "numpy"}) is None


@pytest.mark.parametrize(("system", "way"), [("Darwin", "Docker"), ("MINGW64_NT-10.0", "WSL2")])
def test_another_system_is_told_at_once(machine, system, way):
    program(machine.bin, "uname", f"echo {system}")
    assert way in machine.run("lab", status=1)[1]
    assert not (machine.root / ".venv").exists()


def test_an_environment_of_the_users_own_is_not_emptied(machine):
    (theirs := machine.root / ".venv/lib/python3.10/site-packages/torch-2.4.dist-info").mkdir(
        parents=True
    )
    assert "Move that folder away" in machine.run("lab", status=1)[1]
    assert theirs.exists()


@pytest.mark.heavy
def test_a_first_start_then_the_tools_then_other_builds(machine):
    driver(machine.bin, "550.54")
    out, progress = machine.run("lab", "--port", "1")
    assert out == "12.0 lab --port 1"
    assert "CUDA 12 build of torch, since the driver's release is 550" in progress
    assert len(progress.splitlines()) <= 5 and not (machine.site / "pytest.py").exists()
    assert (machine.site / "torch-2.10.0.dist-info/INSTALLER").read_text() == "uv"
    assert machine.run("lab") == ("12.0 lab", "")
    assert machine.run("test")[0] == "tested"

    machine.publish_cpu_build()
    assert machine.run("lab", WARPLAB_TORCH="cpu")[0] == "None lab"
    assert not list(machine.site.glob("nvidia*"))
    assert machine.run("test") == ("tested", "")  # the choice stays, and so do the tools

    machine.root = machine.root.rename(machine.root.with_name("moved"))
    out, progress = machine.run("lab")
    assert out == "None lab" and "WARPLAB_TORCH=cuda12 can" in progress


@pytest.mark.heavy
def test_without_uv_or_pytorchs_index(machine):
    next(machine.wheels.glob("uv-*")).unlink()
    out, progress = machine.run("lab", WARPLAB_TORCH="cpu")
    assert out == "13.0 lab" and "out of reach" in progress
    assert machine.run("lab", WARPLAB_TORCH="cpu")[1] == ""  # it does not ask at every start

    next(machine.wheels.glob("pytest-*")).unlink()
    progress = machine.run("test", status=1)[1]
    assert "The install failed" in progress and "pytest" in progress.partition("last words")[2]


@pytest.mark.heavy
def test_an_interrupted_install_carries_on(machine):
    machine.publish_cpu_build()
    driver(machine.bin, "580.1")
    (machine.root / "stall").touch()
    process = machine.start("lab", WARPLAB_TORCH="cpu")
    while not (machine.root / "stalled").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1].endswith("Call ./run again, and it carries on.\n")
    (machine.root / "stall").unlink()
    (machine.site / "torch/version.py").unlink()  # as if it had been stopped halfway through torch

    both = [machine.start("lab"), machine.start("lab")]
    outs, progress = zip(*(process.communicate() for process in both), strict=True)
    assert outs == ("None lab\n", "None lab\n")
    assert "".join(progress).count("[3/3]") == 1


@pytest.mark.heavy
def test_a_released_environment_keeps_its_torch(machine):
    venv = machine.root / ".venv"
    subprocess.run([machine.variables["PYTHON"], "-m", "venv", venv], check=True)
    install = [venv / "bin/python", "-m", "pip", "install", "torch==2.11.0"]
    subprocess.run(install, env=machine.variables, check=True)
    (venv / ".installed").write_text(f"{machine.root} 123 456\n")
    driver(machine.bin, "580.1")
    out, progress = machine.run("lab")
    assert out == "12.0 lab" and "Keeping torch 2.11.0" in progress and "cannot" not in progress
    out, progress = machine.run("lab", WARPLAB_TORCH="cpu")  # which no index has
    assert out == "12.0 lab" and "the torch that is here stays" in progress
    assert (machine.site / "torch-2.11.0.dist-info").exists()
