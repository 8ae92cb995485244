"""Finds NVIDIA's compiler, headers and programs, in Python wheels or in a system toolkit.

CUDA 12 and 13 can be installed side by side. What 13 compiles needs a newer driver, so we compile
with the one that torch was built for: if torch can use the GPU, so can our kernels.
"""

import contextlib
import ctypes
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from helpers.errors import CompileError

TEXTBOOK_HEADERS = Path(__file__).parent / "include"

# A file that marks each group of headers, and the wheel that brings it.
HEADER_WHEELS = {
    "cuda_fp16.h": "nvidia-cuda-runtime",
    "crt/mma.h": "nvidia-cuda-crt",
    "cuda/std/type_traits": "nvidia-cuda-cccl",
}

# The NVRTC that first knew each of these flags. None of them changes the compiled code.
_FLAGS_SINCE = {"-pch": (12, 8), "--pch-dir": (12, 8), "--no-cache": (12, 9)}

# Where the wheels of each major version are unpacked, in site-packages/nvidia.
_WHEEL_FOLDERS = {12: ("cuda_nvrtc", "cuda_runtime", "cuda_nvcc", "cuda_cccl"), 13: ("cu13",)}

# These read what our compilers wrote, which those of an old system toolkit cannot.
_READERS = ("cuobjdump", "nvdisasm", "ptxas")


def _package_folders(name: str) -> list[Path]:
    spec = find_spec(name)
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]


def _wheels(major: int) -> list[Path]:
    # CUDA 12's wheels make `nvidia` a plain package, so importing it would show only one folder.
    names = _WHEEL_FOLDERS.get(major, ())
    folders = (Path(site, "nvidia", name).absolute() for name in names for site in sys.path)
    return [folder for folder in dict.fromkeys(folders) if os.access(folder, os.R_OK)]


def _system_roots() -> list[Path]:
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    return [Path(root) for root in roots if root]


def torch_cuda() -> int | None:
    """The major version of CUDA that torch was built for; None for the CPU build, or no torch."""
    for folder in _package_folders("torch"):
        with contextlib.suppress(FileNotFoundError):  # importing torch would take seconds
            cuda = runpy.run_path(str(folder / "version.py"))["cuda"]
            return int(cuda.split(".")[0]) if cuda else None
    return None


def _nvrtc_places() -> list[Path]:
    """Best first. With the CPU build of torch either CUDA will do, so follow cuda-bindings."""
    from cuda import bindings

    built_for = torch_cuda()
    major = built_for or int(bindings.__version__.split(".")[0])
    name = f"libnvrtc.so.{major}"
    places = [root / "lib" / name for root in _wheels(major)]
    if built_for:  # conda's torch has it in the environment, and a container's on the loader's path
        places += [Path(sys.prefix, "lib", name), Path(name)]
    return [*places, *(root / "lib/libnvrtc.so.13" for root in _wheels(13))]


@cache
def nvrtc_version() -> tuple[int, int]:
    """That of the NVRTC that compiles in this process. The first call chooses it."""
    from cuda.bindings import nvrtc

    # cuda-bindings takes an NVRTC that is loaded already, and otherwise the newest that it finds.
    for place in _nvrtc_places():
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(place), ctypes.RTLD_GLOBAL)
            for builtins in place.parent.glob("libnvrtc-builtins.so.*") if place.root else ():
                ctypes.CDLL(str(builtins))  # NVRTC 13.0 asks for it by name, with no path
            break
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except RuntimeError as error:
        wheel = "nvidia-cuda-nvrtc-cu12" if torch_cuda() == 12 else "nvidia-cuda-nvrtc"
        raise CompileError(f"NVRTC, the compiler, is missing: pip install {wheel}") from error
    return major, minor


def known_flags(flags: Iterable[str]) -> list[str]:
    """`flags`, less those about caches that this NVRTC is too old to have."""
    return [f for f in flags if nvrtc_version() >= _FLAGS_SINCE.get(f.partition("=")[0], (0, 0))]


def wheel_roots() -> list[Path]:
    """Where NVIDIA's wheels for the NVRTC in use are. CUDA 13's headers can stand in for 12's."""
    return [*(_wheels(12) if nvrtc_version()[0] == 12 else []), *_wheels(13)]


@cache
def header_folders() -> dict[str, Path]:
    """For each marker of HEADER_WHEELS that is installed, the folder that holds it."""
    roots = [*wheel_roots(), *_system_roots()]
    places = [root / sub for root in roots for sub in ("include", "include/cccl")]
    found: dict[str, Path] = {}
    for marker in HEADER_WHEELS:
        for place in places:
            if (place / marker).is_file():
                found.setdefault(marker, place)
    return found


def include_folders() -> list[Path]:
    """The system include path of every compilation."""
    return list(dict.fromkeys([TEXTBOOK_HEADERS, *header_folders().values()]))


def find_program(name: str) -> str | None:
    """A program such as nvcc, ninja or ncu, even from an environment that was not activated.

    Of several copies it is the first; of a program that reads PTX or cubins, the newest that runs.
    """
    folders = [
        Path(sys.executable).parent,
        *os.get_exec_path(),
        *(root / "bin" for root in (*_system_roots(), *_wheels(13))),
        *(folder / "backends/nvidia/bin" for folder in _package_folders("triton")),
    ]
    found = filter(None, (shutil.which(name, path=str(folder)) for folder in folders))
    if name in _READERS:
        return max(found, key=lambda program: nvcc_version(program) or (0, 0), default=None)
    return next(found, None)


@cache
def nvcc_version(nvcc: str | Path) -> tuple[int, int] | None:
    """The CUDA release of nvcc or another of the toolkit's programs; None if it does not run."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        answer = subprocess.run([nvcc, "--version"], capture_output=True, text=True, timeout=30)
        if found := re.search(r"release (\d+)\.(\d+)", answer.stdout):
            return int(found[1]), int(found[2])
    return None
