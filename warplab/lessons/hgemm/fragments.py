"""Which lane holds which element: the fragments of `mma` and `ldmatrix`, from real launches."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from helpers.pictures.digits import stamp
from helpers.pictures.style import FOCUS, IDLE, INK, TINTS, USEFUL_PALE, Picture
from helpers.tracing import Trace


def draw_cells(axes: Axes, numbers: np.ndarray, colours: np.ndarray, title: str) -> None:
    """A matrix with a number in each cell (none if negative), ruled into 8 x 8 quarters."""
    rows, columns = numbers.shape
    axes.imshow(colours)
    y, x = np.nonzero(numbers >= 0)
    stamp(axes, x, y, numbers[y, x], 0.42)
    for lines, count, span in ((axes.hlines, rows, columns), (axes.vlines, columns, rows)):
        lines(np.arange(count + 1) - 0.5, -0.5, span - 0.5, color="white", linewidth=0.8)
        lines(np.arange(0, count + 1, 8) - 0.5, -0.5, span - 0.5, color=INK, clip_on=False)
    axes.set(title=title, xticks=range(0, columns, 4), yticks=range(0, rows, 4))
    axes.tick_params(length=0, labelsize=8)


def highlight(lanes: np.ndarray, lane: int) -> np.ndarray:
    colours = np.where((lanes // 4 % 2 == 0)[..., None], to_rgb(USEFUL_PALE), to_rgb(IDLE))
    colours[lanes == lane] = to_rgb(FOCUS)
    return colours


def mma_lanes(trace: Trace, lane: int) -> Picture:
    """Who touched each element of the three tensors, in a launch of one warp."""
    picture = Picture(height=4.3)
    panels = picture.subplots(1, 3, width_ratios=[2, 1, 1])
    titles = ["A: 16 × 16", "B: 16 × 8", "C: 16 × 8"]
    for axes, name, title in zip(panels, trace.launches[-1].arrays, titles, strict=False):
        lanes = trace.touched(name).lane
        draw_cells(axes, lanes, highlight(lanes, lane), title)
    picture.caption(
        "Each element shows the lane that loaded or stored it. Yellow is the chosen lane's "
        "fragment; the shading tells apart groups of four lanes."
    )
    return picture


def ldmatrix_lanes(trace: Trace, received: torch.Tensor, lane: int) -> Picture:
    """`received` is [32, 8]: the values that each lane got from a tile that holds 0 to 255."""
    offsets = trace.where(opcode="ldmatrix")[0].first.offsets
    named = np.full(256, -1)
    named[offsets // 2] = range(32)
    holder, register = np.full(256, -1), np.zeros(256, dtype=int)
    holder[received.cpu().numpy()] = np.arange(32)[:, None]
    register[received.cpu().numpy()] = np.arange(8) // 2

    tints = np.array([to_rgb(tint) for tint in TINTS])[register]
    given, got = tints.copy(), tints.copy()
    given[offsets[lane] // 2 :][:8] = got[holder == lane] = to_rgb(FOCUS)
    picture = Picture(height=4.4)
    left, right = picture.subplots(1, 2)
    draw_cells(left, named.reshape(16, 16), given.reshape(16, 16, 3), "In: each lane names a row")
    draw_cells(right, holder.reshape(16, 16), got.reshape(16, 16, 3), "Out: who receives what")
    picture.caption(
        "Both sides are the same tile in shared memory. Left: the lane that gave the address of "
        "each run of 8 elements. Right: the lane that received each element. Each quarter goes "
        "to one register; yellow is the chosen lane."
    )
    return picture
