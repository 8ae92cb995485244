"""The checks of lesson 3's exercises."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import randrange
from typing import Any

import numpy as np
import torch

from helpers import load, trace
from helpers.timing.results import median_interval
from warplab.checking import (
    EXACTLY,
    Wrong,
    exercise,
    kernel_of,
    launch_for,
    number,
    quarters,
    require,
    require_no_conflicts,
    require_shared_bytes,
    require_shared_out,
    unwritten,
)
from warplab.lessons.hgemm.overlap import overlapped_share

LESSON = "03_hgemm_ablation"
TILE_BYTES = 16 * 64 * 2
FEWER_WAVEFRONTS = 3  # than `tiled`, for the new rung


def _operands(m: int, n: int, k: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """A, B and their product, which even fp16 holds exactly."""
    a, b = quarters(m, k, most=1), quarters(k, n, most=1)
    return a.half(), b.half(), a @ b


@contextmanager
def _advising(advice: str) -> Iterator[None]:
    """Add `advice` to the complaint about a wrong result. A fault speaks for itself."""
    try:
        yield
    except Wrong as wrong:
        if wrong.__cause__:
            raise
        raise Wrong(f"{wrong} {advice}") from None


@exercise(f"{LESSON}/traffic")
def traffic(bytes_read: Callable[..., int]) -> str:
    def require_bytes(real: int, by: str, *sizes: int) -> None:
        m, n, k, bm, bn = sizes
        answer = number(bytes_read(*sizes), f"bytes_read{sizes}")
        require(
            answer == real,
            f"For M, N, K = {m}, {n}, {k} in tiles of {bm} × {bn}, you predict {answer:.12g} "
            f"bytes, and {by} {real}.",
        )

    bytes_read(64, 64, 32, 32, 32)  # an untouched answer says so before anything is compiled
    gemm = load("ablation/hgemm.py")
    for m, n, k, bm, bn in [(64, 64, 32, 32, 32), (128, 64, 64, 64, 32), (70, 80, 32, 32, 64)]:
        a, b, c = _operands(m, n, k)
        with trace() as t:
            gemm.hgemm(a, b, c.half(), gemm.RUNGS["mma"].but(bm=bm, bn=bn, wm=32, wn=32))
        require_bytes(32 * t.loads.global_sectors, "the real kernel read", m, n, k, bm, bn)
    for m, n in [(129, 65), (127, 63), (1, 1)]:  # rows that are not whole sectors
        strips = [min(64, m - i) + min(32, n - j) for i in range(0, m, 64) for j in range(0, n, 32)]
        require_bytes(2 * 5 * sum(strips), "the blocks need", m, n, 5, 64, 32)
    return "Your formula gives the very bytes that the kernel read, ragged edges included."


@exercise(f"{LESSON}/fragment")
def fragment(lib: Any) -> str:
    kernel, (a, b, c) = kernel_of(lib, "mma_bt"), _operands(16, 8, 16)
    with _advising("Lane 5 must hold column 1 of B: k = 2 and 3 in `b0`, and 10 and 11 in `b1`."):
        t = launch_for(c, kernel, 1, 32, a, b.T.contiguous(), case="For C", place=2, **EXACTLY)
    require(t.count("mma") == 1, "The product must come from one `mma`.")
    loads = t.where(space="global", kind="load", array=kernel.parameters[1].name)
    require(
        loads.global_requests == 2,
        f"C is right, but the warp loads from bt {loads.global_requests} times (first on line "
        f"{loads[0].line}). Two loads of 4 bytes a lane are enough.",
    )
    return "Two loads where [K, N] took four. Section 7 measures what that is worth."


@exercise(f"{LESSON}/rows")
def rows(lib: Any) -> str:
    kernel, (a, b, c) = kernel_of(lib, "through_shared"), _operands(16, 8, 64)
    advice = "Compare each lane's row with section 4's picture: the quarters go down, then across."
    with _advising(advice):
        t = launch_for(c, kernel, 1, 32, a, b, case="For C", place=2, **EXACTLY)
    reads = t.where(opcode="ldmatrix")
    require(reads.shared_requests == 4, "Read A's four fragments with one `ldmatrix` each.")
    require_no_conflicts(t)
    require_shared_bytes(kernel, TILE_BYTES)
    return "The right rows, no conflict and no padding: this is how the real kernel reads A."


@exercise(f"{LESSON}/pipeline")
def pipeline(lib: Any) -> str:
    kernel = kernel_of(lib, "column_sums")
    for steps in (1, 2, 7):
        x, case = quarters(steps, 512, most=256), f"With {steps} steps"
        sums = x.view(-1, 128).sum(0)
        t = launch_for(sums, kernel, 1, 128, x, steps, case=case, place=1, **EXACTLY)
    require(
        t.async_copies.global_requests and not t.loads.global_requests,
        "Fetch x with `cp_async_16` alone.",
    )
    copied = sum(site.lanes * site.width for site in t.async_copies.where(space="global"))
    require(
        copied <= x.nbytes + 2 * x[0].nbytes,  # a ring may fetch its last step again as it drains
        f"The result is right, but {copied:,} bytes are copied, and x has {x.nbytes:,}.",
    )
    barriers = (t.count("bar.sync") + t.count("barrier.sync")) // 4
    require(
        barriers <= steps + 1,
        f"The race is gone, but {steps} steps take {barriers} barriers. One a step is enough.",
    )
    # The last step has no copy after it, and a deeper ring may drain a step sooner.
    overlapped = round(steps * overlapped_share(t))
    require(
        overlapped >= steps - 2,
        f"There is no race, but {'too little' if overlapped else 'no'} overlap: {overlapped} of "
        f"{steps} steps are read while a copy is under way. Start the next copy before you read "
        "this step, and do not wait for it until afterwards.",
    )
    return "One barrier says both that this step has arrived and that the other stage is free."


@exercise(f"{LESSON}/sign_test")
def sign_test(judge: Callable[[list[float], list[float]], str]) -> str:
    rng = np.random.default_rng(randrange(2**32))
    scores = [(20, 20), (20, 17), (20, 16), (20, 3), (20, 4), (20, 10), (5, 5), (60, 42)]
    # Scores whose chances lie just either side of 1 in 100, won and lost
    close = [(8, 8), (8, 0), (7, 7), (7, 0), (44, 31), (44, 13), (56, 38), (56, 18), (200, 81)]
    for rounds, wins in scores + close:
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
    kernel = kernel_of(lib, "register_tiled")
    for m, n, k in [(1, 8, 8), (70, 131, 37), (128, 128, 16), (64, 64, 64)]:
        a, b, c = _operands(m, n, k)
        grid, case = (-(-m // 64), -(-n // 64)), f"With M, N, K = {m}, {n}, {k}"
        yours = launch_for(
            c.half(), kernel, grid, (16, 16), a, b, m, n, k, case=case, place=2, **EXACTLY
        )
    require(
        not yours.count("mma") + yours.count("wmma"),
        "C is right, but this rung is for the ordinary cores. Leave the tensor cores to the next.",
    )
    require_shared_out(yours, kernel.parameters[2].name, c, 4 * 4, case)
    with trace() as below:
        load("ablation/hgemm.py").LADDER["tiled"](a, b, unwritten(m, n, dtype=torch.half))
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
