"""Lesson 9's challenge: the whole mma.sync kernel."""

from typing import Any

import torch
from torch import Tensor

from warplab.checking import exercise, kernel_of, require_close, traced, unwritten
from warplab.checking.challenges import Challenge, Run, Tensors, constants
from warplab.lessons.attention import accuracy

D = 64


def _output_first(library: Any) -> Run:
    kernel = kernel_of(library, "attend")
    bm, threads = constants(library, "BM", "THREADS")

    def run(o: Tensor, q: Tensor, k: Tensor, v: Tensor) -> None:
        queries, keys = q.shape[-2], k.shape[-2]
        kernel[(-(-queries // bm), q.shape[:-2].numel()), threads](o, q, k, v, queries, keys)

    return run


def launcher(library: Any) -> accuracy.Attention:
    """A function of (q, k, v) that launches a cell's `attend` as its BM and THREADS ask."""
    run = _output_first(library)

    def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        run(o := torch.empty_like(q), q, k, v)
        return o

    return attention


def _inputs(queries: int, keys: int) -> Tensors:
    """Among the ordinary queries are some whose scores all lie near 200, or near −200."""
    q, k, v = 2 * torch.randn(queries, D), torch.randn(keys, D), torch.randn(keys, D)
    k[:, 0], q[1::5, 0], q[2::5, 0] = 8, 200, -200
    return {"q": q.half(), "k": k.half(), "v": v.half()}


def _expected(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return torch.cat([accuracy.reference(rows, k, v).half() for rows in q.split(4096)])


CHALLENGE = Challenge(
    "09_attention/faster",
    _output_first,
    _inputs,
    _expected,
    shapes=[(1, 1), (70, 128), (261, 333)],
    full=(65536, 2048),
    pars=(1.15, 1.35, 1.6),
    tolerances={"rtol": 2**-8, "atol": 2**-8},
)
PARS = CHALLENGE.table()


def _require_hard_heads(library: Any) -> None:
    """The timed inputs are one head, in which no peak leaps. These need every rescaling."""
    names, (q, k, v) = accuracy.hard_inputs(d=D)
    q = q[:, :, :70].contiguous()
    run, o = _output_first(library), unwritten(*q.shape, dtype=torch.half)
    case = f"With {len(names)} heads of {q.shape[2]} queries and {k.shape[2]} keys"
    with traced(case, {"q": q, "k": k, "v": v}):
        run(o, q, k, v)
    for head, expected in enumerate(_expected(q, k, v)[0]):
        which = f"{case}, in head {head} ({names[head]})"
        require_close(o[0, head], expected, which, **CHALLENGE.tolerances)


@exercise(CHALLENGE.name)
def faster(library: Any) -> str:
    _require_hard_heads(library)
    return CHALLENGE.judge(library)
