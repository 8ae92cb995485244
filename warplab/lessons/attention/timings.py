"""What lesson 9 and `warplab bench attention` time. Each result is checked before it is timed."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from helpers import benchmark, device, load, measure, require_hopper
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark
from warplab.lessons.attention import accuracy, estimates
from warplab.lessons.attention.accuracy import Attention
from warplab.lessons.attention.estimates import LAUNCHERS, flops

SMALL_HEADS = (2, 16, 4096, 64)  # for the kernels in the lesson's cells
FULL = (4, 16, 4096, 128)
FLASH, CUDNN, EFFICIENT = "torch's flash", "torch's cuDNN", "torch's efficient"
BACK_ENDS = {
    FLASH: SDPBackend.FLASH_ATTENTION,
    CUDNN: SDPBackend.CUDNN_ATTENTION,
    EFFICIENT: SDPBackend.EFFICIENT_ATTENTION,
}
PEERS = list(BACK_ENDS)


def _torchs(name: str, qkv: Sequence[Tensor], causal: bool) -> Tensor:
    q, k, v = qkv
    with sdpa_kernel(BACK_ENDS[name]):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def race(
    kernels: Mapping[str, Attention],
    shape: Sequence[int],
    causal: bool = False,
    peers: Sequence[str] = (FLASH,),
    rounds: int = 10,
    dtype: torch.dtype = torch.float16,
    room: float = 1,
) -> Benchmark:
    """Time functions of (q, k, v) beside those of torch's back ends that this card has.

    `causal` says what the functions compute. TFLOP/s counts only the scores that are not masked.
    `room` widens the tolerance of the check, and spares the function the hard scores.
    """
    qkv = accuracy.inputs(shape, dtype)
    calls = {}
    for name in peers:
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            _torchs(name, qkv, causal)
            calls[name] = partial(_torchs, name, qkv, causal)
    calls = calls or {EFFICIENT: partial(_torchs, EFFICIENT, qkv, causal)}  # all that a T4 has
    for name, kernel in kernels.items():
        calls[name] = partial(kernel, *qkv)
        result = calls[name]()
        for head in ((0, 0), (-1, -1)):
            found = accuracy.compare(
                result[head], *(x[head] for x in qkv), room=room, causal=causal
            )
            if not found:
                raise AssertionError(f"{name} is wrong at {tuple(shape)}: {found.summary}")
        if room == 1 and not (found := accuracy.check(kernel, shape[3], device, causal=causal)):
            raise AssertionError(f"{name} is wrong on hard scores: {found.summary}")
    return benchmark(calls, flops=flops(shape, causal), rounds=rounds)


def of_plain_form(function: Attention) -> Measurement:
    return measure(
        "attention-plain",
        function,
        {"shape": SMALL_HEADS},
        partial(race, {"plain_attention": function}, SMALL_HEADS, room=8),  # it rounds its scores
        partial(estimates.of_plain_form, function, SMALL_HEADS),
    )


def of_whole(library: Any) -> Measurement:
    """A cell's CUDA kernel, beside the tuned one."""

    def on_gpu() -> Benchmark:
        return race(estimates.whole_and_tuned(library), SMALL_HEADS)

    estimated = partial(estimates.of_whole, library, SMALL_HEADS)
    kernels = [library, load(LAUNCHERS).MMA]
    return measure("attention-whole", kernels, {"shape": SMALL_HEADS}, on_gpu, estimated)


def of_switches(variants: Mapping[str, Mapping[str, Any]]) -> Measurement:
    """Variants of the Hopper kernel, each given as its changes to `Schedule()`."""

    def on_hopper() -> Benchmark:
        require_hopper("This measurement")
        return race(estimates.scheduled(variants), FULL, peers=[CUDNN])

    params = {"shape": FULL, "variants": variants}
    estimated = partial(estimates.of_switches, variants, FULL)
    return measure("attention-switches", load(LAUNCHERS).HOPPER, params, on_hopper, estimated)


def diary(**switches: Any) -> Measurement:
    """The Hopper kernel's own clock readings."""

    def on_hopper() -> Any:
        require_hopper("The timeline")
        launchers, qkv = load(LAUNCHERS), accuracy.inputs(FULL)
        for _ in range(3):  # the first ones warm up
            result, entries = launchers.timeline(*qkv, launchers.Schedule(**switches))
        if not (found := accuracy.compare(result[0, 0], *(x[0, 0] for x in qkv))):
            raise AssertionError(f"The timeline's kernel is wrong: {found.summary}")
        return entries

    params = {"shape": FULL, **switches}
    return measure("attention-timeline", load(LAUNCHERS).HOPPER, params, on_hopper)


def finale(causal: bool, length: int) -> Measurement:
    """Both finished kernels beside both of torch's, on as many tokens as FULL has."""
    shape = (FULL[0] * FULL[2] // length, FULL[1], length, FULL[3])
    launchers = load(LAUNCHERS)

    def on_gpu() -> Benchmark:
        return race(estimates.finished(causal), shape, causal, [FLASH, CUDNN])

    params, kernels = {"shape": shape, "causal": causal}, [launchers.MMA, launchers.HOPPER]
    estimated = partial(estimates.of_finished, causal, shape)
    return measure("attention-final", kernels, params, on_gpu, estimated)
