"""The wiring of a warp's shuffles, found by changing one lane's value at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Rectangle

from helpers.hardware import WARP
from helpers.pictures import style
from helpers.pictures.lettering import counted, write
from helpers.pictures.style import Picture

_HALF = 0.2  # of a box's height
_NUDGE = 64  # enough to make a lane's value the largest, or the smallest


def wiring(step: Any, distance: int) -> np.ndarray:
    """[to, from]: how strongly a lane's value moves another's, in `step(out, x, distance)`.
    In a sum, that is how often it is added."""
    x = (
        torch.arange(1.0, WARP + 1)
        + torch.stack([n * torch.eye(WARP) for n in (0, 1, -1)]) * _NUDGE
    )
    out = torch.full_like(x, torch.nan)
    step[3 * WARP, WARP](out, x, distance)
    return (out[1:] - out[0]).abs().amax(0).double().numpy().T / _NUDGE


def wires(step: Any, distances: Sequence[int], x: torch.Tensor, lane: int) -> Picture:
    """What each lane holds after a step at each distance, and all that flows into `lane`."""
    rows = [x]
    for distance in distances:
        rows.append(torch.full([WARP], torch.nan))
        step[1, WARP](rows[-1], rows[-2], distance)
    steps = [wiring(step, distance) for distance in distances]
    shares = [np.eye(WARP)[lane]]  # for each row: how often each of its values is in the result
    for weights in reversed(steps):
        shares.insert(0, shares[0] @ weights)
    adds = bool(np.isclose(shares[0] @ x.numpy(), rows[-1][lane].item()))

    picture = Picture(height=0.9 + 0.5 * len(rows))
    axes = picture.subplots()
    for row, weights in enumerate(steps):
        for chosen, look in ((False, {"color": "#D4D4D4", "lw": 0.6}), (True, {"lw": 1.2})):
            lines = [
                [(source, row + _HALF), (target, row + 1 - _HALF)]
                for target, source in zip(*np.nonzero(weights), strict=True)
                if bool(shares[row + 1][target]) == chosen
            ]
            axes.add_collection(LineCollection(lines, **{"color": style.USEFUL} | look))
    boxes, fills = [], []
    for row, values in enumerate(rows):
        for place, value in enumerate(values.tolist()):
            boxes.append(Rectangle((place - 0.46, row - _HALF), 0.92, 2 * _HALF))
            fills.append(style.USEFUL_PALE if shares[row][place] else style.IDLE)
            weight = "bold" if shares[row][place] else "normal"
            text = f"{value:g}" if len(f"{value:g}") <= 4 else "…"  # more would not fit the box
            write(axes, place, row + 0.02, text, size=7.5, weight=weight)
    fills[lane - WARP] = style.FOCUS
    axes.add_collection(PatchCollection(boxes, facecolors=fills, zorder=3))
    axes.set(xlim=(-0.6, WARP - 0.4), ylim=(len(rows) - 0.7, -0.3), xticks=range(WARP))
    axes.set_yticks(range(len(rows)), ["at first", *(f"distance {d}" for d in distances)])
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8)
    axes.spines[:].set_visible(False)
    axes.set_title("What each lane holds")
    picture.caption(f"Lane {lane} ends with {rows[-1][lane]:g}. {_made_of(shares[0], adds)}")
    return picture


def _made_of(shares: np.ndarray, adds: bool) -> str:
    lanes = np.flatnonzero(shares)
    if not len(lanes) or np.isnan(shares).any():
        return "That is no sum of the first row."
    span = f"lanes {lanes[0]} to {lanes[-1]}" if len(lanes) == np.ptp(lanes) + 1 > 1 else ""
    which = span or (f"lane {lanes[0]}" if len(lanes) == 1 else counted(len(lanes), "lane"))
    if not adds:
        return f"That depends on {which} of the first row, but is not their sum."
    if (shares % 1).any():
        times = ", with weights"
    elif len(lanes) == 1:
        times = "" if shares[lanes[0]] == 1 else f", taken {shares[lanes[0]]:g} times"
    else:
        times = ", each taken once" if (shares[lanes] == 1).all() else ", some taken more than once"
    return f"That comes from {which} of the first row{times}."
