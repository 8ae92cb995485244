"""Turns a trace into a complaint that names the line and the lane at fault."""

from typing import Any

import numpy as np
import torch

from helpers.course.exercises import Wrong, require


def who_wrote(trace: Any, name: str, element: int) -> str:
    """The line, lane, warp and block of the first store to an element, in words."""
    touched = trace.touched(name, kind="store")
    block, warp, lane = (
        int(getattr(touched, of).flat[element]) for of in ("block", "warp", "lane")
    )
    for site in trace.where(space="global", kind="store", array=name):
        for request in site.requests_of(block=block):
            into = 4 * element - request.offsets[lane]
            if request.warp == warp and request.active[lane] and 0 <= into < request.width:
                return f"lane {lane} of warp {warp} in block {block}, on line {site.line}"
    return f"lane {lane} of warp {warp} in block {block}"


def stores_to(trace: Any, name: str, like: torch.Tensor) -> np.ndarray:
    """How often each element was stored to."""
    if not len(trace.where(space="global", kind="store", array=name)):
        return np.zeros(like.numel(), int)
    return trace.touched(name, kind="store").count.ravel()


def require_right(
    trace: Any, name: str, actual: torch.Tensor, expected: torch.Tensor, case: str
) -> None:
    """Complain of the first wrong element: who wrote it, or that nobody did."""
    wrong = ~torch.isclose(actual, expected, rtol=1e-5, atol=1e-5).flatten()
    if not wrong.any():
        return
    first = int(wrong.nonzero()[0])
    element = name + "".join(f"[{i}]" for i in np.unravel_index(first, actual.shape))
    tally = f"Wrong elements: {int(wrong.sum()):,} of {len(wrong):,}."
    require(stores_to(trace, name, actual)[first], f"{case}, no thread wrote `{element}`. {tally}")
    got, want = (float(tensor.flatten()[first]) for tensor in (actual, expected))
    raise Wrong(
        f"{case}, `{element}` is {got:.6g} and should be {want:.6g}. It was written by "
        f"{who_wrote(trace, name, first)}. {tally}"
    )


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
