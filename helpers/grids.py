"""Recognises test data whose values are evenly spaced: whole numbers, halves, or any ramp."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

TILE = 1 << 18  # elements that are looked at together, so that little memory is needed
SHORTEST_RAMP = 8
EVIDENCE = 5  # bits that could have put a value between two points of the grid, and did not

Tile = tuple[slice, slice]


def tiles(matrix: Tensor) -> Iterator[Tile]:
    rows, columns = matrix.shape
    for top in range(0, rows, height := max(TILE // columns, 1)):
        for left in range(0, columns, TILE):
            yield slice(top, top + height), slice(left, left + TILE)


@dataclass(frozen=True)
class Grid:
    """The values `base + k * step`. A step that no float holds exactly needs `slack` to round."""

    base: float
    step: float
    slack: float = 0.0  # as a fraction of a value

    def holds(self, matrix: Tensor) -> bool:
        """Whether every finite value is on the grid, and not just for want of precision."""
        if self._evidence(matrix) < EVIDENCE:
            return False
        for tile in tiles(matrix):
            # Dividing by a power of two is exact, so only a ramp needs the slower float64.
            values = matrix[tile].double() if self.slack else _widened(matrix[tile])
            steps = (values - self.base).div_(self.step)
            if ((steps - steps.round()).abs_() > self.room(values) / self.step).any():
                return False
        return True

    def room(self, values: Tensor) -> Tensor | float:
        return self.slack and self.slack * values.abs().clamp_(min=abs(self.base))

    def _evidence(self, matrix: Tensor) -> float:
        if not matrix.dtype.is_floating_point:
            return math.inf
        sizes = matrix[:64, :64].double().abs().unique()
        sizes = sizes[(sizes > 0) & sizes.isfinite()]
        last_place = torch.finfo(matrix.dtype).eps * sizes.log2().floor().exp2()
        return float((self.step / (last_place + 2 * self.room(sizes))).log2().relu().sum())


def grid_of(matrix: Tensor, eps: float) -> Grid | None:
    """The grid that these values are on, if any. `eps` is that of the type they are compared in."""
    low, high = math.inf, -math.inf
    for tile in tiles(matrix):
        ends = _widened(matrix[tile]).nan_to_num(0, 0, 0).aminmax()
        low, high = min(low, float(ends.min)), max(high, float(ends.max))
    # With both signs, a small value may be what is left of terms too large to be exact.
    largest = max(high, -low) if low < 0 < high else 0
    grids = [Grid(0, 2**-k) for k in range(5) if largest * 2**k <= 1 / (4 * eps)]
    counts = dict.fromkeys([matrix.numel(), *matrix.shape])
    if low < high:
        slack = 2 * max(eps, torch.finfo(torch.float32).eps)
        grids += [Grid(low, (high - low) / (n - 1), slack) for n in counts if n >= SHORTEST_RAMP]
    return next((grid for grid in grids if grid.holds(matrix)), None)


def _widened(values: Tensor) -> Tensor:
    """As float32 if that holds them exactly, and otherwise as float64."""
    narrow = values.dtype.is_floating_point and values.dtype != torch.float64
    return values.float() if narrow else values.double()
