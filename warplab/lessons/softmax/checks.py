"""The checks of lesson 4's exercises. Every launch is traced, so none can harm the GPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from helpers.tracing import Trace
from warplab.checking import EXACTLY, Wrong, exercise, quarters, require, require_close, traced
from warplab.lessons.softmax.accuracy import LOWEST, WIDTH, Softmax, compare, symptom, try_hard_rows
from warplab.lessons.softmax.generated import reads_of

LESSON = "04_tilelang_softmax"
Summary = tuple[float, float]

_FAR_BELOW = (
    "Is the peak's start, or the padding, a number that is not below these? Or is a score "
    "multiplied by LOG2_E before the peak is subtracted?"
)
# What most often lies behind a hard row's failure, by a word of its description.
_CAUSES = {
    "random": "Is the padding right, and is every term of the total measured from one peak?",
    "−20": "What does the tile hold beyond the end of the row?",
    "−1,000": _FAR_BELOW,
    "lowest": _FAR_BELOW,
    "1,000,000": "Is a score multiplied by LOG2_E before the peak is subtracted?",
    "10¹⁰": "Is a score multiplied by LOG2_E before the peak is subtracted?",
    "masked": "If a tile holds only −inf, what is subtracted from what?",
    "spike": "Can the argument of any exp2 be far above zero?",
}


def _result(
    kernel: Callable[..., Any], x: torch.Tensor, shape: tuple[int, ...], case: str
) -> tuple[torch.Tensor, Trace]:
    with traced(case, {"A": x}) as t:
        result = kernel(x)
    require(isinstance(result, torch.Tensor), "The kernel should return its one output tensor.")
    require(
        result.shape == shape, f"The result's shape is {list(result.shape)}, not {list(shape)}."
    )
    require(t.launches, "No kernel was launched. Keep the @tilelang.jit line.")
    return result, t


def _survives_hard_rows(kernel: Softmax) -> float:
    """Returns how many times over the kernel read its input."""
    reads = []

    def counting(x: torch.Tensor) -> torch.Tensor:
        result, t = _result(kernel, x, x.shape, "On the hard rows")
        reads.append(reads_of(t, x))
        return result

    failures = {row: found for row, found in try_hard_rows(counting, "cpu").items() if found}
    if failures:
        row, found = next(iter(failures.items()))
        cause = next((cause for word, cause in _CAUSES.items() if word in row), "")
        more = f" Hard rows that fail: {len(failures)}." if len(failures) > 1 else ""
        raise Wrong(f"On a row of {WIDTH} {row}, {found}. {cause}".strip() + more)
    return reads[0]


@exercise(f"{LESSON}/row_min")
def row_min(kernel: Callable[..., Any]) -> str:
    x = torch.randn(7, 150)
    x[range(7), [0, 63, 64, 70, 127, 128, 149]] -= 10  # at the ends of tiles, and of the row
    cases = {
        "random rows of 150": x,
        "numbers near 100": x + 100,
        "numbers near −100": x - 100,
        "numbers near 10³⁸": (x + 100) * 1e36,
        "rows of only +inf": torch.full_like(x, math.inf),
        "rows of 5": torch.randn(8, 5) + 100,
    }
    for name, rows in cases.items():
        case, expected = f"With {name}", rows.amin(1)
        result, _ = _result(kernel, rows, expected.shape, case)
        for value in result[(result < expected) | result.isinf() & expected.isfinite()][:1]:
            require(
                (rows == value).any(),
                f"{case}, a minimum came out as {value:.6g}, which is not in its row. Where is "
                f"that {value:.6g} from? The starting value and the padding must both be "
                "something that never changes a minimum.",
            )
        require_close(result, expected, case, **EXACTLY)
    return "Right on ragged rows, whatever their sign."


def _summary(scores: torch.Tensor) -> Summary:
    peak = float(scores.max())
    return peak, float((scores - peak).exp().sum()) if peak > -math.inf else 0.0


@exercise(f"{LESSON}/merge")
def merge(function: Callable[[Summary, Summary], Summary]) -> str:
    low, high = (quarters(5, most=2).double() + shift for shift in (0, 6))
    masked = torch.full((5,), -math.inf, dtype=torch.float64)
    cases = {
        "the right half has the higher peak": (low, high),
        "the left half has the higher peak": (high, low),
        "the peaks are 1,000 apart": (low + 1000, high),
        "the right peak is 1,000 higher": (low, high + 1000),
        "both peaks are near 1,000": (low + 1000, high + 1000),
        "both peaks are near −1,000": (low - 1000, high - 1000),
        "the peaks are 10 apart": (low - low.max(), high - high.max() + 10),
        "the peaks are equal": (low, torch.stack([low.max(), low.min()])),
        "the halves are the same": (high, high),
        "both peaks are far below 0": (low - 2.0**120, low[:3] - 2.0**120),
        "the higher peak is 0": (low - high.max(), high - high.max()),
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
            all(math.isclose(a, b, rel_tol=1e-5) for a, b in zip(got, want, strict=True)),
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
    future = torch.ones(size, size, dtype=torch.bool).triu(1)
    cases = {
        "scores near −200": 3 * torch.randn(size, size) - 200,
        "scores near 200": 3 * torch.randn(size, size) + 200,
        "scores that all equal the lowest float": torch.full((size, size), LOWEST),
        "a spike of 200 in each row": torch.randn(size, size) + 200 * torch.eye(size),
    }
    for name, scores in cases.items():
        case = f"With {name}"
        result, t = _result(partial(kernel, BLOCK_M=128), scores, scores.shape, case)
        masked = scores.masked_fill(future, -math.inf)
        if not compare(result, masked):
            _blame_a_row(result, masked, case)
    loaded = t.touched(t.launches[0].arrays[0], kind="load").count.reshape(size, size)
    for row, column in (future & torch.from_numpy(loaded > 0)).nonzero()[:1].tolist():
        raise Wrong(f"It is right, but it loads `A[{row}, {column}]`, which is masked.")
    reads = reads_of(t, scores)
    require(reads < 0.6, f"It is right, but it reads {reads:.0%} of A. Load each score only once.")
    return f"Right, and it reads only {reads:.0%} of A."


def _blame_a_row(result: torch.Tensor, masked: torch.Tensor, case: str) -> None:
    for row, (got, given) in enumerate(zip(result, masked, strict=True)):
        require(
            got[0].isnan() or not got[row + 1 :].isnan().any(),
            f"In row {row}, the masked columns were never written. They should hold 0.",
        )
        if not compare(got, given):
            seen = f"{case}, row {row} should share its weight among columns 0 to {row}"
            require(
                got.isnan().any() or not got[row + 1 :].any(),
                f"{seen}, and gives some to later ones. Only −inf is below every score.",
            )
            raise Wrong(f"{seen}, but {symptom(got, given)}.")
