"""Lesson 9's contenders, and the estimates that stand in for their timings after an edit."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from helpers import load
from helpers.estimating.results import Estimate
from warplab.lessons.attention import accuracy
from warplab.lessons.attention.accuracy import Attention
from warplab.lessons.attention.challenge import launcher
from warplab.unedited import estimate_edit, from_cell

LAUNCHERS = "attention/attention.py"


def flops(shape: Sequence[int], causal: bool = False) -> float:
    """Of the two products. A causal mask leaves half of them."""
    return 4 * math.prod(shape) * shape[2] / (1 + causal)


def estimated(
    kernels: Callable[[], Mapping[str, Attention]], shape: Sequence[int], causal: bool = False
) -> Estimate:
    """`kernels` gives functions of (q, k, v), and takes them from `load` and `from_cell`."""
    qkv = [torch.zeros(*shape, dtype=torch.half) for _ in range(3)]
    return estimate_edit(
        lambda: {name: partial(kernel, *qkv) for name, kernel in kernels().items()},
        flops=flops(shape, causal),
    )


def _require_right(kernels: Mapping[str, Attention], d: int, causal: bool = False) -> None:
    for name, kernel in kernels.items():
        if not (found := accuracy.check(kernel, d, causal=causal)):
            raise AssertionError(f"{name} is wrong on the emulator: {found.summary}")


def whole_and_tuned(library: Any) -> dict[str, Attention]:
    return {"whole": launcher(library), "attention_mma": load(LAUNCHERS).attention_mma}


def scheduled(variants: Mapping[str, Mapping[str, Any]]) -> dict[str, Attention]:
    launchers = load(LAUNCHERS)
    return {
        name: partial(launchers.attention_hopper, schedule=launchers.Schedule(**switches))
        for name, switches in variants.items()
    }


def finished(causal: bool) -> dict[str, Attention]:
    names = ("attention_mma", "attention_best")
    return {name: partial(getattr(load(LAUNCHERS), name), causal=causal) for name in names}


def of_plain_form(function: Attention, shape: Sequence[int]) -> Estimate:
    return estimated(lambda: {"plain_attention": from_cell(function, "plain_attention")}, shape)


def of_whole(library: Any, shape: Sequence[int]) -> Estimate:
    _require_right(whole_and_tuned(library), shape[-1])
    return estimated(lambda: whole_and_tuned(from_cell(library, "whole")), shape)


def of_switches(variants: Mapping[str, Mapping[str, Any]], shape: Sequence[int]) -> Estimate:
    """Each takes seconds to compile and to sample, so only every third is estimated."""
    some = partial(scheduled, dict([*variants.items()][::3]))
    _require_right(some(), shape[-1])
    return estimated(some, shape)


def of_finished(causal: bool, shape: Sequence[int]) -> Estimate:
    _require_right(finished(causal), shape[-1], causal)
    return estimated(partial(finished, causal), shape, causal)
