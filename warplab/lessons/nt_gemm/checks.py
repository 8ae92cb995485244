"""The checks of lesson 5's exercises. Every launch is traced, so none can harm the GPU."""

import ast
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from ninetoothed import Tensor

from helpers import dsl, load
from helpers.dsl.ninetoothed_adapter import generated_triton
from helpers.tracing import Trace
from warplab.checking import (
    EXACTLY,
    Wrong,
    exercise,
    quarters,
    require,
    require_close,
    traced,
    unwritten,
)
from warplab.lessons.nt_gemm import counts
from warplab.lessons.nt_gemm.arrangements import Shape, levels_of

LESSON = "05_ninetoothed_gemm"
SHARED_BUDGET = 48 * 1024
SECTOR_BUDGET = 0.4  # of the default tiles' sectors


def _gemm() -> Any:
    return load("nt_gemm/ninetoothed_gemm.py")


def _halves(*shape: int) -> torch.Tensor:
    """Their products and sums are exact in float16, so an answer may round wherever it likes."""
    return quarters(*shape, most=1).half()


def _output(
    kernel: Any, inputs: Mapping[str, torch.Tensor], like: torch.Tensor, case: str
) -> tuple[torch.Tensor, Trace]:
    """Trace the kernel, once its arrangement is known to give every program one of each."""
    output = unwritten(*like.shape, dtype=like.dtype)
    shapes = {name: tuple(tensor.shape) for name, tensor in {**inputs, "output": output}.items()}
    _require_same_programs(kernel, shapes)
    with traced(case, inputs) as t:
        kernel(*inputs.values(), output)
    return output, t


def _require_same_programs(kernel: Any, shapes: Mapping[str, Shape]) -> None:
    functions = dsl.python_function(kernel)
    require(isinstance(functions, list), "Pass the kernel that `ninetoothed.make` returned.")
    try:
        arranged = functions[0](*(Tensor(shape=shape) for shape in shapes.values()))
    except TypeError:  # it has parameters of its own, so only the results can be judged
        return
    outermost = {name: levels_of(x)[0] for name, x in zip(shapes, arranged, strict=True)}
    given = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
    found = ", ".join(f"{name} {shape}" for name, shape in outermost.items())
    require(
        len(set(outermost.values())) == 1,
        f"The outermost levels must all have one shape. With {given}, they are: {found}.",
    )


def _require_zero_padding(kernel: Any) -> None:
    """Triton fills a masked load with 0 today, so only the generated code can show this bug."""
    tree = ast.parse(generated_triton(kernel))
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.For)]
    options = [node for loop in loops for node in ast.walk(loop) if isinstance(node, ast.keyword)]
    require(
        "other=None" not in map(ast.unparse, options),
        "The result is right today, by luck: past the end of K, a tile holds undefined values, "
        "and they are multiplied in. Give both matrices `other=0`.",
    )


@exercise(f"{LESSON}/levels")
def levels(formula: Callable[[int, int], Any]) -> str:
    for m, n in [(48, 128), (160, 32), (50, 100), (1, 1), (17, 33), (15, 31)]:
        x = Tensor(shape=(m, n)).tile((16, 32)).tile((-1, 1)).expand((5, -1))
        x.dtype = x.dtype.squeeze(1)
        answer, actual = formula(m, n), levels_of(x)
        require(
            isinstance(answer, list | tuple) and all(isinstance(s, list | tuple) for s in answer),
            f"Return a list of tuples, such as [(2, 3), (4,)], not {answer!r}. "
            "A tuple of one number needs its comma.",
        )
        require(
            len(answer) == len(actual), "Each `tile` adds a level, and nothing here takes one away."
        )
        for name, mine, real in zip(
            ("outermost", "middle", "innermost"), answer, actual, strict=True
        ):
            require(
                tuple(mine) == real,
                f"With m, n = {m}, {n}, NineToothed's {name} level is {real}, and you say {mine}.",
            )
    return "Your levels are NineToothed's own, on ragged shapes too."


