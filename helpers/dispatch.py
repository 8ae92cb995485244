"""Decides where a launch runs, in every language: on a GPU, or on the emulator."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache

import torch

from helpers import devices, targets
from helpers.errors import ArgumentError
from helpers.tracing import tracing

EMULATED_ARCH = targets.AMPERE  # unless another target is chosen

# While `estimate` calls a contender: what takes each launch, in place of `emulate`.
estimator: ContextVar[Callable[..., None] | None] = ContextVar("estimator", default=None)


def gpu_for(places: Sequence[tuple[str, torch.device]] = ()) -> int | None:
    """The number of the GPU that runs a launch, or None for the emulator.

    `places` has the name and the device of each of its tensors. With none, `device` decides.
    """
    place = places[0][1] if places else devices.device
    kind = _kind(place)
    if kind not in ("cpu", "cuda") or any(other != place for _, other in places):
        where = ", ".join(f"{name} is on {device}" for name, device in places)
        raise ArgumentError("launch", f"The tensors must be on one device, GPU or CPU: {where}.")
    if kind == "cpu" or tracing() or estimator.get():
        return None
    return torch.cuda.current_device() if place.index is None else place.index


@cache
def _kind(place: torch.device) -> str:
    return place.type  # slow enough to matter in a launch
