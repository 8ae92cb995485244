"""Rows that break a careless softmax, and the standard that a right one is held to."""

import math
from collections.abc import Callable

import torch

from helpers import device
from helpers.comparison import Diff, diff
from helpers.tables import Table

RTOL = 1e-5
WIDTH = 300  # four tiles of 64 and a ragged fifth
LOWEST = torch.finfo(torch.float32).min  # which many models mask with, in place of −inf

Softmax = Callable[[torch.Tensor], torch.Tensor]


def hard_rows(width: int = WIDTH) -> dict[str, torch.Tensor]:
    """Fresh rows, by a description that follows "a row of"."""
    place = torch.arange(width)

    def noise() -> torch.Tensor:
        return torch.randn(width)

    scores = noise()  # with their peak in the first tile, a total that is never rescaled would pass
    return {
        "random scores": scores.roll(width * 2 // 3 - int(scores.argmax())),
        "scores near −20": noise() - 20,
        "scores near −1,000": noise() - 1000,
        "scores near 1,000,000": noise() + 1e6,
        "scores that all equal 10¹⁰": torch.full((width,), 1e10),
        "scores that all equal the lowest float": torch.full((width,), LOWEST),
        "scores whose end is masked": noise().masked_fill(place > width // 8, -math.inf),
        "scores whose start is masked": noise().masked_fill(place < width * 7 // 8, -math.inf),
        "scores masked with −10⁹": noise().masked_fill(place > width // 8, -1e9),
        "scores with a spike of 100 at the start": noise() + 100 * (place == 0),
        "scores with a spike of 100 at the end": noise() + 100 * (place == width - 1),
        "scores that rise from 0 to 60": torch.linspace(0, 60, width),
        "only −inf": torch.full((width,), -math.inf),
    }


def compare(result: torch.Tensor, scores: torch.Tensor) -> Diff:
    """Against torch in float64: each element to RTOL of its own size, and NaN just where due."""
    return diff(result, scores.double().softmax(-1), rtol=RTOL, atol=0, equal_nan=True)


def relative_error(result: torch.Tensor, scores: torch.Tensor) -> float:
    expected = scores.double().softmax(-1)
    sizes = expected.clamp(min=torch.finfo(torch.float32).tiny)
    return float(((result - expected).abs() / sizes).max())


def symptom(result: torch.Tensor, scores: torch.Tensor) -> str:
    """What is wrong with one row, in a few words."""
    if scores.softmax(-1).isnan().any():
        return "it gives numbers where torch gives NaN"
    if result.isnan().any():
        return "it gives NaN"
    if result.isinf().any():
        return "it gives inf"
    if not result.any():
        return "it gives only zeros"
    if abs((total := float(result.sum())) - 1) > 100 * RTOL:
        return f"it sums to {total:.3g}"
    return f"it is off by {relative_error(result, scores):.1e} of the right value"


def try_hard_rows(
    softmax: Softmax, place: torch.device | str = device, width: int = WIDTH
) -> dict[str, str | None]:
    """The symptom of each hard row, or None. One matrix holds them all, so it compiles once."""
    rows = hard_rows(width)
    # The last row should give NaN, like an unwritten one. At an edge, it would hide a skip.
    matrix = torch.stack(list(rows.values())).roll(2, 0)
    results = softmax(matrix.to(place)).cpu().roll(-2, 0)
    return {
        name: None if compare(result, row) else symptom(result, row)
        for (name, row), result in zip(rows.items(), results, strict=True)
    }


def check(softmax: Softmax, width: int = WIDTH) -> Diff:
    """All the hard rows as one verdict, on the CPU."""
    for name, found in try_hard_rows(softmax, "cpu", width).items():
        if found:
            return Diff(False, f"for a row of {name}, {width:,} wide, {found}.")
    return Diff(True, "it is right on every hard row.")


def report(**kernels: Softmax) -> Table:
    """How each kernel fares on each hard row."""
    found = [try_hard_rows(kernel) for kernel in kernels.values()]
    return Table(
        ["A row of", *kernels],
        [
            [name, *(f"✗ {each[name]}" if each[name] else "✓" for each in found)]
            for name in found[0]
        ],
        note=f"Rows of {WIDTH}. ✓: every element is within {RTOL:.0e} of its right value, "
        "relative to that value, and NaN only where torch gives NaN.",
    )
