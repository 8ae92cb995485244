"""A tensor map's 128 bytes. A GPU's layout is secret, so this one is the emulator's own."""

from collections.abc import Sequence

import numpy as np

# The fields go by their names in `tensormap.replace`. Dimensions count from the innermost.
LAYOUT = np.dtype(
    [
        ("global_address", "u8"),
        ("global_stride", "u8", 4),  # in bytes, of each dimension but the innermost
        ("global_dim", "u4", 5),
        ("box_dim", "u4", 5),
        ("element_stride", "u4", 5),
        ("rank", "u4"),  # less one
        ("elemtype", "u4"),
        ("interleave_layout", "u4"),
        ("swizzle_mode", "u4"),
        ("swizzle_atomicity", "u4"),
        ("fill_mode", "u4"),  # 1: NaN outside the tensor, in place of zero
        ("unused", "u4"),
    ]
)
ELEMENT_TYPES = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16")
SWIZZLES = (0, 32, 64, 128)


def encode(
    shape: Sequence[int],
    byte_strides: Sequence[int],
    box: Sequence[int],
    element_type: str,
    swizzle: int,
    steps: Sequence[int] = (),
    nan: bool = False,
) -> bytes:
    """All that follows the address. Dimensions come outermost first, as in NumPy. `steps` skip
    elements of the box, and `nan` is what a read outside the tensor gives, in place of zero."""
    fields, rank = np.zeros((), LAYOUT), len(shape)
    fields["global_stride"][: rank - 1] = byte_strides[::-1]
    fields["global_dim"][:rank], fields["box_dim"][:rank] = shape[::-1], box[::-1]
    fields["element_stride"], fields["rank"] = 1, rank - 1
    fields["element_stride"][: len(steps)], fields["fill_mode"] = steps[::-1], nan
    fields["elemtype"] = ELEMENT_TYPES.index(element_type)
    fields["swizzle_mode"] = SWIZZLES.index(swizzle)
    return fields.tobytes()[8:]
