"""Triton builds its launcher for a GPU with the host's C compiler. Where that cannot be done, small
launches go to the emulator, and the rest raise NeedsGPU, so that a recording stands in."""

import subprocess
import sys
from collections.abc import Iterable

import torch

from helpers.cuda import host
from helpers.errors import NeedsGPU
from helpers.timing import turns

BUILD_ERRORS = (subprocess.CalledProcessError, OSError, RuntimeError)
MOST_ELEMENTS = 2**19  # of one tensor: a 512 x 512 product takes the emulator seconds

problem: str | None = None  # once a build has failed: why, with the mend


def blame_the_compiler() -> bool:
    """After one of BUILD_ERRORS: whether the C compiler is the cause. The first time, say so."""
    global problem
    if problem is None and (problem := host.c_problem()):
        print(
            f"{_refusal()} Then restart Python. Until then, small Triton and NineToothed launches "
            "run on the emulator, and none is timed.",
            file=sys.stderr,
        )
    return problem is not None


def require_launcher() -> None:
    if problem:
        raise NeedsGPU(_refusal())


def require_room(tensors: Iterable[torch.Tensor]) -> None:
    """The emulator stands in neither for a large launch nor for one that is being timed."""
    if turns.is_timing() or any(tensor.numel() > MOST_ELEMENTS for tensor in tensors):
        require_launcher()


def _refusal() -> str:
    return f"Triton cannot launch on this GPU. {problem}."
