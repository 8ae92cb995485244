"""The checks of lesson 9's exercises."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from helpers import dsl, load, trace
from helpers.tracing import Trace
from warplab.checking import (
    EXACTLY,
    SECTOR,
    Wrong,
    exercise,
    kernel_of,
    launch,
    launch_for,
    number,
    quarters,
    require,
    require_close,
    traced,
    unwritten,
)
from warplab.lessons.attention import accuracy
from warplab.lessons.attention.visits import visits_of, wanted

LESSON = "09_attention"
BM, BN = 64, 32  # unequal, so that one cannot stand in for the other
MMAS_PER_STEP = 2 * BM * BN * 64 // (16 * 8 * 16)


def _summary(scores: Tensor, values: Tensor) -> tuple[float, float, Tensor]:
    if not len(scores):
        return -math.inf, 0.0, values.sum(0)
    terms = (scores - scores.max()).exp()
    return float(scores.max()), float(terms.sum()), terms @ values


@exercise(f"{LESSON}/merge")
def merge(function: Callable[..., Any]) -> str:
    cases = {
        "the larger peak on the left": (4, 3, 0),
        "the larger peak on the right": (4, 0, 3),
        "scores near 1,000": (4, 1000, 1001),
        "scores near −1,000": (4, -1001, -1000),
        "peaks 2,000 apart": (4, -1000, 1000),
        "no keys on the left": (0, 0, -1000),
        "no keys on the right": (9, -1000, 0),
    }
    for name, (cut, left, right) in cases.items():
        # Rounded to float32, so that an answer may work in either precision.
        scores = (torch.rand(9) + torch.where(torch.arange(9) < cut, left, right)).double()
        values = torch.randn(9, 5).double()
        halves = [_summary(scores[part], values[part]) for part in (slice(cut), slice(cut, 9))]
        merged = function(*((peak, total, out.clone()) for peak, total, out in halves))
        require(isinstance(merged, tuple | list) and len(merged) == 3, "Return (peak, total, out).")
        parts = zip(("peak", "total", "out"), merged, _summary(scores, values), strict=True)
        for part, *pair in parts:
            got, true = (torch.as_tensor(x, dtype=torch.float64) for x in pair)
            require_close(got, true, f"With {name}, for `{part}`", rtol=1e-5, atol=1e-5)
    return "Blocks can now share one query's keys, and merge at the end: that is Flash-Decoding."


@exercise(f"{LESSON}/traffic")
def traffic(bytes_loaded: Callable[..., int]) -> str:
    def require_bytes(real: int, by: str, *sizes: int) -> None:
        answer = number(bytes_loaded(*sizes), f"bytes_loaded{sizes}")
        require(
            answer == real,
            "For length = {:,}, d = {} and bm = {}, ".format(*sizes)
            + f"you predict {answer:,.12g} bytes, and {by} {real:,}.",
        )

    bytes_loaded(128, 64, 64)  # an untouched answer says so before anything is compiled
    launchers = load("attention/attention.py")
    for length in (256, 129, 127):
        with trace() as t:
            launchers.attention_mma(
                *accuracy.inputs((1, 1, length, 64), place="cpu"), tiling=launchers.Tiling()
            )
        real = SECTOR * (t.loads.global_sectors + t.async_copies.global_sectors)
        require_bytes(real, "a real kernel loaded", length, 64, launchers.Tiling().bm)
    for length, d, bm in [(1, 128, 16), (4097, 128, 32)]:
        rows = sum(min(bm, length - top) + 2 * length for top in range(0, length, bm))
        require_bytes(2 * d * rows, "the blocks need", length, d, bm)
    return "Those are the very bytes of the trace. They still grow with the square of the length."


def _run_triton(kernel: Any, qkv: list[Tensor], case: str, bn: int = BN, **mask: Any) -> Trace:
    """Launch a kernel of the lesson's form, and demand the result that `mask` describes."""
    require(dsl.python_function(kernel), "Pass the kernel, and keep its @triton.jit line.")
    _, heads, length, d = qkv[0].shape
    o, extra = unwritten(*qkv[0].shape, dtype=torch.half), [*mask.values()][1:]
    with traced(case, dict(zip("qkv", qkv, strict=True))) as t:
        kernel[-(-length // BM), heads](o, *qkv, length, *extra, D=d, BM=BM, BN=bn, num_stages=2)
    result = accuracy.compare(o, *qkv, **mask)
    require(result.ok, f"{case}, {result.summary}")
    return t


def _require_skipping(kernel: Any, length: int, case: str, **mask: Any) -> float:
    """No block may load a tile of keys that none of its queries sees. Returns the share visited."""
    qkv = accuracy.inputs((1, 1, length, 64), place="cpu")
    t = _run_triton(kernel, qkv, case, **mask)
    visits, needed, tiles = visits_of(t), wanted(length, **mask), 0
    for top in range(0, length, BM):
        seen = np.flatnonzero(needed[top : top + BM].any(0))
        loaded = np.flatnonzero(visits.fetched[top])
        tiles += seen[-1] // BN - seen[0] // BN + 1
        if loaded[0] <= seen[0] - BN or loaded[-1] >= seen[-1] + BN:
            raise Wrong(
                f"{case}, the result is right, but the program of queries {top} to "
                f"{min(top + BM, length) - 1} loads keys {loaded[0]} to {loaded[-1]}. They see "
                f"only keys {seen[0]} to {seen[-1]}, and a tile is {BN} keys."
            )
    steps = t.count("mma") / MMAS_PER_STEP
    require(
        steps <= tiles,
        f"{case}, the result is right, but it multiplies {steps:g} tiles, and {tiles} are needed. "
        "A masked load saves the bytes, and not the work: shorten the loop.",
    )
    return float(visits.fetched.mean())


@exercise(f"{LESSON}/skip")
def skip(kernel: Any) -> str:
    _run_triton(kernel, accuracy.hard_inputs(65)[1], "With hard heads of 65 tokens", causal=True)
    share = _require_skipping(kernel, 255, "With 255 tokens", causal=True)
    qkv = accuracy.inputs((1, 1, 70, 64), place="cpu")
    _run_triton(kernel, qkv, f"With 70 tokens, BM = {BM} and BN = {2 * BM}", 2 * BM, causal=True)
    return f"Right. With 255 tokens it visits {share:.0%} of the scores; with more that nears half."


@exercise(f"{LESSON}/window")
def window(kernel: Any) -> str:
    for size in (33, 34, 2, 1000):  # the first key that a program sees is first in a tile, or last
        case = f"With 191 tokens and a window of {size:,}"
        _require_skipping(kernel, 191, case, causal=True, window=size)
    case = "With hard heads of 129 tokens and a window of 5"
    _run_triton(kernel, accuracy.hard_inputs(129)[1], case, causal=True, window=5)
    return "Right, and a program's work no longer grows with the length."


def _require_in_registers(t: Trace, loads: int) -> None:
    require(not t.shared_requests, "The result is right, but do it without shared memory.")
    require(
        t.loads.global_requests <= loads and t.stores.global_requests <= 8,
        "The result is right, but do it in registers, with no more loads or stores.",
    )


@exercise(f"{LESSON}/peaks")
def peaks(lib: Any) -> str:
    kernel, row = kernel_of(lib, "row_peaks"), torch.arange(16)
    for shift in (0, 8):  # so that both of a lane's rows have a peak in each column
        for offset in (0, -1e38):
            scores = quarters(16, 16, most=4) * (1e36 if offset else 1) + offset
            scores[row, (row + shift) % 16] = 1e37 + offset + 1e35 * row
            expected = scores.amax(1).view(2, 8).repeat_interleave(4, 1).T.contiguous()
            case = "For `out[lane][0]` and `out[lane][1]`"
            t = launch_for(expected, kernel, 1, 32, scores, case=case, **EXACTLY)
    _require_in_registers(t, loads=8)
    shuffles = t.count("shfl")
    require(shuffles <= 4, f"The result is right, but takes {shuffles} shuffles, and 4 will do.")
    return "Two shuffles for a row, however wide the tile: the lane's own columns go first."


@exercise(f"{LESSON}/handover")
def handover(lib: Any) -> str:
    kernel = kernel_of(lib, "chain")
    q, k, v = (quarters(16, 16, most=1) for _ in range(3))
    halves = q.half(), k.half(), v.T.contiguous().half()
    t = launch_for(q @ k.T @ v, kernel, 1, 32, *halves, case="For (q @ k.T) @ v", **EXACTLY)
    _require_in_registers(t, loads=12)
    require(not t.count("shfl"), "The result is right, but no value needs to change lanes.")
    return "One product's result went into the next, and never left its lane."


@exercise(f"{LESSON}/turns")
def turns(lib: Any) -> str:
    kernel, steps = kernel_of(lib, "relay"), 5
    for groups in (2, 3):
        order, case = unwritten(groups * steps, dtype=torch.int32), f"With {groups} warpgroups"
        used = torch.zeros(1, dtype=torch.int32)
        try:
            t = launch(kernel, 1, 128 * groups, order, used, steps, case=case, outputs=(0, 1))
        except Wrong as complaint:
            if getattr(complaint.__cause__, "kind", None) != "race":
                raise
            raise Wrong(
                f"{case}, nothing makes one turn wait for the turn before it. The warpgroup that "
                "arrives and the one that waits must name the same barrier, and its count must "
                "take in the threads of both."
            ) from None
        right = [*range(groups)] * steps
        require(order.tolist() == right, f"{case}, the turns go {order.tolist()}, and not {right}.")
        waits, arrivals = (
            (t.count(f"bar.{verb}") + t.count(f"barrier.{verb}")) // 4
            for verb in ("sync", "arrive")
        )
        require(
            waits <= groups * steps + 1,
            f"{case}, the order is right, but there are {waits} waits for {groups * steps} turns. "
            "A warpgroup that passes the turn must go straight on.",
        )
        require(waits, f"{case}, the order is right, but nobody waits. Use `barrier_wait`.")
        require(
            waits == arrivals,
            f"{case}, the order is right, but there are {arrivals} arrivals and {waits} waits. "
            "Leave no barrier half full.",
        )
    return "Each warpgroup waits only for the one before it, and never for its own pass."
