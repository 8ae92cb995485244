"""Lesson 9's two kernels against torch's flash and cuDNN back ends."""

from collections.abc import Iterator
from functools import partial

import torch

from helpers import devices, load
from helpers.tables import Table
from warplab.lessons.attention import estimates, timings
from warplab.lessons.attention.accuracy import Attention
from warplab.lessons.attention.timings import CUDNN, FLASH, FULL

NEEDS_GPU = True
ROUNDS = 20
CASES = [
    (FULL, torch.float16),
    (FULL, torch.bfloat16),
    ((4, 16, 4096, 64), torch.float16),
    ((32, 16, 512, 128), torch.float16),
    ((1, 16, 8191, 128), torch.float16),
]
RIVALS = {"attention_mma": FLASH, "attention_best": CUDNN}


def run() -> Iterator[Table]:
    cases = [case for case in CASES if case[1] == torch.float16 or devices.sm_of(0) >= 80]
    yield Table(
        ["shape", "dtype", "causal", FLASH, "mma", "× flash", CUDNN, "best", "× cuDNN", "spread"],
        [_row(*case, causal) for case in cases for causal in (False, True)],
        f"{devices.card_name()}, TFLOP/s, medians of {ROUNDS} interleaved rounds, cold L2.",
    )
    launchers = load(estimates.LAUNCHERS)
    tiling = launchers.tiling_for(FULL[3], devices.sm_of(0)).but(lazy=False)
    eager: dict[str, Attention] = {"attention_mma": partial(launchers.attention_mma, tiling=tiling)}
    if devices.sm_of(0) == 90:
        eager |= estimates.scheduled({"attention_best": {"lazy": False}})
    result = timings.race(eager, FULL, peers=[FLASH, CUDNN], rounds=ROUNDS)
    rows = [[name, result.tflops(name)] for name in result.samples]
    yield Table(["kernel", "TFLOP/s"], rows, "The first case, with ours rescaling at every step.")


def _row(shape: tuple[int, ...], dtype: torch.dtype, causal: bool) -> list[object]:
    result = timings.race(estimates.finished(causal), shape, causal, [FLASH, CUDNN], ROUNDS, dtype)
    row: list[object] = [" × ".join(map(str, shape)), str(dtype).removeprefix("torch."), causal]
    for ours, peer in RIVALS.items():
        if peer in result.samples:
            row += [result.tflops(peer), result.tflops(ours), f"{result.speedup(ours, peer):.3f}"]
        else:
            row += [None, result.tflops(ours), None]
    return [*row, f"±{max(map(result.spread, RIVALS)):.1%}"]
