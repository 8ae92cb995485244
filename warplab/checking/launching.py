"""Finds the learner's kernel and runs it on the emulator, where it cannot harm a GPU."""

from collections.abc import Iterator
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


def unwritten(*shape: int) -> torch.Tensor:
    """An output that shows what a kernel left alone."""
    return torch.full(shape, torch.nan)


def output_name(kernel: Any) -> str:
    """The learner's name for the first parameter, which is the output in every exercise."""
    return kernel.parameters[0].name


def describe_thread(thread: tuple[int, int, int], block: int | tuple[int, int]) -> str:
    """The lane and warp of a threadIdx, in a block of one or two dimensions."""
    warp, lane = divmod(thread[1] * int(np.ravel(block)[0]) + thread[0], WARP)
    return f"lane {lane} of warp {warp}"


def launch(kernel: Any, grid: Any, block: Any, *arguments: Any, case: str) -> Trace:
    """The trace of one launch. A fault becomes a complaint that says which inputs caused it."""
    try:
        with trace() as t:
            kernel[grid, block](*arguments)
    except KernelError as error:
        where = f" at {describe_thread(error.thread, block)}" if error.thread else ""
        raise Wrong(f"{case}, the kernel stopped ({error.kind}){where}. {error}") from None
    return t


@contextmanager
def one_place_each() -> Iterator[None]:
    """A layout that is not a bijection shows up as a race, and a barrier is not its cure."""
    try:
        yield
    except KernelError as error:
        if error.kind != "race" or "write after write" not in error.message:
            raise
        found = error.message.partition(", with no barrier")[0]
        raise Wrong(f"`position` gives two elements one place. {found}.") from None
