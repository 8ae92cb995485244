"""A probe for each part. It imports what it tries, since any import may be what is broken."""

import importlib
import platform
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata

from helpers import paths
from helpers.errors import PlainError
from warplab.diagnosis import advice, trials
from warplab.diagnosis.advice import REINSTALL

TRIAL_SECONDS = 600

Result = tuple[bool, str, str]  # whether it works, what was found, and the mend if it does not


def wrong_setting() -> str | None:
    """What is wrong with WARPLAB_DEVICE or WARPLAB_LIMITS on this machine, with the mend."""
    try:
        importlib.import_module("helpers.devices")
    except Exception as error:  # other probes tell of a broken installation
        return str(error) if "WARPLAB_" in str(error) else None
    return None


def gpu_in_use() -> bool:
    try:
        from helpers import devices
    except Exception:  # the probe of the GPU tells why
        return False
    return devices.has_gpu()


def machine() -> Result:
    import torch

    kind = "Colab" if advice.on_colab() else "WSL2" if advice.on_wsl() else platform.system()
    build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU"
    python, release = platform.python_version(), torch.__version__.partition("+")[0]
    return (
        True,
        f"{kind} on {platform.machine()}, Python {python}, torch {release} for {build}.",
        "",
    )


def compiler() -> Result:
    from helpers.cuda import toolkit

    version = "NVRTC {}.{}".format(*toolkit.nvrtc_version())
    installed = toolkit.header_folders()
    if lacking := [wheel for file, wheel in toolkit.HEADER_WHEELS.items() if file not in installed]:
        pins = " ".join(f"'{wheel}==13.0.*'" for wheel in lacking)
        for_12 = toolkit.nvrtc_version()[0] == 12
        return (
            False,
            f"{version} lacks some headers.",
            REINSTALL if for_12 else f"Run: pip install {pins}",
        )
    return True, f"{version}, with its headers.", ""


def emulator() -> Result:
    right = trials.cuda_kernel_is_right("cpu")
    return right, f"A test kernel gave the {'right' if right else 'wrong'} result.", REINSTALL


def language(package: str, thorough: bool) -> Result:
    try:
        version = f"Version {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return False, "It is not installed.", REINSTALL
    if not thorough:
        return True, f"{version} is installed. `warplab doctor` tries it.", ""
    place = "the GPU" if gpu_in_use() else "the emulator"
    # In a process of its own: a broken library may crash, and a fault ruins a process's GPU.
    program = f"import {trials.__name__} as trials; trials.main({package!r})"
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", program], capture_output=True, timeout=TRIAL_SECONDS
        )
    except subprocess.TimeoutExpired:
        cause = f"it was stopped after {TRIAL_SECONDS} s"
    else:
        if done.returncode == 0:
            return True, f"{version} ran a test kernel on {place}.", ""
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = said if done.returncode > 0 else f"it crashed, with signal {-done.returncode}"
    return False, f"{version} failed on {place}: {cause}", _mend_for_language(package)


def _mend_for_language(package: str) -> str:
    if not gpu_in_use():
        return REINSTALL
    from helpers.cuda import host

    if package == "tilelang":
        found = host.find_nvcc()
        problem = host.cpp_problem() or (found and host.nvcc_problem(found))
    else:
        problem = host.c_problem()
    return f"{(problem or REINSTALL).rstrip('.')}. {advice.USE_EMULATOR}"


def disassembler() -> Result:
    return "EXIT" in trials.cuda_kernel().sass, "nvdisasm read a test kernel.", REINSTALL


def cache() -> Result:
    folder = paths.cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"room")
    except OSError as error:
        detail = f"{folder} cannot be written ({error.strerror}), so each session compiles anew."
        return False, detail, "Set WARPLAB_CACHE to a folder of your own that can."
    if folder.stat().st_mode & 0o002:
        detail = f"Any user can write to {folder}, and so change the kernels that you run."
        return False, detail, "Set WARPLAB_CACHE to a folder of your own."
    return True, f"{folder}.", ""


def gpu() -> Result:
    from helpers import devices

    if not devices.has_gpu():
        problem = devices.gpu_problem()
        return False, f"None in use: {problem or 'WARPLAB_DEVICE is cpu'}.", _mend_for_torch()
    card = f"{devices.card_name()}, sm_{devices.sm_of(devices.device)}"
    try:
        right = trials.cuda_kernel_is_right(str(devices.device))
    except (RuntimeError, PlainError) as error:
        first_line = str(error).partition("\n")[0]
        mend = f"See in nvidia-smi whether the card is full or reserved. {advice.USE_EMULATOR}"
        return False, f"{card} cannot run a test kernel: {first_line}", mend
    return right, f"{card}, gave a {'right' if right else 'wrong'} result.", advice.USE_EMULATOR


def _mend_for_torch() -> str:
    """Empty unless another build of torch would help."""
    import torch

    from helpers import devices

    if (version := devices.driver_version()) < devices.OLDEST_DRIVER:
        return ""
    wrong_build = torch.version.cuda is None or devices.driver_problem()
    return advice.for_torch(version // 1000) if wrong_build else ""


def driver() -> Result:
    from helpers import devices

    if not (version := devices.driver_version()):
        if said := _nvidia_smi():
            return False, f"The driver does not load. nvidia-smi says: {said}", advice.for_driver()
        mend = ("" if advice.on_colab() else "With an NVIDIA GPU: ") + advice.for_driver()
        return False, "No NVIDIA driver. Only a GPU needs one.", mend
    runs = f"It runs CUDA up to {version // 1000}.{version % 1000 // 10}."
    return version >= devices.OLDEST_DRIVER, runs, advice.for_driver()


def _nvidia_smi() -> str:
    """The first line of its list of cards, or of its complaint. Empty if it is not there."""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=30)
        return (done.stdout + done.stderr).decode(errors="replace").strip().partition("\n")[0]
    return ""


def c_compiler() -> Result:
    from helpers.cuda import host

    problem = host.c_problem()
    return not problem, "On a GPU, Triton and NineToothed need it, and Python.h.", problem or ""


def cpp_compiler() -> Result:
    from helpers.cuda import host

    problem = host.cpp_problem()
    return not problem, "Whole programs and load_extension need it.", problem or ""


def nvcc() -> Result:
    from helpers.cuda import host, toolkit

    use = "load_extension needs a toolkit's. So do whole programs, on a driver before 580."
    if (found := host.find_nvcc()) is None:
        return False, use, f"Install the CUDA {toolkit.nvrtc_version()[0]} toolkit."
    problem = host.nvcc_problem(found)
    return not problem, use, problem or ""


def ncu(thorough: bool) -> Result:
    from helpers.cuda import toolkit
    from warplab import profiling

    use = "Only `warplab profile` and live hardware counts need it."
    if not toolkit.find_program("ncu"):
        return False, use, profiling.NOT_INSTALLED if gpu_in_use() else ""
    if thorough and gpu_in_use():
        program = f"import {trials.__name__} as trials; trials.cuda_kernel_is_right('cuda')"
        try:
            profiling.profile(program, [], "^count$", [profiling.STORE_SECTORS])
        except PlainError as error:
            return False, use, f"{error} {advice.for_counters()}".strip()
    return True, use, ""
