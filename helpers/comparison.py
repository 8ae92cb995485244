"""`diff`: is a kernel's result right, and if not, where is it wrong?"""

import base64
import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from helpers.cuda import driver
from helpers.grids import Tile, tiles
from helpers.tolerance import RTOL as RTOL
from helpers.tolerance import Tolerance

if TYPE_CHECKING:
    from helpers.pictures.style import Picture

MAP_SIDE = 256


@dataclass(frozen=True, repr=False)
class Diff:
    """True if the result is right. `errors` is a map of error / tolerance, at most 256 a side."""

    ok: bool
    summary: str
    wrong: int = 0
    max_error: float = math.nan
    worst_index: tuple[int, ...] | None = None
    shape: tuple[int, ...] = ()
    errors: torch.Tensor | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"{'PASS' if self.ok else 'FAIL'}: {self.summary}"

    def picture(self) -> "Picture":
        """Where the errors lie."""
        from helpers.pictures.errors import error_map

        if self.errors is None:
            raise ValueError(f"There is nothing to draw: {self.summary}")
        return error_map(self.errors.numpy(), self.shape)

    def _repr_html_(self) -> str:
        text = f"<p><b>{'✓ PASS' if self.ok else '✗ FAIL'}</b>: {html.escape(self.summary)}</p>"
        if self.ok or self.errors is None:
            return text
        png = base64.b64encode(self.picture().png()).decode()
        return f'{text}<img alt="Map of the errors" src="data:image/png;base64,{png}">'


def diff(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
) -> Diff:
    """Compare two tensors (or arrays, or lists), on any devices.

    An element may be off by `rtol` times its expected size, or by `atol` if that is more. `rtol`
    defaults by the coarser dtype. `atol` defaults to `rtol` times the typical size in the
    element's row and column, because a sum that nearly cancels keeps the error of its terms.
    On whole numbers and ramps the defaults are stricter, so that a neighbour's value cannot
    pass as rounding (see docs/api.md). Integers must be equal. NaN is wrong, unless it is
    expected and `equal_nan` is set.
    """
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"{name} must be a finite number, zero or more, not {value!r}.")
    driver.check_for_fault()
    got, want = _tensor(actual, "actual"), _tensor(expected, "expected")
    shape = tuple(got.shape)
    if got.shape != want.shape:
        return Diff(False, f"the shape is {shape}, and should be {tuple(want.shape)}.")
    if not got.numel():
        return Diff(True, "both are empty.", max_error=0.0, shape=shape)

    columns = shape[-1] if shape else 1
    got, want = got.reshape(-1, columns), want.to(got.device).reshape(-1, columns)
    tolerance, findings = Tolerance(got, want, rtol, atol), _Findings(got, want)
    for tile in tiles(got):
        findings.add(tile, *tolerance.judge(tile, equal_nan))
    count, largest, (excess, row, column) = findings.count, findings.largest, findings.worst
    index = tuple(map(int, np.unravel_index(row * columns + column, shape))) if shape else ()
    if count:
        values = f"{got[row, column].item():.7g}, not {want[row, column].item():.7g}"
        which = f"{count:,} of {got.numel():,} elements are wrong. The worst, at {list(index)},"
        summary = f"{which if shape else 'the result'} is {values}. {findings.pattern()}".strip()
    else:
        summary = (
            f"all {got.numel():,} elements agree. The largest error is {largest:.2g}, and the "
            f"worst element uses {excess:.0%} of its tolerance."
        )
    return Diff(not count, summary, count, largest, index, shape, findings.error_map())


def _tensor(value: Any, name: str) -> torch.Tensor:
    try:
        if isinstance(value, np.ndarray):  # torch takes no reversed or read-only view
            value = np.require(value, requirements=["C", "W"])
        tensor = torch.as_tensor(value).detach()
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"diff compares tensors, and {name} is {type(value).__name__}.") from None
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


class _Findings:
    """What the tiles of a comparison add up to."""

    def __init__(self, got: torch.Tensor, want: torch.Tensor) -> None:
        self._got, self._want = got, want
        self.count = self._nans = self._zeros = 0
        self.largest = 0.0
        self.worst = (-1.0, 0, 0)  # error / tolerance, row, column
        self._excess = got.new_empty(got.shape, dtype=torch.bfloat16)
        self._ratios: list[torch.Tensor] = []  # got / want, of some wrong elements of each tile
        self._hit: dict[str, list[int]] = {"row": [], "column": []}  # each tile's first and last

    def add(self, tile: Tile, error: torch.Tensor, excess: torch.Tensor) -> None:
        top, left = tile[0].start, tile[1].start
        self.largest = float(np.maximum(self.largest, float(error.max())))
        if (most := float(excess.max())) > self.worst[0]:
            row, column = divmod(int(excess.argmax()), excess.shape[1])
            self.worst = most, top + row, left + column
        if most > 1:
            wrong = excess > 1
            excess = excess.where(~wrong, excess.clamp(min=1.01))  # or the map might round it to 1
            self._add_wrong(tile, wrong)
        self._excess[tile] = excess

    def _add_wrong(self, tile: Tile, wrong: torch.Tensor) -> None:
        got = self._got[tile].float()
        self.count += (count := int(wrong.count_nonzero()))
        self._nans += int((got.isnan() & wrong).count_nonzero())
        self._zeros += int(((got == 0) & wrong).count_nonzero())
        rows, columns = wrong.nonzero(as_tuple=True)
        self._hit["row"] += [tile[0].start + int(end) for end in rows[[0, -1]]]
        self._hit["column"] += [tile[1].start + int(end) for end in columns.aminmax()]
        some = rows[:: count // 1000 + 1], columns[:: count // 1000 + 1]
        self._ratios.append(self._got[tile][some].double() / self._want[tile][some].double())

    def error_map(self) -> torch.Tensor:
        sides = [min(side, MAP_SIDE) for side in self._excess.shape]
        return torch.nn.functional.adaptive_max_pool2d(self._excess[None], sides)[0].float().cpu()

    def pattern(self) -> str:
        """What the wrong elements have in common, which often names the bug."""
        clues = []
        ratios = torch.cat(self._ratios)
        ratio = float(ratios.median())
        spread = float((ratios - ratio).abs().median())
        alike = spread < 0.2 * min(abs(ratio - 1), abs(ratio)) < math.inf
        if self._nans:
            clues.append(
                f"NaN in {self._nans:,}: never written, or read from memory that nothing wrote? "
                "A sum that was not set to 0 first does it too, and so do inf - inf and 0 / 0."
            )
        elif self._zeros == self.count:
            clues.append("Each is zero: was it ever written, or did a starting value of 0 win?")
        elif self.count > 3 and alike and f"{ratio:.3g}" != "1":
            clues.append(f"They are about {ratio:.3g} times what they should be.")
        for (word, hit), side in zip(self._hit.items(), self._got.shape, strict=True):
            first, last = min(hit), max(hit)
            if self.count > 1 and last - first < side / 2 - 1:
                span = f"{word} {first}" if first == last else f"{word}s {first} to {last}"
                clues.append(f"All are in {span}.")
        return " ".join(clues)
