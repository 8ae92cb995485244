"""The reference, the standard that a kernel is held to, and inputs that break a careless one."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from helpers import device
from helpers.comparison import Diff, diff
from helpers.tables import Table

# The weights are rounded to 16 bits, and then the result is: twice `diff`'s usual room.
RTOL = {torch.float16: 2**-8, torch.bfloat16: 2**-5}

CPU = torch.device("cpu")
CHECKED_LENGTH = 270  # three steps or more of any kernel

Attention = Callable[..., Tensor]


def inputs(
    shape: Sequence[int], dtype: torch.dtype = torch.float16, place: Any = device
) -> list[Tensor]:
    """Random q, k and v, whose scores have a standard deviation of 1."""
    return [torch.randn(*shape, dtype=dtype, device=place) for _ in range(3)]


def reference(
    q: Tensor, k: Tensor, v: Tensor, causal: bool = False, window: int | None = None
) -> Tensor:
    """In float64. With `causal`, a query sees itself and what is before it, `window` at most."""
    scores = q.double() @ k.double().mT / math.sqrt(q.shape[-1])
    if causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).tril()
        scores.masked_fill_(~(seen.triu(1 - window) if window else seen), -math.inf)
    return scores.softmax(-1) @ v.double()


def compare(result: Tensor, *qkv: Tensor, room: float = 1, **mask: Any) -> Diff:
    q, k, v = qkv
    expected = reference(q, k, v, **mask)
    return diff(result.flatten(0, -2), expected.flatten(0, -2), rtol=room * RTOL[q.dtype])


def hard_inputs(
    length: int = 150, d: int = 64, dtype: torch.dtype = torch.float16
) -> tuple[list[str], list[Tensor]]:
    """Descriptions, and q, k and v on the CPU with one head for each, so one launch tries all."""
    place = torch.arange(length)
    # The first column of k, which meets sqrt(d) in q: it is added to every score of that key.
    offsets = {
        "random scores": 0 * place,
        "scores near −1,000": 0 * place - 1000,
        "scores near 1,000": 0 * place + 1000,
        "a spike of 100 at the first key": 100 * (place == 0),
        "a spike of 100 at the last key": 100 * (place == length - 1),
        "scores that rise from 0 to 60": 60 * place / length,
    }
    q, k, v = inputs((1, len(offsets), length, d), dtype, "cpu")
    q[..., 0], k[0, ..., 0] = math.sqrt(d), torch.stack([*offsets.values()])
    return list(offsets), [q, k, v]


@contextmanager
def _same_draw() -> Iterator[None]:
    """So that a kernel near the limit does not pass and fail by turns."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        yield


def check(attention: Attention, d: int = 64, place: Any = CPU, **mask: Any) -> Diff:
    """What stands behind a tick or a speed: two heads of a ragged length. Some warps have random
    scores, and the others ones that rise from −1,000, which need every mask and rescaling.
    The second head starts with a spike, which no later tile's peak may replace."""
    with _same_draw():
        q, k, v = (x.to(place) for x in inputs((1, 2, CHECKED_LENGTH, d), place=CPU))
    token = torch.arange(CHECKED_LENGTH, device=place)
    q[..., 0], k[..., 0] = math.sqrt(d) * (token // 32 % 2), 60 * token / CHECKED_LENGTH - 1000
    k[0, 1, 0, 0] = -800
    return compare(attention(q, k, v), q, k, v, **mask)


def report(**kernels: Attention) -> Table:
    """How each function of (q, k, v) fares on each hard head."""
    with _same_draw():
        names, qkv = hard_inputs()
    results = [kernel(*(x.to(device) for x in qkv)).cpu() for kernel in kernels.values()]

    def verdict(result: Tensor, head: int) -> str:
        q, k, v = (x[:, head] for x in qkv)
        if compare(result[:, head], q, k, v):
            return "✓"
        error = (result[:, head] - reference(q, k, v)).abs().max()
        return "✗ gives NaN" if error.isnan() else f"✗ off by {error:.2g}"

    rows = [[name, *(verdict(one, head) for one in results)] for head, name in enumerate(names)]
    note = f"Each head has {qkv[0].shape[2]} tokens. ✓: as near to float64 as float16 allows."
    return Table(["A head of", *kernels], rows, note)
