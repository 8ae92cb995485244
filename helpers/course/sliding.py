"""Draws an experiment at more settings than a handout prints, for the sliders of its web page."""

import base64
import io
import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice, product, zip_longest
from typing import Any

import PIL.Image
from IPython.utils.capture import capture_output

from helpers import doubts
from helpers.course.frames import Frame, Setting, describe

BUDGET = "WARPLAB_FRAMES"  # `warplab export` sets it to [the most frames, the most seconds]
SLIDERS = "application/vnd.warplab.sliders+json"
DPI = 125

Place = tuple[int, ...]  # a setting, as the position of each control


def _spread(count: int) -> Iterator[int]:
    """0 to count - 1, so that those given so far always span the range: the ends, then middles."""
    yield from dict.fromkeys([0, count - 1])
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]


def _one_move_from(base: Place, sizes: Sequence[int]) -> Iterator[Place]:
    """The controls take turns, so that each of them gets some positions."""
    for positions in zip_longest(*map(_spread, sizes)):
        for axis, position in enumerate(positions):
            if position is not None:
                yield (*base[:axis], position, *base[axis + 1 :])


def offered(sizes: Sequence[int], printed: Sequence[Place], most: int) -> list[Place]:
    """The whole grid if it fits, or else one move from a printed setting. The most wanted first."""
    moves = (place for base in printed for place in _one_move_from(base, sizes))
    rest = product(*map(range, sizes)) if math.prod(sizes) <= most else ()
    places = dict.fromkeys(printed)
    for place in chain(moves, rest):
        if len(places) >= most:
            break
        places[place] = None
    return list(places)


def webp(png: bytes) -> bytes:
    """The same pixels, in under half of the bytes."""
    with PIL.Image.open(io.BytesIO(png)) as image:
        image.save(buffer := io.BytesIO(), "webp", lossless=True, method=2, quality=40)
    return buffer.getvalue()


def _entry(frame: Frame) -> dict[str, Any]:
    if frame.note:
        return {"title": frame.note.title, "text": frame.note.text}
    return {"webp": base64.b64encode(webp(frame.png or b"")).decode()}


def sliders(
    name: str,
    controls: Mapping[str, str | list[Any]],
    shown: Sequence[Setting],
    draw: Callable[[Setting, float], Frame],
) -> dict[str, Any] | None:
    """The output that follows the pictures of `shown`, if the export asked for one.

    Its first frames are those pictures, and hold only their place.
    """
    if not (budget := os.environ.get(BUDGET)) or not controls:
        return None
    most, seconds = json.loads(budget)
    deadline = time.monotonic() + seconds
    axes = {  # a text box offers the texts that are printed
        control: [*dict.fromkeys(one[control] for one in shown)] if isinstance(axis, str) else axis
        for control, axis in controls.items()
    }
    printed = [tuple(axes[control].index(one[control]) for control in axes) for one in shown]
    sizes = [len(axis) for axis in axes.values()]
    frames: list[dict[str, Any]] = [{"at": place} for place in printed]
    failures, was_cut = [], False
    for place in islice(offered(sizes, printed, most), len(printed), None):
        if was_cut := time.monotonic() > deadline:
            break
        setting = {control: axes[control][at] for control, at in zip(axes, place, strict=True)}
        try:
            with capture_output(), doubts.listening():  # the cell prints what it does in a PDF
                frames.append({"at": place, **_entry(draw(setting, DPI))})
        except Exception as error:  # the printed settings work, so the handout is still of use
            failures.append(f"{describe(setting)} ({type(error).__name__}: {error})")
    described = [
        {
            "name": control,
            "labels": {frame["at"][n]: str(axis[frame["at"][n]]) for frame in frames},
            "typed": isinstance(controls[control], str),
            "menu": all(isinstance(choice, str | bool) for choice in axis),
        }
        for n, (control, axis) in enumerate(axes.items())
    ]
    about = {"name": name, "controls": described, "frames": frames, "printed": len(printed)}
    return {SLIDERS: about | {"total": math.prod(sizes), "failures": failures, "cut": was_cut}}
