"""Finds the compilers that build a whole program: NVIDIA's nvcc, and the system's g++."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from helpers.cuda import toolkit
from helpers.errors import CompileError


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str  # such as "13.0.88"

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def libraries(self) -> Path:
        """In a wheel, nvcc looks for them in lib64, which is not there."""
        return self.path.resolve().parent.parent / "lib"


def run(
    *command: str | Path, folder: Path | None = None, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a tool, with its messages in English, and both its streams as `stdout`."""
    return subprocess.run(
        command,
        cwd=folder,
        input=text or "",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        # What an interrupted compiler leaves behind goes when its folder does.
        env=os.environ | {"LC_ALL": "C"} | ({"TMPDIR": str(folder)} if folder else {}),
    )


def host_compiler() -> str:
    """Which g++ there is, in its own words."""
    if missing := [name for name in ("g++", "gcc", "nm", "addr2line") if not shutil.which(name)]:
        raise CompileError(
            f"A program with a main() needs the C++ compiler g++, and {missing[0]} is not "
            "installed. On Debian or Ubuntu, run `sudo apt install g++`; on Fedora, `sudo dnf "
            "install gcc-c++`. Kernels that you launch from Python do not need it."
        )
    return run("g++", "--version").stdout


def find_nvcc(driver: int | None = None) -> Nvcc:
    """The wheel's, or else the system's. `driver` is the newest CUDA that a GPU's driver runs."""
    found = []
    for nvcc in filter(None, map(_identified, _candidates())):
        if driver is None or nvcc.major <= driver // 1000:
            return nvcc
        found.append(nvcc)
    if found and driver:
        raise CompileError(
            f"The GPU's driver runs programs of CUDA {driver // 1000}, and the only nvcc here is "
            f"{found[0].version}. Install the CUDA {driver // 1000} toolkit, or run the program on "
            "the emulator: inside `with trace():`, or with WARPLAB_DEVICE=cpu."
        )
    raise CompileError(
        "A program with a main() needs NVIDIA's compiler nvcc: "
        'pip install "nvidia-cuda-nvcc==13.0.*" "nvidia-nvvm==13.0.*"'
    )


def _candidates() -> Iterator[Path]:
    yield from (root / "bin" / "nvcc" for root in toolkit._wheels(13))
    yield from (Path(folder, "nvcc") for folder in os.get_exec_path())
    yield from (root / "bin" / "nvcc" for root in toolkit._system_roots())


@cache
def _identified(path: Path) -> Nvcc | None:
    found = shutil.which(path) and re.search(r", V(\d+\.[\d.]+)", run(path, "--version").stdout)
    return Nvcc(path, found[1]) if found else None
