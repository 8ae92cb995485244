"""The tensor maps that TileLang's host code would make, for the emulator."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from helpers.cuda.tensor_maps import described
from helpers.dsl.tilelang_build import Lowered
from helpers.dsl.tilelang_signature import evaluate
from helpers.emulation import Described
from helpers.errors import KernelError
from ptxemu.tensor_map import SWIZZLES

TENSOR_MAP = "tensor map"  # in place of an argument's dtype
_TILED = "__tvm_tensormap_create_tiled"
# In the order of the driver's CUtensorMapDataType.
_TYPES = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32")


def _is_emulated(creation: Sequence[Any]) -> bool:
    function, type, *_, interleave, _, _, _ = creation
    return function == _TILED and type < len(_TYPES) and not interleave


def lacks_a_map(lowered: Lowered) -> bool:
    """Whether the emulator lacks the kind of one of its tensor maps."""
    arguments = (argument for launch in lowered.launches for argument in launch["arguments"])
    return any(kind == TENSOR_MAP and not _is_emulated(made) for _, kind, made in arguments)


def tensor_map(creation: Sequence[Any], values: Mapping[str, Any]) -> tuple[str, Described]:
    """The name of a tensor, and its map. `creation` is the host's call that would make it."""
    _, type, rank, base, *fields = creation
    if not _is_emulated(creation):
        raise KernelError(
            "unsupported", "The emulator has no im2col, interleaved, tf32 or packed tensor maps."
        )
    offset = 0
    if isinstance(base, list) and base[0] == "handle_add_byte_offset":
        base, offset = base[1], evaluate(base[2], values)
    tensor: torch.Tensor = evaluate(base, values)
    numbers = [evaluate(field, values) for field in fields]
    # TileLang counts dimensions from the innermost.
    shape, strides, box, steps = (numbers[n * rank : (n + 1) * rank][::-1] for n in range(4))
    _, swizzle, _, fill = numbers[-4:]
    layout = shape, strides[:-1], box, _TYPES[type], SWIZZLES[swizzle]
    return base, described(base, tensor, *layout, offset=offset, steps=steps, nan=bool(fill))
