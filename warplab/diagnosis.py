"""What works on this machine, found by trying it, and the mend for what does not."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

from helpers.cuda import toolkit
from helpers.tables import Table

REINSTALL = "Install Warplab again: in a checkout, delete .venv and call ./run."
NEW_DRIVER = "Install NVIDIA's driver, release 580 or later. On WSL2, install it in Windows."


@dataclass(frozen=True)
class Finding:
    part: str
    works: bool
    detail: str
    mend: str = ""
    essential: bool = False  # without it, lessons do not run even on the CPU


def findings(thorough: bool = False) -> list[Finding]:
    """With `thorough`, also import each DSL and try ncu, which takes some seconds."""
    probes: dict[str, Callable[[], tuple[bool, str, str]]] = {
        "CUDA compiler": _compiler,
        "Emulator": _emulator,
        "Triton": lambda: _language("triton", thorough),
        "TileLang": lambda: _language("tilelang", thorough),
        "NineToothed": lambda: _language("ninetoothed", thorough),
    }
    essential = set(probes)
    probes |= {
        "GPU": _gpu,
        "Driver": _driver,
        "C++ compiler": _host_compiler,
        "nvcc": _nvcc,
        "ncu": lambda: _ncu(thorough),
    }
    found = []
    for part, probe in probes.items():
        try:
            works, detail, mend = probe()
        except Exception as error:  # a broken installation can raise anything
            works, detail, mend = False, f"{type(error).__name__}: {error}", REINSTALL
        found.append(Finding(part, works, detail, "" if works else mend, part in essential))
    return found


def report() -> Table:
    """The findings, for a notebook."""
    found = findings()
    rows = [[f.part, "✓" if f.works else "✗", f"{f.detail} {f.mend}"] for f in found]
    return Table(["part", "works", "details"], rows, verdict(found))


def verdict(found: list[Finding]) -> str:
    if broken := [finding.part for finding in found if finding.essential and not finding.works]:
        return f"Some lessons cannot run until this is mended: {', '.join(broken)}."
    if next(finding for finding in found if finding.part == "GPU").works:
        return "Kernels run on the GPU, and timings are live."
    return "Every lesson runs here: kernels on the emulator, and timings from recordings."


def _compiler() -> tuple[bool, str, str]:
    from helpers.cuda.compiler import nvrtc_version

    version = "NVRTC {}.{}".format(*nvrtc_version())
    installed = toolkit.header_folders()
    if lacking := [wheel for file, wheel in toolkit.HEADER_WHEELS.items() if file not in installed]:
        pins = " ".join(f"'{wheel}==13.0.*'" for wheel in lacking)
        return False, f"{version} lacks some headers.", f"Run: pip install {pins}"
    return True, f"{version}, with its headers.", ""


def _runs_a_kernel(place: str) -> bool:
    import torch

    from helpers.loading import load

    out = torch.zeros(32, dtype=torch.int32, device=place)
    load("__global__ void count(int* out) { out[threadIdx.x] = threadIdx.x; }").count[1, 32](out)
    return out.tolist() == list(range(32))


def _emulator() -> tuple[bool, str, str]:
    right = _runs_a_kernel("cpu")
    return right, f"A test kernel gave the {'right' if right else 'wrong'} result.", REINSTALL


def _language(package: str, thorough: bool) -> tuple[bool, str, str]:
    try:
        version = metadata.version(package)
    except metadata.PackageNotFoundError:
        return False, "It is not installed.", REINSTALL
    if thorough:
        done = subprocess.run([sys.executable, "-c", f"import {package}"], capture_output=True)
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return False, f"Version {version} cannot be imported: {last_line}", REINSTALL
    return True, f"Version {version}.", ""


def _gpu() -> tuple[bool, str, str]:
    try:
        from helpers import devices
    except (ValueError, RuntimeError) as error:
        return False, str(error), "Or unset WARPLAB_DEVICE."
    if not devices.has_gpu():
        return False, f"None in use: {devices.gpu_problem() or 'WARPLAB_DEVICE is cpu'}.", ""
    card = f"{devices.card_name()}, sm_{devices.sm_of(devices.device)}."
    return _runs_a_kernel(str(devices.device)), card, "A test kernel gave the wrong result."


def _driver() -> tuple[bool, str, str]:
    from helpers.cuda import driver
    from helpers.cuda.compiler import nvrtc_version

    major, minor = divmod(driver.version() // 10, 100)
    if not major:
        return False, "No NVIDIA driver. Only a GPU needs one.", f"If you have one: {NEW_DRIVER}"
    needed = nvrtc_version()[0]
    return major >= needed, f"It runs CUDA {major}.{minor}; NVRTC needs {needed}.0.", NEW_DRIVER


def _host_compiler() -> tuple[bool, str, str]:
    found = toolkit.find_program(os.environ.get("CXX", "c++"))
    use = "On a GPU, the DSLs and load_extension need one."
    return bool(found), use, "On Debian or Ubuntu: sudo apt install g++"


def _nvcc() -> tuple[bool, str, str]:
    use = "Only load_extension needs it."
    return bool(toolkit.find_program("nvcc")), use, "Install the CUDA 13 toolkit."


def _ncu(thorough: bool) -> tuple[bool, str, str]:
    from helpers import devices
    from helpers.errors import PlainError
    from warplab import profiling

    use = "Only `warplab profile` and live hardware counts need it."
    if not toolkit.find_program("ncu"):
        return False, use, profiling.NOT_INSTALLED
    if thorough and devices.has_gpu():
        program = f"import {__name__} as m; m._runs_a_kernel({str(devices.device)!r})"
        try:
            profiling.profile(program, [], "^count$", [profiling.STORE_SECTORS])
        except PlainError as error:
            return False, use, str(error)
    return True, use, ""
