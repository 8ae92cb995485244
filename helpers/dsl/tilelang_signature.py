"""A TileLang kernel's parameters as plain data, and the check of a call against them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from helpers.cuda.arguments import Parameter as CudaParameter
from helpers.cuda.arguments import copy_advice
from helpers.errors import ArgumentError, KernelError

# A number, the name of a parameter or of a dynamic size, or [operation, *operands].
Expression = int | float | str | list[Any]

OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a / b if isinstance(a, float) else int(a / b),
    "Mod": lambda a, b: a - b * int(a / b),
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Min": min,
    "Max": max,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "bitwise_and": operator.and_,
    "int": int,
    "float": float,
}
C_TYPES = {
    torch.bool: "bool",
    torch.int8: "signed char",
    torch.uint8: "unsigned char",
    torch.int16: "short",
    torch.uint16: "unsigned short",
    torch.int32: "int",
    torch.uint32: "unsigned int",
    torch.int64: "long long",
    torch.uint64: "unsigned long long",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float32: "float",
    torch.float64: "double",
}


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    if isinstance(expression, list) and expression[0] in OPERATIONS:
        return OPERATIONS[expression[0]](*(evaluate(part, values) for part in expression[1:]))
    if isinstance(expression, str) and expression in values:
        return values[expression]
    if isinstance(expression, int | float):
        return expression
    what = expression if isinstance(expression, str) else expression[0]
    raise KernelError(
        "unsupported",
        f"The emulator cannot work out `{what}` before the launch. Outside T.Kernel it follows "
        "only the parameters, their sizes, and arithmetic on those.",
    )


def scalar_bytes(name: str, dtype: torch.dtype, value: Any) -> bytes:
    converted = CudaParameter(name, C_TYPES[dtype], dtype.itemsize).convert(value)
    assert isinstance(converted, bytes)
    return converted


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: torch.dtype
    shape: Sequence[Expression] | None  # None for a scalar
    strides: Sequence[Expression] = ()  # empty if it must be contiguous


@dataclass(frozen=True)
class Signature:
    kernel: str
    parameters: Sequence[Parameter]
    outputs: Sequence[int]  # positions of the tensors that a call allocates and returns

    @property
    def inputs(self) -> list[Parameter]:
        return [p for position, p in enumerate(self.parameters) if position not in self.outputs]

    def bind(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """Check a call. The result holds each input and each dynamic size, by name."""
        inputs = self.inputs
        if len(arguments) != len(inputs):
            names = ", ".join(parameter.name for parameter in inputs)
            counts = f"takes {len(inputs)} arguments, and got {len(arguments)}"
            raise ArgumentError("launch", f"{self.kernel}({names}) {counts}.")
        values = {p.name: argument for p, argument in zip(inputs, arguments, strict=True)}
        for check in (_check_type, _check_sizes):  # the first also learns the dynamic sizes
            for parameter in inputs:
                try:
                    check(parameter, values)
                except TypeError as error:
                    raise refusal(self.kernel, parameter.name, error) from None
        return values

    def allocate(self, values: Mapping[str, Any], device: torch.device) -> dict[str, torch.Tensor]:
        """The outputs. Floats start as NaN, so that an element which nothing writes is seen."""
        return {
            parameter.name: torch.full(
                [evaluate(size, values) for size in parameter.shape or ()],
                torch.nan if parameter.dtype.is_floating_point else 0,
                dtype=parameter.dtype,
                device=device,
            )
            for parameter in (self.parameters[position] for position in self.outputs)
        }


def refusal(kernel: str, parameter: str, reason: TypeError) -> ArgumentError:
    return ArgumentError("launch", f"In {kernel}, `{parameter}` {reason}.")


def check_rank(value: Any, rank: int) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"takes a torch tensor, not a {type(value).__name__}")
    if value.dim() != rank:
        raise TypeError(f"takes a {rank}-dimensional tensor, not one of shape {list(value.shape)}")


def _check_type(parameter: Parameter, values: dict[str, Any]) -> None:
    value = values[parameter.name]
    if parameter.shape is None:
        scalar_bytes(parameter.name, parameter.dtype, value)
        return
    check_rank(value, len(parameter.shape))
    if value.dtype != parameter.dtype:
        raise TypeError(f"takes a tensor of {parameter.dtype}, not {value.dtype}")
    declared, actual = [*parameter.shape, *parameter.strides], [*value.shape, *value.stride()]
    for expression, number in zip(declared, actual, strict=False):
        if isinstance(expression, str):
            values.setdefault(expression, number)


def _check_sizes(parameter: Parameter, values: dict[str, Any]) -> None:
    if parameter.shape is None:
        return
    tensor = values[parameter.name]
    if list(tensor.shape) != (shape := [evaluate(size, values) for size in parameter.shape]):
        raise TypeError(f"takes a tensor of shape {shape}, not {list(tensor.shape)}")
    packed = list(torch.empty(shape, device="meta").stride())
    strides = [evaluate(stride, values) for stride in parameter.strides] or packed
    steps = zip(shape, strides, tensor.stride(), strict=True)
    if tensor.numel() and any(size > 1 and wanted != actual for size, wanted, actual in steps):
        mend = f". {copy_advice('contiguous')}" if strides == packed else ""
        raise TypeError(f"takes a tensor with strides {strides}, not {list(tensor.stride())}{mend}")
