"""Checks Python values against a kernel's declared parameters, and converts them."""

import ctypes
import numbers
import re
import struct
from typing import Any

import numpy as np
import torch

from helpers.cuda.tensor_maps import TensorMap

Value = torch.Tensor | TensorMap | bytes

_REAL = (float, int, numbers.Real)
_WHOLE = (int, np.integer, np.bool_)
_INTEGERS = {
    1: (torch.int8, torch.uint8),
    2: (torch.int16, torch.uint16),
    4: (torch.int32, torch.uint32),
    8: (torch.int64, torch.uint64),
}
# C type -> (its format for `struct`, the dtype that holds it)
_SCALARS: dict[str, tuple[str, torch.dtype]] = {
    "bool": ("?", torch.bool),
    "char": ("b", torch.int8),
    "signed char": ("b", torch.int8),
    "unsigned char": ("B", torch.uint8),
    "short": ("h", torch.int16),
    "unsigned short": ("H", torch.uint16),
    "int": ("i", torch.int32),
    "unsigned int": ("I", torch.uint32),
    "long": ("q", torch.int64),
    "unsigned long": ("Q", torch.uint64),
    "long long": ("q", torch.int64),
    "unsigned long long": ("Q", torch.uint64),
    "__half": ("e", torch.float16),
    "__nv_bfloat16": ("", torch.bfloat16),
    "float": ("f", torch.float32),
    "double": ("d", torch.float64),
}
_VECTOR = re.compile(
    r"(u?)(char|short|int|long|longlong|float|double|__half|__nv_bfloat16)([1-4])(?:_\d+a)?"
)


def _element(ctype: str) -> tuple[str, int]:
    """`uint4` gives ("unsigned int", 4), and `float` gives ("float", 1)."""
    if vector := _VECTOR.fullmatch("uint3" if ctype == "dim3" else ctype):
        unsigned, scalar, count = vector.groups()
        return ("unsigned " if unsigned else "") + scalar.replace("gl", "g l"), int(count)
    return ctype, 1


def _kind_of(value: Any) -> str:
    return "a tensor" if isinstance(value, torch.Tensor) else f"a {type(value).__name__}"


def copy_advice(method: str) -> str:
    """The mend for a tensor that lies badly in memory. A result would be lost with its copy."""
    return (
        f"For an input, pass tensor.{method}(). For an output, keep that copy in a variable, "
        "pass it, and call tensor.copy_(copy) after the launch"
    )


class Parameter:
    """One parameter. `convert` raises TypeError with the end of a sentence about it."""

    def __init__(self, name: str, ctype: str, size: int) -> None:
        self.name = name
        self.ctype = re.sub(r"\s*\b(const|volatile|restrict|__restrict__)\b", "", ctype).strip()
        self.size = size
        self.is_pointer = self.ctype.endswith("*") or "(*)" in self.ctype
        self._scalar, self.count = _element(re.sub(r"\*$| \(\*\).*", "", self.ctype))
        self.dtype: torch.dtype | None
        self._format, self.dtype = _SCALARS.get(self._scalar, ("", None))
        self._accepted: tuple[torch.dtype, ...] = ()  # empty: any
        self.alignment = 1
        if dtype := self.dtype:
            either_sign = _INTEGERS[dtype.itemsize]
            self._accepted = either_sign if dtype in either_sign else (dtype,)
            self.alignment = min(16, dtype.itemsize * (1 if self.count == 3 else self.count))

    @property
    def itemsize(self) -> int:
        """Of the numbers that it points to; 1 for anything else."""
        return self.dtype.itemsize if self.dtype else 1

    def __str__(self) -> str:
        return f"{self.ctype} {self.name}"

    def convert(self, value: Any) -> Value:
        """The tensor for a pointer, a tensor map as it is, else the parameter's bytes."""
        if self.ctype == "CUtensorMap":
            if not isinstance(value, TensorMap):
                raise TypeError(f"takes TensorMap(tensor, box), not {_kind_of(value)}")
            return value
        if self.is_pointer:
            return self._pointer(value)
        if self.dtype is None:
            return self._opaque(value)
        if self.count == 1:
            return self._number(value)
        if not isinstance(value, tuple | list) or len(value) != self.count:
            raise TypeError(f"takes a tuple of {self.count} numbers, not {value!r}")
        return b"".join(map(self._number, value))

    def _pointer(self, value: Any) -> torch.Tensor | bytes:
        if not isinstance(value, torch.Tensor):
            if value is None:
                return bytes(8)
            raise TypeError(f"takes a torch tensor, not {_kind_of(value)}")
        if self._accepted and value.dtype not in self._accepted:
            raise TypeError(f"takes a tensor of {self.dtype}, not {value.dtype}")
        if not value.is_contiguous():
            raise TypeError(
                "takes a contiguous tensor, since a kernel sees only an address; "
                f"this one has strides {value.stride()}. {copy_advice('contiguous')}"
            )
        return value

    def _number(self, value: Any) -> bytes:
        assert self.dtype is not None
        if self.dtype.is_floating_point:
            if not isinstance(value, _REAL):
                raise TypeError(f"takes a number, not {_kind_of(value)}")
        elif not isinstance(value, _WHOLE):
            raise TypeError(f"takes a whole number, not {_kind_of(value)}")
        if self.dtype is torch.bfloat16:
            return struct.pack("<h", torch.tensor(value).bfloat16().view(torch.int16).item())
        try:
            return struct.pack("<" + self._format, value)
        except (struct.error, OverflowError):
            raise TypeError(f"cannot hold {value}") from None

    def _opaque(self, value: Any) -> bytes:
        """An enum, as a whole number, or a struct, as its bytes."""
        if isinstance(value, int) and -(256**self.size) // 2 <= value < 256**self.size:
            return value.to_bytes(self.size, "little", signed=value < 0)
        if isinstance(value, bytes | ctypes.Structure | np.void | np.ndarray):
            raw = bytes(value) if isinstance(value, bytes | ctypes.Structure) else value.tobytes()
            if len(raw) == self.size:
                return raw
        raise TypeError(f"takes {self.size} bytes: bytes, a ctypes.Structure or a NumPy record")
