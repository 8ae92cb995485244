"""How far each element may be from what is expected, before `diff` calls it wrong."""

import math

import torch
from torch import Tensor

from helpers.grids import Grid, Tile, grid_of, tiles

# The 16-bit types get two steps of their last place. The wide types are what sums are kept in, so
# they get room for the rounding of some 100,000 terms added in any order.
RTOL = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 2**-9, torch.bfloat16: 2**-6}
MEDIAN_OF = 255  # elements of a row or a column, at most


class Tolerance:
    """The rule for comparing two matrices of one shape."""

    def __init__(self, got: Tensor, want: Tensor, rtol: float | None, atol: float | None) -> None:
        self._got, self._want, self._atol = got, want, atol
        floats = [t.dtype for t in (got, want) if t.dtype.is_floating_point]
        narrow = len(floats) == 2 and torch.float64 not in floats
        self._working = torch.float32 if narrow else torch.float64
        self._info = None
        self._rtol = rtol or 0.0
        self._grid: Grid | None = None
        if floats:
            coarsest = max(floats, key=lambda dtype: torch.finfo(dtype).eps)
            self._info = info = torch.finfo(coarsest)
            self._rtol = RTOL.get(coarsest, info.eps) if rtol is None else rtol
            # Near zero, fp16 has its subnormal steps; fast maths flushes those of the wider types.
            self._floor = info.tiny * (2 * info.eps if coarsest == torch.float16 else 1)
            if atol is None:
                self._rows, self._columns = self._typical(want), self._typical(want.T)
            if rtol is None and atol is None:
                self._grid = grid_of(want, info.eps)
            # Rounding would have left some result between two points, so these were only moved.
            self._only_moved = self._grid is not None and self._grid.holds(got)

    def judge(self, tile: Tile, equal_nan: bool) -> tuple[Tensor, Tensor]:
        """Each element's error, and that error over its tolerance."""
        got, want = self._got[tile], self._want[tile]
        wide_got, wide = got.to(self._working), want.to(self._working)
        error, size = (wide_got - wide).abs_(), wide.abs()
        if self._info is None:
            allowed = (self._rtol * size).clamp_(min=max(self._atol or 0, 0.5))
            same = got.long() == want.long()
            error.clamp_(min=1)  # doubles cannot tell huge integers apart
        else:
            allowed = self._allowed(tile, size, self._info.eps)
            same = wide_got == wide
            if got.dtype.is_floating_point and got.dtype != want.dtype:  # honest overflow
                same |= wide_got.isinf() & (wide_got == want.to(got.dtype).to(self._working))
        if equal_nan:
            same |= wide_got.isnan() & wide.isnan()
        error.masked_fill_(same, 0)
        excess = (error / allowed).nan_to_num_(nan=math.inf, posinf=math.inf)
        return error, excess.masked_fill_(same, 0)

    def _allowed(self, tile: Tile, size: Tensor, eps: float) -> Tensor:
        if self._atol is not None:
            return (self._rtol * size).clamp_(min=max(self._atol, self._floor))
        typical = torch.maximum(self._rows[tile[0], None], self._columns[None, tile[1]])
        if grid := self._grid:  # a neighbour's value must not pass as what is left of a sum
            typical.clamp_(max=min(grid.step / 2 / self._rtol, torch.finfo(typical.dtype).max))
        allowed = torch.maximum(size, typical).mul_(self._rtol)
        if grid and self._only_moved:
            strict = (2 * grid.room(size) + torch.zeros_like(size)).clamp_(min=grid.step / 2)
            allowed = allowed.minimum(strict).where(size < grid.step / eps, allowed)
        return allowed.clamp_(min=self._floor)

    def _typical(self, matrix: Tensor) -> Tensor:
        """The median size in each row. A median ignores spikes and masks."""
        rows, columns = matrix.shape
        if columns == 1:  # the element's own size counts anyway
            return matrix.new_zeros((), dtype=self._working).expand(rows)
        sample = matrix[:, :: -(-columns // MEDIAN_OF) | 1]  # odd, to miss no lane or stripe
        medians = matrix.new_empty(rows, dtype=self._working)
        for part, _ in tiles(sample):
            sizes = sample[part].to(self._working).abs().contiguous()
            sizes.masked_fill_((sizes == 0) | sizes.isinf(), math.nan)
            medians[part] = sizes.nanmedian(1).values.nan_to_num_()
        return medians
