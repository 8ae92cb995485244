"""The numbers that a check hands to an answer, and those that it takes back."""

import math
from numbers import Integral
from typing import Any, SupportsFloat

import torch

from helpers.course.exercises import require


def unwritten(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """An output that shows what a kernel left alone: NaN, or −1 among whole numbers."""
    return torch.full(shape, torch.nan if dtype.is_floating_point else -1, dtype=dtype)


def quarters(*shape: int, most: float) -> torch.Tensor:
    """Random multiples of 1/4, of either sign, up to `most` in size and never 0.

    While their sums and products fit the significand, no order of adding rounds. So a check can
    ask for the exact result: every right form gives it, and a lost term always shows.
    """
    signs = 2 * torch.randint(2, shape) - 1
    return signs * torch.randint(1, int(4 * most) + 1, shape) / 4


def whole_number(value: Any, call: str) -> int:
    """What the learner's `call` returned, if it can be a count."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    require(whole, f"`{call}` gave {value!r}, and must give an `int`.")
    return int(value)


def number(value: Any, call: str) -> float:
    """What the learner's `call` returned, as Python's, NumPy's or torch's kind of number."""
    single = isinstance(value, SupportsFloat) and not getattr(value, "ndim", 0)
    require(single and not math.isnan(value), f"`{call}` gave {value!r}, which is not a number.")
    return float(value)
