"""Tensor maps: the descriptions of matrices that Hopper's TMA copies from and to."""

import ctypes
from collections.abc import Sequence
from functools import lru_cache

import torch
from cuda.bindings import driver as cuda

from helpers.cuda import driver
from helpers.emulation import Described
from helpers.errors import LimitError
from ptxemu import tensor_map
from ptxemu.arguments import extent
from ptxemu.datatypes import TYPES

NBYTES = 128
LONGEST_SIDE = 256  # of a box
MOST_DIMENSIONS = 5
_SWIZZLES = {0: "NONE", 32: "32B", 64: "64B", 128: "128B"}
# The driver's name and PTX's. A copy cares only for the size, but a reduction for the type.
_TYPES: dict[object, tuple[str, str]] = {
    torch.float16: ("FLOAT16", "f16"),
    torch.bfloat16: ("BFLOAT16", "bf16"),
    torch.float32: ("FLOAT32", "f32"),
    torch.float64: ("FLOAT64", "f64"),
    torch.int32: ("INT32", "s32"),
    torch.int64: ("INT64", "s64"),
    **{size: (f"UINT{8 * size}", f"u{8 * size}") for size in (1, 2, 4, 8)},
}


class TensorMap:
    """The argument for a kernel's `const __grid_constant__ CUtensorMap`.

    `box` is the shape of one copy, in the tensor's own order of dimensions; PTX takes coordinates
    in the opposite order. `swizzle` is 0, 32, 64 or 128 bytes, and no row of the box may be longer.
    """

    def __init__(self, tensor: torch.Tensor, box: tuple[int, ...], swizzle: int = 128) -> None:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"A tensor map describes a tensor, not a {type(tensor).__name__}.")
        self.tensor = tensor
        self.device = tensor.device
        self._layout = (tensor.shape, tensor.stride(), tensor.element_size(), tuple(box), swizzle)
        _check(*self._layout)
        _check_start(tensor.data_ptr())

    def __bytes__(self) -> bytes:
        return _encode(self.device.index, self.tensor.data_ptr(), self._type[0], *self._layout)

    @property
    def _type(self) -> tuple[str, str]:
        return _TYPES.get(self.tensor.dtype) or _TYPES[self.tensor.element_size()]

    def emulated(self) -> Described:
        shape, strides, itemsize, box, swizzle = self._layout
        steps = [itemsize * step for step in _outer_strides(shape, strides)]
        return Described(self.tensor, tensor_map.encode(shape, steps, box, self._type[1], swizzle))


Sizes = tuple[int, ...]


def described(
    name: str,
    tensor: torch.Tensor,
    shape: Sequence[int],
    byte_strides: Sequence[int],
    box: Sequence[int],
    type: str,
    swizzle: int,
    *,
    offset: int = 0,
    steps: Sequence[int] = (),
    nan: bool = False,
) -> Described:
    """For the emulator, a map that a compiler has laid over `tensor`, from `offset` bytes in. It
    is refused where the driver would refuse it."""
    itemsize = TYPES[type].size
    strides = (*(stride // itemsize for stride in byte_strides), 1)
    try:
        _check(tuple(shape), strides, itemsize, tuple(box), swizzle)
        _check_start(tensor.data_ptr() + offset)
    except LimitError as error:
        raise LimitError(f"On Hopper, this kernel copies `{name}` by TMA. {error}") from None
    if offset:
        skipped = offset // tensor.element_size()
        rest = extent(tensor.shape, tensor.stride()) - skipped
        tensor = tensor.as_strided((rest,), (1,), int(tensor.storage_offset()) + skipped)
    return Described(tensor, tensor_map.encode(shape, byte_strides, box, type, swizzle, steps, nan))


def _check_start(address: int) -> None:
    if address % 16:
        raise LimitError("TMA needs a tensor that starts at a multiple of 16 bytes.")


@lru_cache(maxsize=256)
def _check(shape: Sizes, strides: Sizes, itemsize: int, box: Sizes, swizzle: int) -> None:
    if not 1 <= len(shape) <= MOST_DIMENSIONS or len(box) != len(shape) or 0 in shape:
        raise LimitError(
            f"TMA takes a tensor of 1 to {MOST_DIMENSIONS} dimensions, none of them empty, and a "
            f"box with as many. These are {tuple(shape)} and {box}."
        )
    if strides[-1] != 1 or any(step * itemsize % 16 for step in _outer_strides(shape, strides)):
        raise LimitError(
            "TMA needs contiguous rows that are a multiple of 16 bytes apart. This tensor has "
            f"strides {strides}, in elements of {itemsize} bytes."
        )
    if not all(isinstance(side, int) and 1 <= side <= LONGEST_SIDE for side in box):
        raise LimitError(f"Each side of a box is 1 to {LONGEST_SIDE}, and this box is {box}.")
    if swizzle not in _SWIZZLES:
        raise LimitError(f"swizzle is one of {list(_SWIZZLES)}, not {swizzle!r}.")
    if (row := box[-1] * itemsize) % 16 or 0 < swizzle < row:
        raise LimitError(
            f"A row of this box is {row} bytes. It must be a multiple of 16, and no longer than "
            f"the swizzle ({swizzle or 'none'})."
        )


def _outer_strides(shape: Sizes, strides: Sizes) -> list[int]:
    """torch gives a dimension of size 1 any stride at all."""
    return [step if size > 1 else 16 for size, step in zip(shape[:-1], strides, strict=False)]


@lru_cache(maxsize=256)
def _encode(
    index: int,
    address: int,
    type: str,
    shape: Sizes,
    strides: Sizes,
    itemsize: int,
    box: Sizes,
    swizzle: int,
) -> bytes:
    with driver.on_device(index):
        encoded = driver.ok(
            cuda.cuTensorMapEncodeTiled(
                getattr(cuda.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{type}"),
                len(shape),
                address,
                [cuda.cuuint64_t(size) for size in reversed(shape)],
                [
                    cuda.cuuint64_t(itemsize * s)
                    for s in _outer_strides(shape, strides)[::-1] or [0]
                ],
                [cuda.cuuint32_t(side) for side in reversed(box)],
                [cuda.cuuint32_t(1) for _ in box],
                cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
                getattr(cuda.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{_SWIZZLES[swizzle]}"),
                cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )
    return ctypes.string_at(encoded.getPtr(), NBYTES)
