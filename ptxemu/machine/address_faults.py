"""Finds the first thread whose address is wrong, and says how."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import UNITS, Array
from ptxemu.errors import KernelError
from ptxemu.machine.masks import Mask
from ptxemu.machine.memory import Memory
from ptxemu.machine.regions import GENERIC_BASE, GLOBAL_WINDOW, POISON, Region

if TYPE_CHECKING:
    from ptxemu.machine.access import Port
    from ptxemu.machine.group import Group

_SPACE_NAMES = {"const": "constant", "param": "parameter"}


def address_fault(port: Port, group: Group, mask: Mask, addresses: Array) -> KernelError:
    memory, heap = group.batch.memory, group.batch.launch.heap
    windows = memory.windows_of(addresses)
    right = np.zeros(addresses.shape, bool)
    neighbour = None  # a region that some lane does reach
    for window in np.unique(mask.pick(windows)).tolist():
        if (region := memory.region_at(window)) and port.allows(region):
            neighbour = region
            right |= (addresses >= region.base) & (
                addresses <= region.base + region.size - port.width
            )
    thread = mask.first(~right | (addresses % port.width != 0))
    address = mask.value_of(addresses, thread)
    verb = "updates" if port.kind == "atomic" else "writes" if port.writes else "reads"
    region = memory.region_at(address)
    if port.space in GENERIC_BASE and (region is None or region.space != port.space):
        region = neighbour or _only_shared_array(port, memory)
    if region is None:
        known = heap.explain(address) if heap and port.space not in GENERIC_BASE else None
        message = f"{verb} {known or _nowhere(port, address)}"
        return group.fault("out-of-bounds", port.instruction, message, thread)

    offset = address - region.base
    extent = region.extent_at(offset)
    kind = "out-of-bounds"
    if not port.allows(region):
        message = _wrong_space(port, region)
    elif 0 <= offset <= region.size - port.width:
        kind, message = "misaligned", _misaligned(port.width, region, offset, bool(heap))
    else:
        guard = (
            "a `mask` or an `if`" if (port.instruction.file or "").endswith(".py") else "an `if`"
        )
        message = _outside(port.width, region, offset, bool(heap), guard)
    return group.fault(kind, port.instruction, f"{verb} {message}", thread, extent.name)


def _only_shared_array(port: Port, memory: Memory) -> Region | None:
    return memory.shared[0] if port.space == "shared" and len(memory.shared) == 1 else None


def _title(region: Region, name: str) -> str:
    if region.space == "local":
        return "its local memory"
    return f"the shared array `{name}`" if region.space == "shared" else f"`{name}`"


def _nowhere(port: Port, address: int) -> str:
    if port.space in GENERIC_BASE:
        return f"{port.space} memory far outside every {port.space} array. Check the index."
    if 0 <= address < GLOBAL_WINDOW // 2:
        return f"address {address:#x}, through a null pointer or one that was never set."
    return (
        f"address {address % (1 << 64):#x}, which is in none of the kernel's tensors. Check the "
        "index. The emulator can reach only tensors that are passed as arguments."
    )


def _wrong_space(port: Port, region: Region) -> str:
    if port.writes and not region.writable:
        return f"`{region.name}`, which is read-only."
    space = _SPACE_NAMES.get(region.space, region.space)
    return f"{_title(region, region.name)} as {port.space} memory, but it is in {space} memory."


def _misaligned(width: int, region: Region, offset: int, in_program: bool) -> str:
    extent = region.extent_at(offset)
    start = (region.base + extent.start) % width
    cause = "Check the index, and the length of a row."
    if start and region.space == "shared":
        cause = f"The array itself starts {start} bytes past one: declare it __align__({width})."
    elif start and in_program:
        cause = f"The pointer itself is {start} bytes past one. Check what the host adds to it."
    elif start:
        cause = (
            f"The tensor itself starts {start} bytes past one. Give it memory of its own, from "
            "torch.empty or tensor.clone(), and read any result from there."
        )
    return (
        f"{width} bytes at byte {offset - extent.start:,} of {_title(region, extent.name)}. The "
        f"address of a {width}-byte access must be a multiple of {width}. {cause}"
    )


def _near_multiple(offset: int, index: int, margin: int) -> bool:
    """Whether `offset` is about `index` items of some size."""
    return any(abs(offset - index * size) <= max(margin, 64) for size in UNITS)


def _outside(width: int, region: Region, offset: int, in_program: bool, guard: str) -> str:
    extent = region.extent_at(offset)
    offset -= extent.start
    side = "before the start" if offset < 0 else "past the end"
    title = _title(region, extent.name)
    if size := extent.itemsize:
        first, last = offset // size, (offset + width - 1) // size
        what = f"element {first:,}" if first == last else f"elements {first:,} to {last:,}"
        has = "1 element" if extent.size == size else f"{extent.size // size:,} elements"
    else:
        what = f"bytes {offset:,} to {offset + width - 1:,}" if width > 1 else f"byte {offset:,}"
        has = f"{extent.size:,} bytes"
        if extent.size % width == 0 == offset % width and extent.size and width > 1:
            item, items = offset // width, extent.size // width
            has += f": that is item {item:,}, and the last is {items - 1:,}"
    advice = f"Check the index, and guard the edges with {guard}."
    if _near_multiple(offset, POISON & 0xFFFFFFFF, extent.size):
        advice = "An index like this comes from a variable or shared memory that was never written."
    elif _near_multiple(offset, 1 << 32, extent.size):
        advice = "An index like this is an unsigned number that went below zero and wrapped round."
    elif extent.expanded:
        advice = (
            "The tensor is expanded: it has a stride of 0, as the gradient of a sum does. Pass its "
            "strides, or give the kernel tensor.contiguous()."
        )
    elif region.dynamic and offset >= 0:
        shape = "<<<grid, block, shared_bytes>>>" if in_program else "[grid, block, shared_bytes]"
        advice = f"Its size is the launch's third item, in bytes: kernel{shape}."
    elif in_program and region.space == "global" and offset >= 0:
        advice += " Check its size too: cudaMalloc counts bytes, as in n * sizeof(float)."
    return f"{what}, {side} of {title}, which has {has}. {advice}"
