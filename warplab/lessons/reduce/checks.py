"""The checks of lesson 8's exercises. The small, friendly size comes first, where a bug hides."""

import random
from collections.abc import Callable
from itertools import product
from typing import Any

import torch

from helpers.hardware import WARP
from helpers.tracing import Trace
from warplab.checking import (
    EXACTLY,
    exercise,
    kernel_of,
    launch,
    launch_for,
    number,
    quarters,
    require,
    require_close,
    require_right,
    unwritten,
)
from warplab.lessons.reduce.diary import few_at_a_time
from warplab.lessons.reduce.teamwork import atomics, may_read_stale

LESSON = "08_reduce"
BINS = 300


def _require_shared_loading(t: Trace, name: str, n: int, case: str) -> None:
    """Each of the first n threads may load its own element, as often as it likes, and no other."""
    shape = t.launches[-1]
    own = all(
        (i := block * shape.block[0] + request.warp * WARP + lane) >= n
        or request.elements[lane] == i
        for site in t.where(space="global", kind="load", array=name)
        for block in range(shape.grid[0])
        for request in site.requests_of(block)
        for lane in request.active.nonzero()[0]
    )
    require(
        own,
        f"{case}, the result is right, but a thread reads elements of `{name}` that are not its "
        "own. Let each read its own, and share what it finds.",
    )


def _with_positives(n: int) -> list[torch.Tensor]:
    """Mixed signs with some zeros, the first and last positive; then none positive; then all."""
    x = quarters(n, most=64)
    x[2::7] = 0
    x[0] = x[-1] = 0.25
    return [x, -x.abs(), x.abs() + 1]


