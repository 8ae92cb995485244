"""Chooses the device that lessons put their tensors on."""

import os
import re
import threading
import warnings

import torch

from helpers import limits
from helpers.errors import NeedsGPU

OLDEST_SM = 75
OLDEST_DRIVER = 12000  # as the driver numbers CUDA 12.0
# The first release of the driver for each major version of CUDA. It runs the cubins of every later
# minor version too, though not their PTX, which is why we give the driver only cubins.
FIRST_RELEASE = {12: 525, 13: 580}

_thread = threading.local()


def gpu_problem(index: int = 0) -> str | None:
    """Why that GPU cannot be used, with the mend; None if it can."""
    if torch.version.cuda is None:
        return (
            "this is the CPU build of torch; with an NVIDIA GPU, install the CUDA build, as "
            "`WARPLAB_TORCH=auto ./run lab` does"
        )
    if problem := driver_problem():
        return problem
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not torch.cuda.is_available():
            if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
                return f"torch finds no NVIDIA GPU, with CUDA_VISIBLE_DEVICES set to {visible!r}"
            return "torch finds no NVIDIA GPU; see whether nvidia-smi lists one"
        if index >= torch.cuda.device_count():
            return f"there is no GPU number {index}; torch sees {torch.cuda.device_count()}"
        if (sm := sm_of(index)) < OLDEST_SM:
            return f"the GPU is sm_{sm}, and Warplab needs sm_{OLDEST_SM} (Turing) or later"
        if not _torch_has_code_for(sm):
            return (
                f"this torch, built for CUDA {torch.version.cuda}, has no code for an sm_{sm} "
                "card; install a build for a later CUDA"
            )
    return None


def driver_problem() -> str | None:
    """Why the driver does not suit this torch and cuda-bindings, with the mend; else None."""
    from cuda import bindings

    if not (version := driver_version()):
        return "there is no NVIDIA driver"
    major = version // 1000
    runs = f"the NVIDIA driver runs only CUDA {major}.{version % 1000 // 10}"
    if version < OLDEST_DRIVER:
        return f"{runs}; install release {FIRST_RELEASE[OLDEST_DRIVER // 1000]} or later"
    builds = {"torch": torch.version.cuda, "cuda-bindings": bindings.__version__}
    for package, built_for in builds.items():
        if (needed := int((built_for or "0").partition(".")[0])) > major:
            newer = f"release {FIRST_RELEASE[needed]}" if needed in FIRST_RELEASE else "a newer one"
            return (
                f"this {package} is for CUDA {needed}, and {runs}; install torch and Warplab for "
                f"CUDA {major}, or replace the driver with {newer}"
            )
    return None


def driver_version() -> int:
    """The newest CUDA that the driver supports: 13000 for 13.0, and 0 with no driver."""
    from cuda.bindings import driver

    try:
        return driver.cuDriverGetVersion()[1] or 0
    except (RuntimeError, OSError):  # libcuda.so.1 cannot be loaded
        return 0


def _torch_has_code_for(sm: int) -> bool:
    """A cubin also runs on later cards of its own major version, and PTX on any later card."""
    built = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        int(number) <= sm and (kind == "compute" or int(number) // 10 == sm // 10)
        for kind, number in built
    )


def sm_of(index: int | torch.device) -> int:
    """A GPU's compute capability as one number: 90 for an H100."""
    major, minor = torch.cuda.get_device_capability(index)
    return 10 * major + minor


def _choose() -> torch.device:
    wanted = os.environ.get("WARPLAB_DEVICE", "").strip().lower()
    if not wanted:
        return torch.device("cpu" if gpu_problem() else "cuda")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", wanted):
        raise ValueError(f"WARPLAB_DEVICE is {wanted!r}. Set it to cpu, cuda or cuda:N.")
    chosen = torch.device(wanted)
    if chosen.type == "cuda" and (problem := gpu_problem(chosen.index or 0)):
        raise NeedsGPU(f"WARPLAB_DEVICE is {wanted}, but {problem}.")
    return chosen


def select_in_this_thread() -> None:
    """CUDA starts each thread on GPU 0, and Lab may run a slider's callback in a new thread."""
    if device.type == "cuda" and device.index is not None and not hasattr(_thread, "selected"):
        torch.cuda.set_device(device)
        _thread.selected = True


device = _choose()
select_in_this_thread()
limits.impose(device)


def has_gpu() -> bool:
    return device.type == "cuda"


def require_gpu(what: str) -> None:
    """Raise NeedsGPU unless `device` is a GPU. If it is, this thread is ready to use it."""
    if not has_gpu():
        raise NeedsGPU(f"{what} needs an NVIDIA GPU: {gpu_problem() or 'WARPLAB_DEVICE is cpu'}.")
    select_in_this_thread()


def require_hopper(what: str, place: torch.device = device) -> None:
    """Raise NeedsGPU unless `place` is a GPU that runs sm_90a code."""
    if place.type != "cuda" or sm_of(place) != 90:
        here = f"an sm_{sm_of(place)} card" if place.type == "cuda" else "the CPU"
        raise NeedsGPU(f"{what} needs a Hopper GPU (H100, H200), and cannot run on {here}.")


def card_name() -> str:
    return torch.cuda.get_device_name(device)
