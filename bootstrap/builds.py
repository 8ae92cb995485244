"""The builds of torch, which one suits this machine, and the versions that go with it."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bootstrap import CannotInstall

OLDEST_SM = 75
PYTORCH_INDEX = "https://download.pytorch.org/whl"


@dataclass(frozen=True)
class Build:
    name: str  # as WARPLAB_TORCH gives it
    title: str
    tag: str  # as in torch 2.13.0+cpu, and its folder in PyTorch's index
    oldest_driver: int
    on_pypi: tuple[str, ...]  # the processors for which PyPI's torch is this build
    pins: Mapping[str, str]  # where it departs from constraints.txt

    def versions(self, pins: Mapping[str, str]) -> list[str]:
        """What an index may call this build."""
        release = self.pins.get("torch", pins["torch"])
        return [f"{release}+{self.tag}", *[release] * (platform.machine() in self.on_pypi)]

    @property
    def index(self) -> str:
        address = os.environ.get("WARPLAB_TORCH_INDEX") or PYTORCH_INDEX
        return f"{address.rstrip('/')}/{self.tag}"


# 2.10 is the last torch for CUDA 12 on PyPI, and it names these versions itself.
_CUDA12_PINS = {"torch": "2.10.0", "triton": "3.6.0", "cuda-bindings": "12.9.4"}

CUDA13 = Build("cuda13", "CUDA 13", "cu130", 580, ("x86_64", "aarch64"), {})
CUDA12 = Build("cuda12", "CUDA 12", "cu128", 525, ("x86_64",), _CUDA12_PINS)
CPU = Build("cpu", "CPU", "cpu", 0, (), {})
BUILDS = {build.name: build for build in (CUDA13, CUDA12, CPU)}


def _ask_driver(field: str) -> list[float]:
    """The first two parts of that number for each GPU; none if no driver answers."""
    path = os.pathsep.join([*os.get_exec_path(), "/usr/lib/wsl/lib"])
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(
            command, env=os.environ | {"PATH": path}, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [float(number) for number in re.findall(rb"^\s*(\d+\.\d+)", answer, re.MULTILINE)]


def for_this_machine() -> tuple[Build, str]:
    """The newest build that the driver runs, and why."""
    if not (drivers := _ask_driver("driver_version")):
        return CPU, "no NVIDIA driver answers"
    release = int(drivers[0])
    build = next(build for build in BUILDS.values() if release >= build.oldest_driver)
    if build is CPU:
        return CPU, f"the driver's release, {release}, is older than {CUDA12.oldest_driver}"
    if (sm := round(10 * max(_ask_driver("compute_cap"), default=OLDEST_SM))) < OLDEST_SM:
        return CPU, f"the GPU is sm_{sm}, older than sm_{OLDEST_SM}"
    return build, f"the driver's release is {release}"


def asked_for() -> tuple[Build, str] | None:
    """The build that WARPLAB_TORCH names, and why."""
    word = os.environ.get("WARPLAB_TORCH", "").strip().lower()
    if not word:
        return None
    if word == "auto":
        return for_this_machine()
    if word == "cuda":
        word = CUDA12.name if for_this_machine()[0] is CUDA12 else CUDA13.name
    if word not in BUILDS:
        raise CannotInstall(f"WARPLAB_TORCH is {word!r}. Set it to cpu, cuda12, cuda13 or auto.")
    return BUILDS[word], "WARPLAB_TORCH asks for it"


def read_pins(path: Path) -> dict[str, str]:
    lines = (line.partition("#")[0].strip() for line in path.read_text("utf-8").splitlines())
    return dict(line.split("==", 1) for line in lines if line)


def pins_beside(torch: str, build: Build, pins: Mapping[str, str]) -> dict[str, str]:
    """The versions to install beside that torch. One that we did not choose names its own."""
    tested = {**pins, **build.pins}
    if build is not CPU and torch not in build.versions(pins):
        its_own = ("triton", "cuda-", "nvidia-")
        tested = {name: pin for name, pin in tested.items() if not name.startswith(its_own)}
    return tested | {"torch": torch}
