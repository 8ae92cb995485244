"""How far each element may be from what is expected, before `diff` calls it wrong."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

# The 16-bit types get two steps of their last place. The wide types are what sums are kept in, so
# they get room for the rounding of some 100,000 terms added in any order.
RTOL = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 2**-9, torch.bfloat16: 2**-6}
TILE = 1 << 18  # elements that are compared at a time, so that little memory is needed
MEDIAN_OF = 255  # elements of a row or a column, at most
SHORTEST_RAMP = 8
WHOLE_BY_DESIGN = 14  # zero bits after the point, in all, that no rounded data has by chance

Tile = tuple[slice, slice]


def tiles(matrix: Tensor) -> Iterator[Tile]:
    rows, columns = matrix.shape
    for top in range(0, rows, height := max(TILE // columns, 1)):
        for left in range(0, columns, TILE):
            yield slice(top, top + height), slice(left, left + TILE)


class Tolerance:
    """The rule for comparing two matrices of one shape."""

    def __init__(self, got: Tensor, want: Tensor, rtol: float | None, atol: float | None) -> None:
        self._got, self._want, self._atol = got, want, atol
        floats = [t.dtype for t in (got, want) if t.dtype.is_floating_point]
        narrow = len(floats) == 2 and torch.float64 not in floats
        self._working = torch.float32 if narrow else torch.float64
        self._info = None
        self._rtol = rtol or 0.0
        self._step: float | None = None
        if floats:
            coarsest = max(floats, key=lambda dtype: torch.finfo(dtype).eps)
            self._info = info = torch.finfo(coarsest)
            self._rtol = RTOL.get(coarsest, info.eps) if rtol is None else rtol
            # Near zero, fp16 has its subnormal steps; fast maths flushes those of the wider types.
            self._floor = info.tiny * (2 * info.eps if coarsest == torch.float16 else 1)
            if atol is None:
                self._rows, self._columns = self._typical(want), self._typical(want.T)
            if rtol is None and atol is None:
                self._exact_below = 2 / info.eps  # every whole number up to here has a float
                self._step = 1.0 if self._is_whole() else self._ramp_step()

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
        if self._atol is None:
            typical = torch.maximum(self._rows[tile[0], None], self._columns[None, tile[1]])
            allowed = torch.maximum(size, typical).mul_(self._rtol)
        else:
            allowed = (self._rtol * size).clamp_(min=self._atol)
        if self._step is not None:  # a neighbour's value must not pass as rounding
            strict = torch.minimum(allowed, (4 * eps * size).clamp_(min=self._step / 2))
            allowed = strict.where(size < self._exact_below * self._step, allowed)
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

    def _is_whole(self) -> bool:
        """Whether the expected values are whole numbers by design, and sums of them are exact."""
        low = high = 0.0
        for tile in tiles(self._want):
            part = self._want[tile].to(self._working).nan_to_num(0, 0, 0)
            if part.frac().any():
                return False
            low, high = min(low, float(part.min())), max(high, float(part.max()))
        if low < 0 < high and max(high, -low) > self._exact_below / 8:
            return False  # a small value may be what is left of large terms that were rounded
        return _zero_bits(self._want) + _zero_bits(self._got) >= WHOLE_BY_DESIGN

    def _ramp_step(self) -> float | None:
        """The step between neighbours, if every row of the expected values has the same."""
        want = self._want.T if self._want.shape[1] == 1 else self._want
        if want.shape[1] < SHORTEST_RAMP or not want.dtype.is_floating_point:
            return None
        step = (float(want[0, -1]) - float(want[0, 0])) / (want.shape[1] - 1)
        eps = max(torch.finfo(want.dtype).eps, torch.finfo(torch.float32).eps)
        for tile in tiles(want):
            part = want[tile].to(self._working)
            room = abs(step) / 1000 + 2 * eps * part[:, 1:].abs()
            if not ((part.diff() - step).abs() <= room).all():
                return None
        rounding = 8 * eps * abs(float(want[0, 0]))
        return abs(step) if abs(step) > rounding else None


def _zero_bits(matrix: Tensor) -> float:
    """If its first values are whole: how many bits after their points could have said otherwise."""
    if not matrix.dtype.is_floating_point:
        return math.inf
    sizes = matrix[:64, :1024].double().abs().unique()
    sizes = sizes[(sizes > 0) & sizes.isfinite()]
    if sizes.frac().any():
        return 0
    return float((-math.log2(torch.finfo(matrix.dtype).eps) - sizes.log2().floor()).relu().sum())
