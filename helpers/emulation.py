"""Runs a launch on ptxemu, with torch tensors as its memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from helpers import doubts, tracing
from helpers.dispatch import estimator
from helpers.progress import Progress
from ptxemu import Buffer, KernelError, KernelWarning, Launch
from ptxemu.arguments import extent
from ptxemu.datatypes import Array
from ptxemu.errors import Dim3
from ptxemu.observers.observer import Observer


class Described(NamedTuple):
    """A parameter that starts with a tensor's address, as the emulator's tensor maps do."""

    tensor: Tensor
    suffix: bytes


def emulate(
    ptx: str,
    entry: str,
    grid: Dim3,
    block: Dim3,
    shared_bytes: int,
    arguments: Sequence[tuple[str, Tensor | Described | bytes]],
    *,
    name: str,
    sources: Mapping[str, str],
    warnings: Sequence[KernelWarning] = (),
    compile_for: Callable[[str], object] | None = None,
) -> None:
    """Run a kernel in place, and add it to any open trace.

    `sources` maps the names of the learner's files to their text, the main one first.
    `warnings` are the compiler's, which go with every launch.
    `compile_for` gives the kernel as compiled for another architecture, if its language can.
    """
    if take := estimator.get():
        take(ptx, entry, (grid, block, shared_bytes), arguments, name, sources, compile_for)
        return
    memory = HostMemory()
    values = [(n, v if isinstance(v, bytes) else memory.buffer(n, v)) for n, v in arguments]
    launch = Launch.prepare(
        ptx, entry, grid, block, values, shared_bytes=shared_bytes, name=name, sources=sources
    )
    launch.warnings.extend(warnings)
    run_launch(launch)
    memory.copy_back()


def run_launch(
    launch: Launch,
    observers: Sequence[Observer] = (),
    on_print: Callable[[str], object] | None = None,
) -> None:
    """With its progress shown, its warnings told, and a place in any open trace."""
    with (
        Progress(f"Emulating {launch.name}", total=1) as bar,
        tracing.recording(launch) as counters,
    ):
        launch.run(
            [*counters, *observers],
            progress=bar.update,
            races=tracing.races(),
            on_warning=doubts.tell,
            on_print=on_print,
        )


class HostMemory:
    """The bytes of each tensor's storage: its own on the CPU, and a copy of one on a GPU."""

    def __init__(self) -> None:
        self._copies: dict[tuple[torch.device, int], tuple[Tensor, Tensor]] = {}

    def buffer(self, name: str, tensor: Tensor | Described) -> Buffer:
        if isinstance(tensor, Described):
            return replace(self.buffer(name, tensor.tensor), suffix=tensor.suffix)
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_conj() or tensor.is_neg():
            raise KernelError(
                "launch", f"`{name}` must be a plain tensor, with its values in memory."
            )
        storage = tensor.untyped_storage()
        whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
        if not tensor.is_cpu:
            key = tensor.device, storage.data_ptr()
            if key not in self._copies:
                self._copies[key] = whole, whole.cpu()
            whole = self._copies[key][1]
        itemsize, shape, strides = tensor.element_size(), tuple(tensor.shape), tensor.stride()
        start = int(tensor.storage_offset()) * itemsize
        data = _as_array(whole[start : start + extent(shape, strides) * itemsize])
        return Buffer(data, itemsize, shape, strides, start)

    def address(self, tensor: Tensor) -> int:
        """Where its first element is on the host."""
        return tensor.data_ptr() if tensor.is_cpu else self.buffer("tensor", tensor).address

    def renew(self, tensor: Tensor) -> None:
        """The GPU has written to this tensor: bring its copy up to date, if it has one."""
        if pair := self._copies.get((tensor.device, tensor.untyped_storage().data_ptr())):
            pair[1].copy_(pair[0])

    def copy_back(self) -> None:
        for on_device, on_host in self._copies.values():
            on_device.copy_(on_host)


class _Bytes:
    """Lends a tensor's bytes to NumPy. `Tensor.numpy` would forbid resizing it ever after."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (tensor.numel(),),
            "data": (tensor.data_ptr(), False),
        }


def _as_array(data: Tensor) -> Array:
    return np.asarray(_Bytes(data)) if data.numel() else np.empty(0, np.uint8)
