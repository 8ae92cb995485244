"""The checks of lesson 4's exercises. Every launch is traced, so none can harm the GPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from helpers import trace
from warplab.checking import Wrong, exercise, require, require_close
from warplab.lessons.softmax.accuracy import WIDTH, Softmax, compare, symptom, try_hard_rows
from warplab.lessons.softmax.generated import reads_of

LESSON = "04_tilelang_softmax"
Summary = tuple[float, float]

# What most often lies behind a hard row's failure, by a word of its description.
_CAUSES = {
    "random": "Is the padding right, and is every term of the total measured from one peak?",
    "−20": "What does the tile hold beyond the end of the row?",
    "1,000,000": "Is a score multiplied by LOG2_E before the peak is subtracted?",
    "10¹⁰": "Is a score multiplied by LOG2_E before the peak is subtracted?",
    "masked": "If a tile holds only −inf, what is subtracted from what?",
    "spike": "Can the argument of any exp2 be far above zero?",
}


def _run(kernel: Callable[..., Any], x: torch.Tensor, shape: tuple[int, ...]) -> tuple[Any, float]:
    """The kernel's result, and how many times over it read `x`."""
    before = x.clone()
    with trace() as t:
        result = kernel(x)
    require(isinstance(result, torch.Tensor), "The kernel should return its one output tensor.")
    require(
        result.shape == shape, f"The result's shape is {list(result.shape)}, not {list(shape)}."
    )
    require(torch.equal(x.nan_to_num(), before.nan_to_num()), "The kernel changed its input.")
    require(t.launches, "No kernel was launched. Keep the @tilelang.jit line.")
    return result, reads_of(t, x)


def _survives_hard_rows(kernel: Softmax) -> float:
    """Returns how many times over the kernel read its input."""
    reads = []

    def traced(x: torch.Tensor) -> torch.Tensor:
        result, times = _run(kernel, x, x.shape)
        reads.append(times)
        return result

    failures = {row: found for row, found in try_hard_rows(traced, "cpu").items() if found}
    if failures:
        row, found = next(iter(failures.items()))
        cause = next((cause for word, cause in _CAUSES.items() if word in row), "")
        more = f" Hard rows that fail: {len(failures)}." if len(failures) > 1 else ""
        raise Wrong(f"On a row of {WIDTH} {row}, {found}. {cause}".strip() + more)
    return reads[0]


@exercise(f"{LESSON}/row_min")
def row_min(kernel: Callable[..., Any]) -> str:
    x = torch.randn(7, 150)
    x[:, 70] -= 5 * (torch.arange(7) % 2)  # in some rows the minimum is sure to be mid-row
    result, _ = _run(kernel, x, (7,))
    if result.isinf().any():
        raise Wrong(
            f"A minimum came out as {result[result.isinf()][0]}. The starting value and the "
            "padding must both be something that never changes a minimum."
        )
    require_close(result, x.amin(1), "With random rows of 150", rtol=0, atol=0)
    result, _ = _run(kernel, x + 100, (7,))
    require(result.all(), "Rows of numbers near 100 got a minimum of 0. Where is that 0 from?")
    require_close(result, (x + 100).amin(1), "With numbers near 100", rtol=0, atol=0)
    return "Right on ragged rows, whatever their sign."


def _summary(scores: torch.Tensor) -> Summary:
    peak = float(scores.max())
    return peak, float((scores - peak).exp().sum()) if peak > -math.inf else 0.0


@exercise(f"{LESSON}/merge")
def merge(function: Callable[[Summary, Summary], Summary]) -> str:
    low, high = (torch.randn(5, dtype=torch.float64) + shift for shift in (0, 6))
    masked = torch.full((5,), -math.inf, dtype=torch.float64)
    cases = {
        "the right half has the higher peak": (low, high),
        "the left half has the higher peak": (high, low),
        "the peaks are 1,000 apart": (low + 1000, high),
        "both peaks are near 1,000": (low + 1000, high + 1000),
        "the left half is masked": (masked, low),
        "the right half is masked": (low, masked),
        "both halves are masked": (masked, masked),
    }
    for case, halves in cases.items():
        left, right = map(_summary, halves)
        try:
            got = function(left, right)
        except OverflowError:
            raise Wrong(f"When {case}, exp overflows. Keep its argument at or below 0.") from None
        require(isinstance(got, tuple | list) and len(got) == 2, "Return a pair: (peak, total).")
        want = _summary(torch.cat(halves))
        require(
            all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(got, want, strict=True)),
            f"When {case}, merge({_pair(left)}, {_pair(right)}) gives {_pair(got)}, and should "
            f"give {_pair(want)}.",
        )
    return "Right in either order, far from zero, and under a mask."


def _pair(summary: Summary) -> str:
    return f"({float(summary[0]):.6g}, {float(summary[1]):.4g})"


@exercise(f"{LESSON}/mend")
def mend(kernel: Callable[..., Any]) -> str:
    reads = _survives_hard_rows(partial(kernel, BLOCK_N=4, BLOCK_M=64))
    require(reads <= 2, f"It is right, but it reads A {reads:.3g} times. Two passes are enough.")
    return "Right on every hard row, in two passes."


@exercise(f"{LESSON}/one_read")
def one_read(kernel: Callable[..., Any]) -> str:
    reads = _survives_hard_rows(partial(kernel, BLOCK_M=512))
    require(reads <= 1, f"It is right, but it reads A {reads:.3g} times. Keep the row in the tile.")
    return "Right on every hard row, and each element is read once."


@exercise(f"{LESSON}/causal")
def causal(kernel: Callable[..., Any]) -> str:
    size = 100
    scores = 3 * torch.randn(size, size) - 200
    future = torch.ones(size, size, dtype=torch.bool).triu(1)
    result, reads = _run(partial(kernel, BLOCK_M=128), scores, scores.shape)
    masked = scores.masked_fill(future, -math.inf)
    for row, (got, given) in enumerate(zip(result, masked, strict=True)):
        require(
            got[0].isnan() or not got[row + 1 :].isnan().any(),
            f"In row {row}, the masked columns were never written. They should hold 0.",
        )
        if not compare(got, given):
            seen = f"Row {row} should share its weight among columns 0 to {row}"
            require(
                got.isnan().any() or not got[row + 1 :].any(),
                f"{seen}, and gives some to later ones.",
            )
            raise Wrong(f"{seen}, but {symptom(got, given)}.")
    require(reads < 0.6, f"It is right, but it reads {reads:.0%} of A. Read only what counts.")
    return f"Right, and it reads only {reads:.0%} of A."