@exercise(f"{LESSON}/row_max")
def row_max(kernel: Any) -> str:
    cases = [
        ("numbers", torch.randn(32, 128)),
        ("negative numbers", torch.randn(32, 128) - 10),
        ("negative numbers", torch.randn(19, 100) - 10),
        ("negative numbers", torch.randn(1, 1) - 10),
        ("numbers, the largest of them last", torch.randn(19, 300).sort().values),
        ("numbers, the largest of them first", torch.randn(19, 300).sort(descending=True).values),
        ("numbers near −10³⁸", (torch.randn(19, 100) - 100) * 1e36),
        ("of −inf", torch.full((19, 100), -math.inf)),
    ]
    for kind, x in cases:
        case, expected = f"With {len(x)} × {x.shape[1]} {kind}", x.amax(1, keepdim=True)
        output, _ = _output(kernel, {"x": x}, expected, case)
        for value in output[(output > expected) & ~torch.isin(output, x)][:1]:
            raise Wrong(
                f"{case}, a row's maximum comes out as {value:.6g}, which is not in the row. "
                "Where is it from?"
            )
        require_close(output, expected, case, **EXACTLY)
    return "The maximum is right for rows of negative numbers too, and at the ragged edges."


@exercise(f"{LESSON}/linear_relu")
def linear_relu(kernel: Any) -> str:
    for m, n, k in [(128, 192, 64), (70, 90, 100)]:
        lhs, rhs, bias = _halves(m, k), _halves(k, n), quarters(n, most=8).half()
        expected = torch.relu(lhs.float() @ rhs.float() + bias).half()
        case = f"With M, N, K = {m}, {n}, {k}"
        output, t = _output(kernel, {"lhs": lhs, "rhs": rhs, "bias": bias}, expected, case)
        require_close(output, expected, case, **EXACTLY)
        stored = sum(site.lanes * site.width for site in t.where(space="global", kind="store"))
        require(stored == output.nbytes, "The result is right. Now store each element only once.")
    _require_zero_padding(kernel)
    return "The product, the bias and the ReLU take one launch, and output is stored once."


@exercise(f"{LESSON}/batched")
def batched(kernel: Any) -> str:
    for batch, m, n, k in [(2, 128, 192, 128), (3, 70, 40, 100)]:
        lhs, rhs = _halves(batch, m, k), _halves(batch, k, n)
        expected = (lhs.float() @ rhs.float()).half()
        case = f"With B, M, N, K = {batch}, {m}, {n}, {k}"
        output, _ = _output(kernel, {"lhs": lhs, "rhs": rhs}, expected, case)
        require_close(output, expected, case, **EXACTLY)
    _require_zero_padding(kernel)
    return "A new arrangement made a batched GEMM of the same application."


@exercise(f"{LESSON}/tile_budget")
def tile_budget(settings: Mapping[str, int]) -> str:
    names = {"block_m", "block_n", "block_k", "warps", "stages"}
    require(
        isinstance(settings, Mapping) and set(settings) == names, f"Give a dict of {sorted(names)}."
    )
    sides = [settings[f"block_{axis}"] for axis in "mnk"]
    require(max(sides) <= 256, "Keep each side of a tile to 256 or less.")
    require(settings["warps"] in (4, 8, 16), "Use 4, 8 or 16 warps.")
    require(
        3 <= settings["stages"] <= 8, "Use 3 to 8 stages, so that copies overlap the multiplies."
    )
    square = (256, 256, 256)  # so that tall tiles and wide ones are judged alike
    mine = counts.costs(_gemm().make_kernel(**settings), square)
    share = mine.sectors / counts.costs(_gemm().make_kernel(), square).sectors
    require(share <= SECTOR_BUDGET, f"These tiles load {share:.1%} of the default's sectors.")
    staged = (settings["stages"] - 1) * (sides[0] + sides[1]) * sides[2] * 2
    why = " The stages would fit, but this tile's write-back needs more."
    require(
        mine.shared_bytes <= SHARED_BUDGET,
        f"A block takes {mine.shared_bytes / 1024:g} KiB of shared memory, and may have 48."
        + (why if staged <= SHARED_BUDGET else ""),
    )
    require(
        not mine.spilled_bytes,
        f"Each thread spills {mine.spilled_bytes:,} bytes: its share of the accumulator alone is "
        f"{sides[0] * sides[1] // (32 * settings['warps'])} registers.",
    )
    return (
        f"{share:.1%} of the sectors, in {mine.shared_bytes / 1024:g} KiB of shared memory and "
        f"{mine.registers} registers a thread."
    )
