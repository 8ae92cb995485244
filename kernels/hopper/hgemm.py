"""Launchers for lesson 6. Each takes (a, b, c), writes c = a @ b, and returns c.

a is [M, K], b is [K, N] and c is [M, N]: all float16 or all bfloat16, contiguous, with N and K
multiples of 8. CUDA tensors need a Hopper card (H100, H200), and CPU tensors run on the emulator.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from helpers import TensorMap, load

gemm_shape = load("common/gemm_shapes.py").gemm_shape
C_TYPES = load("ablation/config.py").C_TYPES
card = load("hopper/card.py")
fitted, choosing = load("hopper/fitted.py"), load("hopper/choosing.py")
_plans = load("hopper/plan.py")
Plan, BK = _plans.Plan, _plans.BK
ONE_STAGE = load("hopper/one_stage.cuh", arch="sm_90a")
PIPELINE = load("hopper/pipeline.cuh", arch="sm_90a")

DIARY_ROOM = 512

# Rungs 3 to 7. Each keeps the changes of those below it.
PLANS = {"ring": Plan()}
PLANS["wide"] = PLANS["ring"].but(bn=256)
PLANS["persistent"] = PLANS["wide"].but(persistent=True, group=16)
PLANS["multicast"] = PLANS["persistent"].but(cluster=2, group=8)  # the same band of 16 tiles
PLANS["overlap"] = PLANS["multicast"].but(overlap=True)
BEST = PLANS["overlap"]
FIRST_RUNGS = ("tma", "wgmma")

# The tiles that the ladder's kernel is good at, each with its speed in the main loop relative to the first.
CATALOGUE = {
    BEST: 1.0,
    BEST.but(bn=192): 0.97,
    BEST.but(bn=128, stages=6): 0.9,
    BEST.but(bm=64, bn=128, stages=8): 0.65,
    BEST.but(bm=64, bn=64, stages=8, cluster=1): 0.4,
}


@cache
def kernel(variant: Any, dtype: torch.dtype = torch.float16, diary: bool = False) -> Any:
    """The compiled kernel of a Plan, or of a rung's name."""
    if variant in FIRST_RUNGS:
        return ONE_STAGE[f"{variant}_hgemm<{C_TYPES[dtype]}>"]
    plan = PLANS.get(variant, variant).in_cpp(C_TYPES[dtype])
    return PIPELINE[f"pipelined_hgemm<{plan}, {DIARY_ROOM * diary}>"]


def _one_stage(name: str, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    m, n, k = gemm_shape(a, b, c)
    if not m * n * k:  # a tensor map cannot describe an empty matrix
        return c.zero_()
    launch = kernel(name, a.dtype)[Plan().tiles(m, n), 128]
    launch(TensorMap(a, (128, BK)), TensorMap(b, (BK, 64)), c, m, n, k)
    return c


def hgemm(
    a: Tensor,
    b: Tensor,
    c: Tensor,
    plan: Any,
    diary: Tensor | None = None,
    resident: int | None = None,
) -> Tensor:
    """Any variant of the pipelined kernel, exactly as asked.

    `resident` pretends that the card holds only so many blocks, so that persistent ones take
    several tiles of a small problem.
    """
    m, n, k = gemm_shape(a, b, c)
    if not m * n * k:
        return c.zero_()
    blocks = plan.tiles(m, n)
    if plan.persistent:
        room = resident or card.resident(kernel(plan), plan, a.device)
        blocks = card.fewest_blocks(blocks, room, plan.cluster)
    boxes = (plan.bm, BK), (BK // plan.cluster, 64), (16, 64)
    launch = kernel(plan, a.dtype, diary is not None)[blocks, plan.threads, plan.shared_bytes]
    launch(*map(TensorMap, (a, b, c), boxes), c, m, n, k, diary)
    return c


@lru_cache(maxsize=1024)
def best_plan(m: int, n: int, sms: int) -> Any:
    """The plan whose waves of tiles take the least time on a card with this many SMs."""

    def time(plan: Any) -> float:
        return -(-plan.tiles(m, n) // sms) * plan.bm * plan.bn / CATALOGUE[plan]

    return min(CATALOGUE, key=time)


@lru_cache(maxsize=1024)
def best_variant(m: int, n: int, k: int, sms: int) -> Any:
    """The Plan or the Fit that `hgemm_best` runs."""
    return choosing.best(m, n, k, sms, [plan for plan in CATALOGUE if plan.cluster > 1])


def hgemm_best(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The first call with a new variant compiles it, which takes a second or two."""
    m, n, k = gemm_shape(a, b, c)
    if not m * n * k:
        return c.zero_()
    variant = best_variant(m, n, k, card.sms(a.device))
    return (hgemm if isinstance(variant, Plan) else fitted.hgemm)(a, b, c, variant)


LADDER: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    **{name: partial(_one_stage, name) for name in FIRST_RUNGS},
    **{name: partial(hgemm, plan=plan) for name, plan in PLANS.items()},
}


def timeline(a: Tensor, b: Tensor, c: Tensor, plan: Any) -> list[list[tuple[int, int]]]:
    """For each warpgroup of block 0, the cycle at which each activity (see diary.cuh) began."""
    diary = torch.zeros(plan.threads // 128, DIARY_ROOM, dtype=torch.int64, device=a.device)
    hgemm(a, b, c, plan, diary)
    rows = [[divmod(entry, 8) for entry in row if entry] for row in diary.tolist()]
    start = min((row[0][0] for row in rows if row), default=0)
    return [[(clock - start, activity) for clock, activity in row] for row in rows]
