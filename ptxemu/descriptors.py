"""A wgmma's matrix descriptor: where each element of an operand lies in shared memory."""

from typing import NamedTuple, Self

import numpy as np

from ptxemu.datatypes import Array

_SWIZZLES = (0, 128, 64, 32)
CHUNK = 16  # bytes that a swizzle moves together


def swizzled(addresses: Array, span: int, base_offset: int = 0) -> Array:
    """Within each `span` bytes, chunks are permuted by the address's bits from 7 up."""
    return addresses ^ (((addresses >> 7) - base_offset) % max(span // CHUNK, 1)) * CHUNK


class Descriptor(NamedTuple):
    """All in bytes, but for `base_offset`."""

    start: int
    leading: int
    stride: int
    base_offset: int
    swizzle: int

    @classmethod
    def of(cls, bits: int) -> Self:
        start, leading, stride = ((bits >> shift & 0x3FFF) * CHUNK for shift in (0, 16, 32))
        return cls(start, leading, stride, bits >> 49 & 7, _SWIZZLES[bits >> 62])

    def addresses(self, rows: range, depth: int, itemsize: int, transposed: bool) -> Array:
        """For each of `rows` (along M or N), the address of each of its `depth` elements along K.

        Memory holds atoms of 8 lines, each as long as the swizzle's span. A line runs along K,
        or if `transposed` along M or N.
        """
        row, k = np.array(rows)[:, None], np.arange(depth)
        line, along = (k, row * itemsize) if transposed else (row, k * itemsize)
        length = self.swizzle or CHUNK
        next_lines, next_along = self.stride, self.leading
        if transposed and not self.swizzle:
            next_lines, next_along = next_along, next_lines
        atoms = line // 8 * next_lines + along // length * next_along
        plain = self.start + atoms + line % 8 * length + along % length
        return swizzled(plain, self.swizzle, self.base_offset)
