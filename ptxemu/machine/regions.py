"""The address map. Every tensor and array lies alone in the middle of a wide window.

So an address that strays from an array, by one element or by millions, still says which array it
came from, and never lands in another. Low address bits are those that a GPU would give.
"""

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array

GLOBAL_WINDOW = 1 << 40
SMALL_WINDOW = 1 << 21  # for shared and local arrays, whose addresses must fit 32 bits

# What `cvta` adds to make a generic address. The other spaces use generic addresses throughout.
GENERIC_BASE = {"shared": GLOBAL_WINDOW, "local": 2 * GLOBAL_WINDOW}
FIRST_GLOBAL_WINDOW = 512  # above every real pointer, so that a stored `data_ptr()` hits nothing

# Unwritten memory: NaN in every floating-point type, and huge as an integer.
POISON = 0x7FFF_7FFF_7FFF_7FFF


@dataclass(frozen=True)
class Extent:
    """The bytes of a region that one name covers. Tensors that overlap share a region."""

    name: str
    start: int
    size: int
    itemsize: int | None = None  # None where the PTX does not tell
    expanded: bool = False  # a tensor with a stride of 0, which has fewer elements than its shape
    last_resort: bool = False  # a whole allocation, to be named only where no parameter points


@dataclass(eq=False)
class Region:
    space: str
    base: int  # the generic address of its first byte
    size: int
    data: Array  # bytes; in shared and local memory, one row of `stride` for each block or thread
    extents: list[Extent]
    stride: int = 0
    hardware_base: int = 0  # what `base` would be without the windows
    writable: bool = True
    dynamic: bool = False  # the shared memory that the launch asked for

    @property
    def name(self) -> str:
        return self.extents[0].name

    @property
    def rows(self) -> Array:
        return self.data.reshape(-1, self.stride)

    def extent_at(self, offset: int) -> Extent:
        """The first extent that holds this byte, or else the nearest."""
        return min(
            self.extents, key=lambda e: max(e.start - offset, offset - e.start - e.size + 1, 0)
        )

    def extents_holding(self, first: int, end: int) -> list[Extent]:
        """All that may be meant by an access of these bytes."""
        holding = [e for e in self.extents if e.start <= first and end <= e.start + e.size]
        return [e for e in holding if not e.last_resort] or holding

    def extent_of(self, first: int, last: int) -> Extent:
        """The extent to name for an access of these bytes. Of overlapping tensors, the smallest
        that holds them all; the address alone cannot tell equal ones apart."""
        holding = [e for e in self.extents if e.start <= first and last < e.start + e.size]
        return min(holding, key=lambda e: e.size) if holding else self.extent_at(first)


def global_base(window: int) -> int:
    """The middle of the global window with this number."""
    return (FIRST_GLOBAL_WINDOW + window) * GLOBAL_WINDOW + GLOBAL_WINDOW // 2


def window_of(address: int) -> int:
    """The first address of the window that `address` is in."""
    small = GLOBAL_WINDOW <= address < 3 * GLOBAL_WINDOW
    return address & -(SMALL_WINDOW if small else GLOBAL_WINDOW)


def windows_of(addresses: Array) -> Array:
    small = (addresses >= GLOBAL_WINDOW) & (addresses < 3 * GLOBAL_WINDOW)
    return addresses & np.where(small, -SMALL_WINDOW, -GLOBAL_WINDOW)


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def poisoned(size: int) -> Array:
    return np.full(size // 8, POISON, np.uint64).view(np.uint8)
