"""Turns a trace into a complaint that names the line and the lane at fault."""

from typing import Any

import numpy as np
import torch

from helpers.comparison import diff
from helpers.course.exercises import Wrong
from helpers.tracing import Trace
from warplab.checking.launching import launch
from warplab.checking.values import unwritten

EXACTLY: dict[str, Any] = {"rtol": 0, "atol": 0}


def who_wrote(trace: Any, name: str, element: int) -> str:
    """The line, lane, warp and block of the first store to an element, in words."""
    touched = trace.touched(name, kind="store")
    block, warp, lane = (
        int(getattr(touched, of).flat[element]) for of in ("block", "warp", "lane")
    )
    for site in trace.where(space="global", kind="store", array=name):
        for request in site.requests_of(block=block):
            into = request.itemsize * element - request.offsets[lane]
            if request.warp == warp and request.active[lane] and 0 <= into < request.width:
                return f"lane {lane} of warp {warp} in block {block}, on line {site.line}"
    return f"lane {lane} of warp {warp} in block {block}"


def stores_to(trace: Any, name: str, like: torch.Tensor) -> np.ndarray:
    """How often each element was stored to."""
    if not len(trace.where(space="global", kind="store", array=name)):
        return np.zeros(like.numel(), int)
    return trace.touched(name, kind="store").count.ravel()


def require_right(
    trace: Any,
    name: str,
    actual: torch.Tensor,
    expected: torch.Tensor,
    case: str,
    **tolerances: Any,
) -> None:
    """Complain as `diff` does, and say who wrote its worst element, or that nobody did."""
    if result := diff(actual, expected, **tolerances):
        return
    complaint = f"{case}, {result.summary}"
    if result.worst_index is None:
        raise Wrong(complaint)
    worst = int(np.ravel_multi_index(result.worst_index, actual.shape))
    element = name + "".join(f"[{i}]" for i in result.worst_index)
    if stores_to(trace, name, actual)[worst]:
        raise Wrong(f"{complaint} `{element}` was written by {who_wrote(trace, name, worst)}.")
    if len(trace.where(space="global", kind="atomic", array=name)):
        raise Wrong(f"{complaint} An atomic adds to what was there, and `{name}` is not cleared.")
    tally = f"Wrong elements: {result.wrong:,} of {actual.numel():,}."
    raise Wrong(f"{case}, no thread wrote `{element}`. {tally}")


def launch_for(
    expected: torch.Tensor,
    kernel: Any,
    grid: Any,
    block: Any,
    *inputs: Any,
    case: str,
    place: int = 0,
    **tolerances: Any,
) -> Trace:
    """`launch` with a fresh output as the argument at `place`, and `require_right` of that."""
    out = unwritten(*expected.shape, dtype=expected.dtype)
    arguments = [*inputs[:place], out, *inputs[place:]]
    t = launch(kernel, grid, block, *arguments, case=case, outputs=[place])
    require_right(t, kernel.parameters[place].name, out, expected, case, **tolerances)
    return t


def require_shared_out(trace: Any, name: str, actual: torch.Tensor, most: int, case: str) -> None:
    """Each element must be written once, and no thread may write more than `most` of them."""
    counts = stores_to(trace, name, actual)
    again = int(counts.argmax())
    if counts[again] > 1:
        raise Wrong(
            f"{case}, the result is right, but element {again} of `{name}` was written "
            f"{counts[again]} times, first by {who_wrote(trace, name, again)}. Once is enough."
        )
    touched = trace.touched(name, kind="store")
    writers = (touched.block * 1024 + touched.thread).ravel()
    _, firsts, shares = np.unique(writers, return_index=True, return_counts=True)
    if shares.max() > most:
        raise Wrong(
            f"{case}, the result is right, but one thread wrote {shares.max():,} elements, and its "
            f"share is at most {most}. It is {who_wrote(trace, name, firsts[shares.argmax()])}."
        )
