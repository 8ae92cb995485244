"""What a kernel is given: buffers of host memory, and the bytes of everything else."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ptxemu.datatypes import Array
from ptxemu.heap import Heap

ALLOCATION_ALIGNMENT = 512  # as in PyTorch's CUDA allocator


@dataclass(frozen=True)
class Buffer:
    """A tensor's memory. The kernel gets a pointer to its first byte, and may touch only `data`."""

    data: Array  # uint8, from the first element to the end of the last
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    offset: int = 0  # bytes from the start of its allocation, which decides its alignment
    pointer: int | None = None  # its address, if it is the rest of an allocation in a heap
    suffix: bytes = b""  # what follows the pointer in the parameter, as in a tensor map

    @classmethod
    def of(cls, array: Array) -> Self:
        """The memory of a NumPy array. A view is as far into its allocation as into its base."""
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            raise ValueError("A kernel cannot take an array with negative or partial strides.")
        strides = tuple(stride // array.itemsize for stride in array.strides)
        length = extent(array.shape, strides)
        data = as_strided(array, (length,), (array.itemsize,)).view(np.uint8)
        owner = array.base if isinstance(array.base, np.ndarray) else array
        return cls(data, array.itemsize, array.shape, strides, _address(array) - _address(owner))

    @property
    def expanded(self) -> bool:
        return any(n > 1 and not step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def address(self) -> int:
        return _address(self.data)


Argument = tuple[str, Buffer | bytes]


def extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The number of elements from a tensor's first to its last."""
    if 0 in shape:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def overlapping(arguments: Sequence[Argument]) -> Iterator[tuple[Array, dict[int, Buffer]]]:
    """Each stretch of host memory that buffers cover without a break, and those buffers by their
    positions among the arguments. Buffers that merely touch stay apart. Those in a heap are
    left out."""
    buffers = [
        (i, value)
        for i, (_, value) in enumerate(arguments)
        if isinstance(value, Buffer) and value.pointer is None
    ]
    clusters: list[dict[int, Buffer]] = []
    end = 0
    for position, buffer in sorted(buffers, key=lambda item: item[1].address):
        if not buffer.data.size:
            yield buffer.data, {position: buffer}
            continue
        if buffer.address >= end:
            clusters.append({})
        clusters[-1][position] = buffer
        end = max(end, buffer.address + buffer.data.size)
    for cluster in clusters:
        yield _span(cluster.values()), dict(sorted(cluster.items()))


def _span(buffers: Iterable[Buffer]) -> Array:
    first, *others = buffers
    end = max(buffer.address + buffer.data.size for buffer in (first, *others))
    return as_strided(first.data, (end - first.address,), (1,))


def start_within(memory: Array, buffer: Buffer) -> int:
    return buffer.address - _address(memory) if buffer.data.size else 0


def pointing(heap: Heap, pointer: int, itemsize: int) -> Buffer | None:
    """What a pointer gives a kernel, if it points into a live allocation."""
    if (one := heap.holding(pointer)) is None or one.data is None:
        return None
    data = one.data[pointer - one.address :]
    return Buffer(data, itemsize, (data.size // itemsize,), (1,), pointer - one.address, pointer)


def copied(arguments: Sequence[Argument], heap: Heap | None = None) -> list[Argument]:
    """The same arguments in fresh memory, or in `heap`, which is a copy of their own. Buffers
    that overlapped still do."""
    copies = list(arguments)
    for position, (name, value) in enumerate(arguments):
        if heap and isinstance(value, Buffer) and value.pointer is not None:
            copies[position] = name, pointing(heap, value.pointer, value.itemsize) or value
    for memory, buffers in overlapping(arguments):
        fresh = memory.copy()
        for position, buffer in buffers.items():
            start = start_within(memory, buffer)
            data = fresh[start : start + buffer.data.size]
            copies[position] = arguments[position][0], replace(buffer, data=data)
    return copies
