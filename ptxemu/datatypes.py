"""PTX's types, and the NumPy types that hold them.

A value is an array that broadcasts to (blocks, warps, 32). An axis along which all threads agree
has length 1, so a loop counter is one number and `threadIdx.x` is stored once for all blocks.
Values are never changed in place.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

WARP = 32
LANES = np.arange(WARP).reshape(1, 1, WARP)


@dataclass(frozen=True, eq=False)
class Type:
    name: str
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def unsigned(self) -> "Type":
        return TYPES[f"u{self.bits}"]

    @property
    def wide(self) -> "Type":
        return TYPES[f"{self.name[0]}{2 * self.bits}"]

    @property
    def element(self) -> "Type":
        """The type of each half of a packed pair; any other type is its own element."""
        return TYPES[self.name.removesuffix("x2")]


_DTYPES = {
    "pred": "bool",
    **{f"{kind}{bits}": f"uint{bits}" for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"bf16": "uint16", "f16x2": "uint32", "bf16x2": "uint32", "tf32": "uint32"},
}
TYPES = {name: Type(name, np.dtype(dtype)) for name, dtype in _DTYPES.items()}

PRED, U16, U32, U64, S32 = (TYPES[name] for name in ("pred", "u16", "u32", "u64", "s32"))
F16, BF16, F32, F64 = (TYPES[name] for name in ("f16", "bf16", "f32", "f64"))

BITS = ("b16", "b32", "b64")
SIGNED = ("s16", "s32", "s64")
INTEGERS = ("u16", "u32", "u64", *SIGNED)
BYTES = ("b8", "u8", "s8")
HALVES = ("f16", "f16x2", "bf16", "bf16x2")
FLOATS = (*HALVES, "f32", "f64")

# What one lane moves, by its width. complex128 is only a 16-byte box that NumPy copies quickly.
UNITS = {np.dtype(name).itemsize: np.dtype(name) for name in ("u1", "u2", "u4", "u8", "c16")}


def uniform(value: Any, dtype: Any) -> Array:
    return np.full((1, 1, 1), value, dtype)


def split(value: Array, dtype: Any) -> Array:
    """Each value as a row of narrower ones, lowest first, along a new last axis."""
    return value[..., None].view(dtype)


def stack(values: list[Array]) -> Array:
    """Values of one type, side by side along a new last axis."""
    shape = values[0].shape
    if any(value.shape != shape for value in values):
        shape = np.broadcast(*values).shape
    stacked = np.empty((*shape, len(values)), values[0].dtype)
    for index, value in enumerate(values):
        stacked[..., index] = value
    return stacked


def join(rows: Array, dtype: Any) -> Array:
    """The inverse of `split`."""
    return np.ascontiguousarray(rows).view(dtype)[..., 0]


def squeezed(value: Array) -> Array:
    """The same value, with length 1 on each axis along which it does not vary."""
    for axis in range(3):
        if value.shape[axis] > 1:
            first, last = (
                value[(slice(None),) * axis + (end,)] for end in (slice(1), slice(-1, None))
            )
            if first.tobytes() == last.tobytes() and not np.count_nonzero(value != first):
                value = first.copy()
    return value


def across_lanes(value: Array) -> Array:
    """The same value, with all 32 lanes spelt out."""
    return value if value.shape[2] == WARP else value.repeat(WARP, axis=2)


def ballot(votes: Array) -> Array:
    """Pack the last axis, of 32, into one number."""
    packed = np.packbits(votes, axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view(np.uint32)


def from_lanes(value: Array, source: Array) -> Array:
    """For each lane, the value that the lane `source` of its warp has."""
    if value.shape[2] == 1:
        return value
    if source.size == WARP == source.shape[2]:
        return value.take(source.reshape(-1), axis=2)
    return np.take_along_axis(value, source, axis=2)


def blend(condition: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for the bits of a register, whichever types last wrote them."""
    return np.where(condition, chosen, other.view(chosen.dtype))
