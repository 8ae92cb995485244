"""The host's compilers: on a GPU, Triton builds its launcher with gcc, and extensions need nvcc."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from helpers import devices
from helpers.cuda import toolkit

COMPILER_SECONDS = 120
INSTALL_COMPILER = "On Debian or Ubuntu: sudo apt install build-essential"


def c_problem() -> str | None:
    """Why Triton cannot build its launcher, with the mend; None if it can."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return _problem(compiler, "C", "c")


def cpp_problem() -> str | None:
    """Why an extension's host code cannot be built, with the mend; None if it can."""
    return _problem(toolkit.find_program(os.environ.get("CXX", "c++")), "C++", "c++")


def find_nvcc() -> str | None:
    """A toolkit's, which torch would take. The wheels' has no libcudart.so for it to link to."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    found = (home and shutil.which(f"{home}/bin/nvcc")) or toolkit.find_program("nvcc")
    return None if found and Path(found).parent.parent in toolkit.wheel_roots() else found


def nvcc_problem(nvcc: str) -> str | None:
    """Why this nvcc does not suit torch or the card, with the mend; None if it should."""
    needed, version = toolkit.nvrtc_version()[0], toolkit.nvcc_version(nvcc)
    mend = f"Install the latest CUDA {needed} toolkit, put it first on PATH, and set CUDA_HOME."
    if version is None:
        return f"{nvcc} does not run. {mend}"
    which = f"{nvcc} is from CUDA {version[0]}.{version[1]}"
    if version[0] != needed:
        return f"{which}, and Warplab uses CUDA {needed} here. {mend}"
    if devices.has_gpu():
        sm = devices.sm_of(devices.device)
        known = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True).stdout.split()
        if f"sm_{sm}".encode() not in known:
            return f"{which}, which is older than this sm_{sm} card. {mend}"
    return None


def _problem(compiler: str | None, language: str, flag: str) -> str | None:
    if compiler is None:
        return f"There is no {language} compiler. {INSTALL_COMPILER}"
    headers = sysconfig.get_path("include", "posix_prefix")  # not Debian's own, in /usr/local
    command = [compiler, "-fsyntax-only", f"-I{headers}", "-x", flag, "-"]
    try:
        done = subprocess.run(
            command, input=b"#include <Python.h>\n", capture_output=True, timeout=COMPILER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"The {language} compiler does not run: {error}. {INSTALL_COMPILER}"
    if done.returncode == 0:
        return None
    lines = done.stderr.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    said = next((line for line in lines if "error" in line), lines[-1])
    if "Python.h" in said.partition("error")[2]:
        package = "python{}.{}-dev".format(*sys.version_info)
        return f"Python.h is missing. On Debian or Ubuntu: sudo apt install {package}"
    return f"{compiler} fails: {said.strip()}. {INSTALL_COMPILER}"
