"""Finds the learner's kernel and runs it on the emulator, where it cannot harm a GPU."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from helpers.course.exercises import Wrong, require
from helpers.cuda.kernel import Kernel
from helpers.cuda.library import Library
from helpers.errors import KernelError
from helpers.hardware import WARP
from helpers.tracing import Trace, trace


def kernel_of(library: Any, name: str) -> Kernel:
    require(isinstance(library, Library), "Pass the name that follows `%%cuda` in the cell above.")
    require(name in dir(library), f"Keep the kernel's name, `{name}`.")
    return library[name]


def output_name(kernel: Any) -> str:
    """The learner's name for the first parameter, which is the output in most exercises."""
    return kernel.parameters[0].name


def describe_thread(thread: tuple[int, int, int], block: int | tuple[int, int]) -> str:
    """The lane and warp of a threadIdx, in a block of one or two dimensions."""
    warp, lane = divmod(thread[1] * int(np.ravel(block)[0]) + thread[0], WARP)
    return f"lane {lane} of warp {warp}"


@contextmanager
def traced(case: str, inputs: Mapping[str, torch.Tensor], block: Any = None) -> Iterator[Trace]:
    """A trace in which a fault, or a change to one of `inputs`, becomes a complaint.

    `case` describes the inputs, as in "With n = 1,000".
    """
    before = {name: tensor.clone() for name, tensor in inputs.items()}
    try:
        with trace() as t:
            yield t
    except KernelError as error:
        where = f" at {describe_thread(error.thread, block)}" if error.thread and block else ""
        raise Wrong(f"{case}, the kernel stopped ({error.kind}){where}. {error}") from error
    for name, tensor in inputs.items():
        require(
            tensor.isclose(before[name], rtol=0, atol=0, equal_nan=True).all(),
            f"{case}, the kernel changed `{name}`. That is an input, and its owner still needs it.",
        )


def launch(
    kernel: Any, grid: Any, block: Any, *arguments: Any, case: str, outputs: Collection[int] = (0,)
) -> Trace:
    """The trace of one launch of a CUDA kernel, which may write the arguments at `outputs`."""
    inputs = {
        parameter.name: value
        for place, (parameter, value) in enumerate(zip(kernel.parameters, arguments, strict=False))
        if isinstance(value, torch.Tensor) and place not in outputs
    }
    with traced(case, inputs, block) as t:
        kernel[grid, block](*arguments)
    return t


@contextmanager
def one_place_each(
    complaint: str = "`position` gives two elements one place", space: str = "shared"
) -> Iterator[None]:
    """A mapping into `space` that is no bijection shows up as a race, and no barrier cures it."""
    try:
        yield
    except (KernelError, Wrong) as raised:
        error = raised.__cause__ if isinstance(raised, Wrong) else raised
        if not isinstance(error, KernelError) or "write after write" not in error.message:
            raise
        found = error.message.partition(", with no")[0]
        if ("shared array" in found) != (space == "shared"):
            raise
        raise Wrong(f"{complaint}. {found}.") from None
