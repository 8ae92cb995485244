"""Which bits of a register are undefined, and which read they came from.

A register that is wholly defined has no mark, so most of the time there is nothing to follow.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ptxemu.datatypes import PRED, UNITS, Array, Type, join, split, uniform
from ptxemu.machine.masks import Mask


class Mark(NamedTuple):
    bits: Array  # unsigned, and as wide as the register
    origin: Array  # see origins.py; 0 for a thread that has no undefined bit


Marks = dict[int, Mark]  # by the register's slot

NOWHERE = uniform(0, np.int64)


def all_bits(type: Type) -> Array:
    return uniform(1, np.uint8) if type is PRED else ~uniform(0, UNITS[type.size])


def partly(bits: Array, origin: Array) -> Mark:
    return Mark(bits, origin * (bits != 0))


def wholly(type: Type, origin: Array) -> Mark:
    """Every bit, in the threads that have an origin."""
    return Mark(all_bits(type) * (origin != 0), origin)


def origin_of(marks: Iterable[Mark | None]) -> Array:
    """For each thread, the origin of one of the marks, if it has any."""
    return reduce(np.maximum, (mark.origin for mark in marks if mark), NOWHERE)


def either(a: Mark | None, b: Mark | None) -> Mark | None:
    return Mark(a.bits | b.bits, np.maximum(a.origin, b.origin)) if a and b else a or b


def choose(condition: Array, chosen: Mark | None, other: Mark | None) -> Mark | None:
    if chosen is other:
        return chosen
    sound = Mark(uniform(0, np.uint8), NOWHERE)
    pairs = zip(chosen or sound, other or sound, strict=True)
    return Mark(*(np.where(condition, a, b) for a, b in pairs))


def assign(marks: Marks, slot: int, mark: Mark | None, threads: Mask) -> None:
    """A mark that only idle lanes bear is dropped."""
    if mark and np.count_nonzero((mark.bits != 0) & threads.bits):
        marks[slot] = mark
    else:
        marks.pop(slot, None)


def extremes(value: Array, mark: Mark | None) -> tuple[Array, Array]:
    """The value with its undefined bits all clear, and all set."""
    if not mark:
        return value, value
    raw = value.view(mark.bits.dtype)
    return (raw & ~mark.bits).view(value.dtype), (raw | mark.bits).view(value.dtype)


# Memory and the matrix instructions move bytes. There a mark is one number for each byte, along a
# last axis: the origin, above the byte's 8 bits.


def to_bytes(marks: Sequence[Mark | None], size: int) -> Array:
    """The low `size` bytes of each register, side by side."""
    shape = np.broadcast_shapes((1, 1, 1), *(a.shape for mark in marks if mark for a in mark))
    result = np.zeros((*shape, len(marks), size), np.int64)
    for index, mark in enumerate(marks):
        if mark:
            bits = split(mark.bits, np.uint8)[..., :size]
            result[..., index, :] = (mark.origin[..., None] << 8 | bits) * (bits != 0)
    return result.reshape(*shape, -1)


def from_bytes(marked: Array, size: int) -> list[Mark]:
    """The inverse of `to_bytes`."""
    items = marked.reshape(*marked.shape[:3], -1, size)
    bits, origins = join(items.astype(np.uint8), UNITS[size]), highest(items) >> 8
    return [Mark(bits[..., index], origins[..., index]) for index in range(items.shape[3])]


def overlaid(layers: Iterable[Array | None]) -> Array | None:
    """`either`, for bytes."""
    present = [layer for layer in layers if layer is not None]
    return reduce(lambda a, b: np.maximum(a, b) | (a | b) & 0xFF, present) if present else None


def highest(marked: Array) -> Array:
    """`max` along the last axis, which NumPy is slow at when that is short."""
    return reduce(np.maximum, np.moveaxis(marked, -1, 0))
