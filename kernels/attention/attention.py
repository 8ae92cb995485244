"""Launchers for lesson 9: softmax(q @ k.mT / sqrt(d)) @ v, forward only.

q, k and v are [batch, heads, length, d], with d of 64 or 128, and all float16 or all bfloat16. One
that is not contiguous is copied first. With `causal`, query i sees keys 0 to i. Scores must be
finite in float32. CUDA tensors run on their card, and CPU tensors on the emulator.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from helpers import LimitError, TensorMap, device, devices, hardware, load

C_TYPES = load("ablation/config.py").C_TYPES
card = load("hopper/card.py")
_plans = load("attention/plans.py")
Tiling, Schedule = _plans.Tiling, _plans.Schedule
MMA = load("attention/mma.cuh")
HOPPER = load("attention/hopper.cuh", arch="sm_90a")

MOST_ROWS = 2**30  # batch * heads * length
DIARY_ROOM = 128
TILINGS = (
    Tiling(),
    Tiling(bn=32, layout="swizzled"),  # for an SM with 100 KiB of shared memory
    Tiling(bm=64, bn=32, wm=16, layout="swizzled"),  # for a T4's 64 KiB
)


def _sm(place: torch.device) -> int:
    """The emulator stands for a Hopper card."""
    return devices.sm_of(place) if place.type == "cuda" else hardware.ROOMIEST.sm


@cache
def tiling_for(d: int, sm: int) -> Any:
    """The first of TILINGS of which an SM holds two blocks: one's softmax meets the other's mma."""

    def blocks(tiling: Any) -> int:
        return hardware.occupancy(sm, tiling.threads, 255, tiling.shared_bytes(d)).blocks

    return next(tiling for tiling in TILINGS if blocks(tiling) >= 2)


def schedule_for(d: int, causal: bool) -> Any:
    """Narrow heads have twice the softmax for each FLOP, and a third consumer helps to hide it.
    Under a causal mask its taller tiles lose more than that."""
    if d == 128:
        return Schedule()
    return Schedule(stages=4) if causal else Schedule(bm=192, bn=64, stages=4)


@cache
def kernel(
    plan: Any,
    d: int,
    dtype: torch.dtype = torch.float16,
    place: torch.device = device,
    diary: bool = False,
) -> Any:
    """The compiled kernel of a Tiling or a Schedule."""
    if isinstance(plan, Schedule):
        plan.check_room(d, 90)
        return HOPPER[f"hopper_attention<{plan.in_cpp(C_TYPES[dtype], d)}, {DIARY_ROOM * diary}>"]
    if dtype == torch.bfloat16 and _sm(place) < 80:
        raise LimitError(f"bf16 tensor cores need sm_80, and this is sm_{_sm(place)}. Use float16.")
    plan.check_room(d, _sm(place))
    return MMA[f"mma_attention<{plan.in_cpp(C_TYPES[dtype], d)}>"]


def attention_mma(
    q: Tensor, k: Tensor, v: Tensor, causal: bool = False, tiling: Any = None
) -> Tensor:
    """On mma.sync, for any card. `tiling` replaces the choice for the card."""
    o, q, k, v = _prepared(q, k, v, causal)
    batch, heads, length, d = q.shape
    tiling = tiling or tiling_for(d, _sm(q.device))
    launch = kernel(tiling, d, q.dtype, q.device)
    if blocks := batch * heads * -(-length // tiling.bm):
        launch[blocks, tiling.threads, tiling.shared_bytes(d)](
            o, q, k, v, batch * heads, length, causal
        )
    return o


def attention_hopper(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    schedule: Any = None,
    resident: int | None = None,
    diary: Tensor | None = None,
) -> Tensor:
    """On TMA and wgmma. `resident` pretends that the card holds only so many blocks."""
    o, q, k, v = _prepared(q, k, v, causal)
    batch, heads, length, d = q.shape
    schedule = schedule or schedule_for(d, causal)
    launch = kernel(schedule, d, q.dtype, q.device, diary is not None)
    if jobs := batch * heads * -(-length // schedule.bm):
        room = resident or card.sms(q.device)
        run = 2 if causal and jobs > room else 1
        waves = -(-jobs // (run * room))
        maps = [
            TensorMap(x.view(-1, length, d), (1, rows, 64))
            for x, rows in ((o, 16), (q, schedule.bm), (k, schedule.bn), (v, schedule.bn))
        ]
        launch[-(-jobs // (run * waves)), schedule.threads, schedule.shared_bytes(d)](
            *maps, batch * heads, length, causal, run, diary
        )
    return o


def attention_best(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """The fastest kernel that the tensors' card runs."""
    on_hopper = isinstance(q, Tensor) and _sm(q.device) == 90
    return (attention_hopper if on_hopper else attention_mma)(q, k, v, causal)


def timeline(
    q: Tensor, k: Tensor, v: Tensor, schedule: Any
) -> tuple[Tensor, list[list[tuple[int, int]]]]:
    """The result, and for each consumer of block 0, the cycle at which each activity began."""
    diary = torch.zeros(schedule.threads // 128, DIARY_ROOM, dtype=torch.int64, device=q.device)
    o = attention_hopper(q, k, v, schedule=schedule, diary=diary)
    start = int(diary[1:, 0].min()) // 8 * 8
    return o, [[divmod(entry - start, 8) for entry in row if entry] for row in diary[1:].tolist()]


def _prepared(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> list[Tensor]:
    """A fresh output, and the inputs as the kernels read them; or an error that says why not."""
    for name, x in zip("qkv", (q, k, v), strict=True):
        if not isinstance(x, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(x).__name__}.")
        if x.dim() != 4 or x.shape[3] not in (64, 128):
            raise ValueError(
                f"{name} must be [batch, heads, length, 64 or 128], not {list(x.shape)}."
            )
        if x.dtype not in C_TYPES:
            raise ValueError(f"{name} has dtype {x.dtype}; these kernels take float16 or bfloat16.")
        if x.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} asks for a gradient, and these kernels are forward only. Call them "
                "under torch.no_grad()."
            )
    for what in ("shape", "dtype", "device"):
        if len(set(found := [getattr(x, what) for x in (q, k, v)])) > 1:
            raise ValueError(f"q, k and v need one {what}, and have {', '.join(map(str, found))}.")
    if not isinstance(causal, bool):
        raise TypeError(f"causal is True or False, not {type(causal).__name__}.")
    if q.shape[:3].numel() > MOST_ROWS:
        raise ValueError(f"batch x heads x length may be at most {MOST_ROWS:,}.")
    inputs = [x.contiguous() if x.data_ptr() % 16 == 0 else _copy(x) for x in (q, k, v)]
    return [torch.empty_like(inputs[0]), *inputs]


def _copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)
