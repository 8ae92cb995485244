"""Where the script believes each tensor to be. All of them are really on the CPU.

The belief is kept on the storage, so views share it. A tensor that torch or Warplab made by itself,
such as a gradient or a kernel's output, has none, and counts as being on the GPU.
"""

import sys
from enum import Enum
from typing import Any

import torch

from warplab.scripts import callers

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_is_really_on_cpu = vars(torch._C.TensorBase)["is_cpu"].__get__


class Place(Enum):
    GPU = "gpu"
    HOST = "host"
    PINNED = "pinned"  # on the host, but a kernel may reach it


def _storage(tensor: torch.Tensor) -> Any:
    with torch._C.DisableTorchFunction():
        if _is_really_on_cpu(tensor) and torch._C._has_storage(tensor):
            return tensor.untyped_storage()
    return None


def place_of(tensor: torch.Tensor) -> Place | None:
    return getattr(_storage(tensor), "believed_place", None)


def put(tensor: torch.Tensor, place: Place) -> None:
    """A storage never moves, so the first belief stands."""
    storage = _storage(tensor)
    if storage is not None and not hasattr(storage, "believed_place"):
        storage.believed_place = place


def shares_memory(tensor: torch.Tensor, others: list[torch.Tensor]) -> bool:
    storage = _storage(tensor)
    return storage is not None and any(storage is _storage(other) for other in others)


def seems_on_gpu(tensor: torch.Tensor) -> bool:
    storage = _storage(tensor)
    return storage is not None and getattr(storage, "believed_place", Place.GPU) is Place.GPU


def named(device: Any) -> Place | None:
    """What a `device` argument asks for; None for "meta", and for what is not a device at all."""
    if isinstance(device, bool) or not isinstance(device, int | str | torch.device):
        return None
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"There is no {device}: warplab exec pretends to have one GPU, cuda:0.")
    return {"cuda": Place.GPU, "cpu": Place.HOST}.get(device.type)


def on_gpu_it_is(name: str, answer: Any) -> property:
    """A property of a tensor, with another answer for one that the script has on the GPU."""
    true = getattr(torch._C.TensorBase, name).__get__

    def get(tensor: torch.Tensor) -> Any:
        if not callers.sees_truth(sys._getframe(1)) and seems_on_gpu(tensor):
            return answer
        with torch._C.DisableTorchFunction():
            return true(tensor)

    return property(get)