@exercise(f"{LESSON}/positives")
def positives(library: Any) -> str:
    kernel = kernel_of(library, "positives")
    for x in (x for n in (1, 300) for x in _with_positives(n)):
        n, kept = len(x), x[x > 0]
        out, count = unwritten(n), torch.zeros(1, dtype=torch.int32)
        case = f"With n = {n}, of which {len(kept)} are positive"
        t = launch(kernel, -(-n // 128), 128, out, count, x, n, case=case, outputs=(0, 1))
        require(count == len(kept), f"{case}, `*count` ends as {count.item()}.")
        found = out[: len(kept)].sort().values
        require_close(found, kept.sort().values, f"{case}, and both lists sorted", **EXACTLY)
        require(out[len(kept) :].isnan().all(), f"{case}, `out` was written beyond `*count`.")
        _require_shared_loading(t, kernel.parameters[2].name, n, case)
    return "Every positive element has a place of its own, whichever thread comes first."


@exercise(f"{LESSON}/any_block")
def any_block(library: Any) -> str:
    kernel = kernel_of(library, "block_sums")
    for threads in (256, 96, 1, 2, 3, 33, 513, 1023, 1024, random.randrange(34, 1023)):
        x, case = quarters(2, threads, most=256), f"With blocks of {threads:,} threads"
        t = launch_for(x.sum(1), kernel, 2, threads, x, case=case, **EXACTLY)
        require(not atomics(t), "The result is right, but keep the tree, and use no atomic.")
        warps = 2 * -(-threads // 32)
        adds = t.count("add.f32")
        require(
            adds <= 10 * warps + 40,  # in each of ten steps, a thread with no partner may add 0
            f"{case}, the result is right, but it is no tree: the warps issue {adds:,} additions. "
            "Let each step halve the numbers that are left.",
        )
    return "Right for every size of block that was tried, from 1 thread to 1,024."


@exercise(f"{LESSON}/warp_max")
def warp_max(library: Any) -> str:
    kernel = kernel_of(library, "warp_max")
    for n in (128, 100, 1, 33, 96, 191):
        x, case = torch.randn(n), f"With n = {n}"
        lowest = torch.full([n], -torch.inf)
        for values, kind in [(x.abs(), ""), (-x.abs() - 1, ", all negative"), (lowest, ", all −∞")]:
            expected = torch.stack([part.max() for part in values.split(32)])
            t = launch_for(
                expected, kernel, -(-n // 128), 128, values, n, case=case + kind, **EXACTLY
            )
    x = torch.eye(32).flatten()  # each lane has the largest once
    case = "With the largest in each lane in turn"
    t = launch_for(torch.ones(32), kernel, 8, 128, x, len(x), case=case, **EXACTLY)
    require(
        t.count("shfl") and not t.shared_requests and not atomics(t),
        "The result is right, but use shuffles, with no shared memory and no atomic.",
    )
    return "Right for a ragged end and for negative numbers, and every lane joins each shuffle."


@exercise(f"{LESSON}/last_block")
def last_block(library: Any) -> str:
    kernel = kernel_of(library, "dot")
    for blocks in (1, 5, 70):
        tickets = torch.zeros(1, dtype=torch.int32)
        for turn in ("first", "second"):
            a, b = quarters(2, 64 * blocks, most=4)
            case = f"With {blocks} block{'s' * (blocks > 1)}, in the {turn} launch"
            out, sums = unwritten(1), unwritten(blocks)
            t = launch(kernel, blocks, 64, out, sums, tickets, a, b, case=case, outputs=(0, 1, 2))
            require_right(t, kernel.parameters[0].name, out, (a @ b)[None], case, **EXACTLY)
        require(not tickets, f"{case}, `*tickets` is left as {tickets.item()}, and must be 0.")
        floats = [site for site in t.atomics if ".f" in site.opcode]
        require(not floats, "The result is right, but atomics on floats add in no set order.")
    _require_no_waiting(kernel)
    require(
        not may_read_stale(t),
        "The result is right here, but the last block may read an old sum on a GPU. It needs a "
        "fence of its own, a `__threadfence()` after the ticket and before the reads.",
    )
    return "Whichever block ends last adds up the sums, and leaves all ready for the next launch."


def _require_no_waiting(kernel: Any) -> None:
    """With room for one block, any wait gets stuck in one of the two orders of starting."""
    a, b = quarters(2, 64 * 3, most=4)
    watched = [parameter.name for parameter in kernel.parameters[:3]]
    for backwards, order in [(False, "from the first"), (True, "from the last")]:
        out, case = unwritten(1), f"If blocks run one at a time, {order}"
        with few_at_a_time(1, *watched, backwards=backwards) as diary:
            kernel[3, 64](out, unwritten(3), torch.zeros(1, dtype=torch.int32), a, b)
        require(
            not diary.stuck,
            f"{case}, block {diary.stuck.start} waits for ever. No block may wait for another.",
        )
        require_close(out[0], a @ b, case, **EXACTLY)


@exercise(f"{LESSON}/many_bins")
def many_bins(library: Any) -> str:
    kernel = kernel_of(library, "histogram")
    friendly = [(32, 32, 200), (256, 256, 5000)]
    for threads, top, n in [*friendly, (128, BINS, 9001), (512, BINS, 9001), (7, BINS, 400)]:
        x = torch.randint(top, [n], dtype=torch.int32)
        x[:top], x[-40:] = torch.arange(top), top - 1
        case = f"With blocks of {threads} threads, and values below {top}"
        counts = torch.ones(BINS, dtype=torch.int32)
        t = launch(kernel, 3, threads, counts, x, n, case=case)
        expected = 1 + x.bincount(minlength=BINS).int()
        require_close(counts, expected, f"{case}, and counts that start at 1")
        require(
            (used := atomics(t, "global")) <= 3 * BINS,
            f"{case}, the result is right, but it takes {used:,} global atomics. A block needs at "
            "most one for each bin.",
        )
    return f"Right for blocks that are smaller than the {BINS} bins, and for larger ones."


@exercise(f"{LESSON}/in_order")
def in_order(library: Any) -> str:
    kernel = kernel_of(library, "positives_in_order")
    for x in (x for n in (100, 1, 1024) for x in _with_positives(n)):
        n, kept = len(x), x[x > 0]
        out, count = unwritten(n), unwritten(1, dtype=torch.int32)
        case = f"With n = {n:,}, of which {len(kept):,} are positive"
        t = launch(kernel, 1, 1024, out, count, x, n, case=case, outputs=(0, 1))
        require(count != -1, f"{case}, no thread wrote `*count`.")
        require(count == len(kept), f"{case}, `*count` is {count.item()}.")
        require_close(out[: len(kept)], kept, case, **EXACTLY)
        require(out[len(kept) :].isnan().all(), f"{case}, `out` was written beyond `*count`.")
        require(
            not atomics(t),
            "The order is right on the emulator, but a GPU serves atomics in any order. Use none.",
        )
        _require_shared_loading(t, kernel.parameters[2].name, n, case)
    return "The positive elements keep their order, and no thread had to queue."


@exercise(f"{LESSON}/look_back")
def look_back(sum_before: Callable[..., Any]) -> str:
    boards = [kinds for n in range(5) for kinds in product(("own", "so far", "nothing"), repeat=n)]
    # No two sets of the first have one sum. In the second, a sum of 0 is not "nothing".
    for values, kinds in product([(1.0, 2.0, 4.0, 8.0), (0.0, -1.5, 0.0, 1.5)], boards):
        sums = values[: len(kinds)]
        notes = [(k, 0.0 if k == "nothing" else s) for k, s in zip(kinds, sums, strict=True)]
        start = max((i for i, kind in enumerate(kinds) if kind == "so far"), default=0)
        answer, call = sum_before(list(notes)), f"sum_before({notes})"
        if "nothing" in kinds[start:]:
            require(answer is None, f"`{call}` gave {answer!r}, but a sum is still missing.")
        else:
            require(answer is not None, f"`{call}` gave None, but there is no need to wait.")
            require(
                number(answer, call) == sum(sums[start:]),
                f"`{call}` gave {answer!r}, and should give {sum(sums[start:]):g}.",
            )
    return f"Right on all {len(boards)} boards of up to four notes."
