"""What TileLang made of a kernel: its CUDA line by line, and the cost of one block."""

import re
import textwrap
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch

from helpers import hardware, trace
from helpers.comparison import Diff
from helpers.course.listings import Listing
from helpers.dsl.tilelang_kernel import TileKernel
from helpers.tables import Table
from warplab.lessons.softmax.accuracy import check, compare
from warplab.lessons.softmax.estimates import SOLUTION
from warplab.lessons.softmax.timings import WIDTH, check_tile
from warplab.unedited import is_edited


def cuda_of(kernel: TileKernel, *words: str) -> Listing:
    """The CUDA of the Python lines that hold one of `words`, less the casts on thread indices."""
    pieces = [
        f"// {python}\n{_whole_statements(cuda)}"
        for python, cuda in kernel.program().cuda_by_line()
        if any(word in python for word in words)
    ]
    if not pieces:
        raise KeyError(f"No line of {kernel.signature.kernel} that has CUDA holds any of {words}.")
    return Listing(re.sub(r"\(\(int\)(\w+Idx\.\w)\)", r"\1", "\n\n".join(pieces)), "c++")


def _whole_statements(cuda: str) -> str:
    """Without the braces that close the loops around it."""
    lines = cuda.rstrip().split("\n")
    surplus = max(cuda.count("}") - cuda.count("{"), 0)
    return textwrap.dedent("\n".join(lines[: len(lines) - surplus]))


def reads_of(traced: Any, tensor: torch.Tensor) -> float:
    """How many times over a trace's launches loaded the bytes of their one input."""
    loads = [
        *traced.where(space="global", kind="load"),
        *traced.where(space="global", kind="async"),
    ]
    return sum(site.lanes * site.width for site in loads) / tensor.nbytes


class BlockCost(NamedTuple):
    elements: float  # of the tile, in each thread
    registers: int
    resident_warps: int
    reads: float
    barriers: float  # for each row
    instructions: float  # for each element, counted once for each thread
    result: Diff


def block_cost(solution: ModuleType, BLOCK_N: int, BLOCK_M: int, threads: int) -> BlockCost:
    """Trace one block of the module's tl_softmax along rows of WIDTH, and check it."""
    check_tile(BLOCK_N, BLOCK_M, threads)
    x = torch.randn(BLOCK_N, WIDTH, generator=torch.Generator().manual_seed(0))
    with trace() as t:
        compiled = solution.tl_softmax.compile(x, BLOCK_N=BLOCK_N, BLOCK_M=BLOCK_M, threads=threads)
        y = compiled(x)
    result = compare(y, x)
    if result and is_edited(SOLUTION):
        softmax = partial(solution.tl_softmax, BLOCK_N=BLOCK_N, BLOCK_M=BLOCK_M, threads=threads)
        result = check(softmax, 2 * BLOCK_M + 44)  # so that a mask can cover a whole tile
    return BlockCost(
        elements=max(BLOCK_N * BLOCK_M / threads, 1),
        registers=compiled.registers,
        resident_warps=hardware.occupancy(80, threads, compiled.registers).warps,
        reads=reads_of(t, x),
        barriers=t.count("bar") / (threads // hardware.WARP) / BLOCK_N,
        instructions=t.instructions * hardware.WARP / x.numel(),
        result=result,
    )


def plans(tuned: Any) -> Table:
    """What kernels/softmax/tuned.py does with rows of some widths."""

    def describe(plan: Any) -> str:
        if plan.parts == 1:
            return "one block" if plan.rows == 1 else f"{plan.lanes} of a block's threads"
        return f"{'a cluster of ' if plan.cluster else ''}{plan.parts} blocks"

    rows = []
    for width in (32, 256, 4096, 32768, 50257, 131072, 524288):
        row: list[Any] = [width]
        for clusters in (True, False):
            plan = tuned.choose(width, clusters)
            reads = 1 if plan.parts == 1 or plan.cluster else 2
            row += [describe(plan), plan.width // plan.lanes, reads]
        rows.append(row)
    columns = ["floats in a thread", "reads"]
    return Table(["width", "on Hopper, a row is in", *columns, "elsewhere, in", *columns], rows)
