"""Chooses the device that lessons put their tensors on."""

import os
import re
import warnings

import torch

from helpers.errors import NeedsGPU

OLDEST_SM = 75
OLDEST_DRIVER = 13000  # as the driver numbers CUDA 13.0, the version of our NVRTC


def gpu_problem(index: int = 0) -> str | None:
    """Why that GPU cannot be used, with the mend; None if it can."""
    if torch.version.cuda is None:
        return "this is the CPU build of torch; with an NVIDIA GPU, install the CUDA build"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not torch.cuda.is_available():
            return "torch finds no NVIDIA GPU with a driver of release 580 or later"
    if index >= torch.cuda.device_count():
        return f"there is no GPU number {index}; torch sees {torch.cuda.device_count()}"
    if driver_version() < OLDEST_DRIVER:
        return "the NVIDIA driver is older than CUDA 13.0; install release 580 or later"
    if (sm := sm_of(index)) < OLDEST_SM:
        return f"the GPU is sm_{sm}, and CUDA 13 needs sm_{OLDEST_SM} (Turing) or later"
    return None


def driver_version() -> int:
    """The newest CUDA that the driver supports: 13000 for 13.0."""
    from cuda.bindings import driver

    return driver.cuDriverGetVersion()[1] or 0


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
    if chosen.type == "cuda":
        if problem := gpu_problem(chosen.index or 0):
            raise NeedsGPU(f"WARPLAB_DEVICE is {wanted}, but {problem}.")
        if chosen.index is not None:
            torch.cuda.set_device(chosen)
    return chosen


device = _choose()


def has_gpu() -> bool:
    return device.type == "cuda"


def require_gpu(what: str) -> None:
    """Raise NeedsGPU unless `device` is a GPU."""
    if not has_gpu():
        raise NeedsGPU(f"{what} needs an NVIDIA GPU: {gpu_problem() or 'WARPLAB_DEVICE is cpu'}.")


def require_hopper(what: str, place: torch.device = device) -> None:
    """Raise NeedsGPU unless `place` is a GPU that runs sm_90a code."""
    if place.type != "cuda" or sm_of(place) != 90:
        here = f"an sm_{sm_of(place)} card" if place.type == "cuda" else "the CPU"
        raise NeedsGPU(f"{what} needs a Hopper GPU (H100, H200), and cannot run on {here}.")


def card_name() -> str:
    return torch.cuda.get_device_name(device)
