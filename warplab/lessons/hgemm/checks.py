"""The checks of lesson 3's exercises."""

from collections.abc import Callable
from random import randrange
from typing import Any

import numpy as np
import torch

from helpers import diff, load, trace
from helpers.timing.results import median_interval
from helpers.tracing import Trace
from warplab.checking import exercise, require, require_close, unwritten

LESSON = "03_hgemm_ablation"
TILE_BYTES = 16 * 64 * 2
FEWER_WAVEFRONTS = 3  # than `tiled`, for the new rung


def _operands(m: int, n: int, k: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return torch.randn(m, k).half(), torch.randn(k, n).half(), unwritten(m, n)


def _require_product(c: torch.Tensor, a: torch.Tensor, b: torch.Tensor, advice: str) -> None:
    result = diff(c, a.float() @ b.float())
    require(result.ok, f"In C, {result.summary} {advice}")


@exercise(f"{LESSON}/traffic")
def traffic(bytes_read: Callable[..., int]) -> str:
    gemm = load("ablation/hgemm.py")
    for m, n, k, bm, bn in [(64, 64, 32, 32, 32), (128, 64, 64, 64, 32), (70, 80, 32, 32, 64)]:
        answer = bytes_read(m, n, k, bm, bn)
        a, b, c = _operands(m, n, k)
        with trace() as t:
            gemm.hgemm(a, b, c.half(), gemm.RUNGS["mma"].but(bm=bm, bn=bn, wm=32, wn=32))
        real = 32 * t.loads.global_sectors
        require(
            answer == real,
            f"For M, N, K = {m}, {n}, {k} in tiles of {bm} × {bn}, you predict {answer} bytes, "
            f"and the real kernel read {real}.",
        )
    return "Your formula gives the very bytes that the kernel read, ragged edges included."


@exercise(f"{LESSON}/fragment")
def fragment(lib: Any) -> str:
    a, b, c = _operands(16, 8, 16)
    with trace() as t:
        lib.mma_bt[1, 32](a, b.T.contiguous(), c)
    advice = "Lane 5 must hold column 1 of B: k = 2 and 3 in `b0`, and k = 10 and 11 in `b1`."
    _require_product(c, a, b, advice)
    require(t.count("mma") == 1, "The product must come from one `mma`.")
    loads = t.where(space="global", kind="load", array="bt")
    require(
        loads.global_requests == 2,
        f"C is right, but the warp loads from bt {loads.global_requests} times (first on line "
        f"{loads[0].line}). Two loads of 4 bytes a lane are enough.",
    )
    return "Two loads where [K, N] took four. Section 7 measures what that is worth."


@exercise(f"{LESSON}/rows")
def rows(lib: Any) -> str:
    a, b, c = _operands(16, 8, 64)
    with trace() as t:
        lib.through_shared[1, 32](a, b, c)
    advice = "Compare each lane's row with section 4's picture: the quarters go down, then across."
    _require_product(c, a, b, advice)
    reads = t.where(opcode="ldmatrix")
    require(reads.shared_requests == 4, "Read A's four fragments with one `ldmatrix` each.")
    worst = t.where(space="shared").worst()
    if worst is not None and worst.cost > worst.ideal:
        lanes = next(phase for phase in worst.phases() if len(phase) > 1)
        require(
            False,
            f"C is right, but line {worst.line} takes {worst.cost} wavefronts where {worst.ideal} "
            f"would do: see which banks lanes {lanes[0]} and {lanes[1]} use.",
        )
    used = lib.through_shared.shared_bytes
    require(used <= TILE_BYTES, f"No conflicts, but the tile takes {used} bytes, not {TILE_BYTES}.")
    return "The right rows, no conflict and no padding: this is how the real kernel reads A."


@exercise(f"{LESSON}/pipeline")
def pipeline(lib: Any) -> str:
    for steps in (1, 2, 7):
        x, out = torch.randn(steps, 512), unwritten(128)
        with trace() as t:
            lib.column_sums[1, 128](x, out, steps)
        require_close(out, x.double().view(-1, 128).sum(0), f"With {steps} steps", atol=1e-4)
    require(
        t.async_copies.global_requests and not t.loads.global_requests,
        "Fetch x with `cp_async_16` alone.",
    )
    barriers = (t.count("bar.sync") + t.count("barrier.sync")) // 4
    require(
        barriers <= steps + 1,
        f"The race is gone, but {steps} steps take {barriers} barriers. One a step is enough.",
    )
    require(
        _copies_ahead(t),
        "There is no race, and no overlap either: step 1's copy starts only after step 0 has "
        "been added up.",
    )
    return "One barrier says both that this step has arrived and that the other stage is free."


def _copies_ahead(t: Trace) -> bool:
    """Whether the second stage's copy follows the first's with no read in between."""
    stages = t.async_copies.where(space="shared")[0].array
    order = t.touched(stages, block=0, itemsize=4).order
    first, second = order[:512], order[512:1024]
    return second.size > 0 and bool(0 <= second.min() <= first.max() + 1)


@exercise(f"{LESSON}/sign_test")
def sign_test(judge: Callable[[list[float], list[float]], str]) -> str:
    rng = np.random.default_rng(randrange(2**32))
    for rounds, wins in [(20, 20), (20, 17), (20, 16), (20, 3), (20, 10), (5, 5), (60, 42)]:
        old = np.linspace(1, 1.3, rounds)  # the card warms up
        won = rng.permutation(rounds) < wins
        new = old * (1 + np.where(won, -1, 1) * rng.uniform(0.01, 0.03, rounds))
        new[won.argmin()] *= 1 if won.all() else 3  # something else ran
        low, high = median_interval(old / new)
        right = "faster" if low > 1 else "slower" if high < 1 else "unclear"
        answer = judge(old.tolist(), new.tolist())
        require(
            answer == right,
            f"The new kernel won {wins} of {rounds} rounds. That is {right!r}, not {answer!r}.",
        )
    return "That is the test behind `benchmark`'s verdicts. Drift and outliers cannot fool it."


@exercise(f"{LESSON}/new_rung")
def new_rung(lib: Any) -> str:
    for m, n, k in [(1, 8, 8), (70, 136, 40), (64, 64, 64)]:
        a, b, c = _operands(m, n, k)
        c = c.half()
        with trace() as yours:
            lib.register_tiled[((m + 63) // 64, (n + 63) // 64), (16, 16)](a, b, c, m, n, k)
        require_close(c, a.float() @ b.float(), f"With M, N, K = {m}, {n}, {k}")
    with trace() as below:
        load("ablation/hgemm.py").LADDER["tiled"](a, b, c)
    require(
        yours.global_sectors <= below.global_sectors,
        "C is right, but it takes more global sectors than `tiled`. Read from the shared tiles.",
    )
    gain = below.shared_wavefronts / max(yours.shared_wavefronts, 1)
    require(
        gain >= FEWER_WAVEFRONTS,
        f"C is right, but it takes {yours.shared_wavefronts:,} shared wavefronts to `tiled`'s "
        f"{below.shared_wavefronts:,}. The goal is {FEWER_WAVEFRONTS} times fewer.",
    )
    return f"A new rung, with {gain:.1f} times fewer shared wavefronts than `tiled`."
