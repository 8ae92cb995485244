"""Lesson 4's pictures of numbers: overflow, a reduction, the online sum, and a mask."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, Rectangle

from helpers.pictures import style
from helpers.pictures.style import Picture

# The arguments between which float32's exp is neither 0 nor inf.
LOWEST, HIGHEST = math.log(2.0**-150), math.log(torch.finfo(torch.float32).max)
_BAD: dict[str, Any] = {
    "facecolor": style.WASTED_PALE,
    "edgecolor": style.WASTED,
    "hatch": style.WASTED_HATCH,
}


def overflow(x: torch.Tensor, naive: torch.Tensor, stable: torch.Tensor) -> Picture:
    """Each step of the two softmaxes of `x`, under the range in which exp works."""
    picture = Picture(height=3.9)
    panels = picture.subplot_mosaic([["ruler", "ruler"], ["naive", "stable"]], height_ratios=[1, 2])
    _ruler(panels["ruler"], x)
    lowered = x - x.max()
    direct = {"x": x, "": None, "exp": x.exp(), "÷ sum": naive}
    _steps(panels["naive"], "naive_softmax", direct, stable)
    steps = {"x": x, "− peak": lowered, "exp": lowered.exp(), "÷ sum": stable}
    _steps(panels["stable"], "stable_softmax", steps, stable)
    picture.caption("Read each table downward. Hatched: a number that float32 has lost, or nearly.")
    return picture


def _ruler(axes: Axes, x: torch.Tensor) -> None:
    reach = max(160, float(x.abs().max()) + 10)
    zones = [(-reach, LOWEST, "exp gives 0"), (HIGHEST, reach, "exp gives inf")]
    axes.axvspan(LOWEST, HIGHEST, color=style.USEFUL_PALE)
    for low, high, words in zones:
        axes.axvspan(low, high, linewidth=0, **_BAD)
        axes.text((low + high) / 2, 2.05, words, ha="center", va="bottom")
    axes.plot(x, [1.4] * len(x), "o", color=style.INK, markeredgecolor="white")
    axes.plot(x - x.max(), [0.6] * len(x), "s", color=style.USEFUL, markeredgecolor="white")
    axes.set(xlim=(-reach, reach), ylim=(0, 2), title="What exp is given\n")
    axes.set_xticks([LOWEST, -50, 0, 50, HIGHEST], [f"{LOWEST:.0f}", "-50", "0", "50", "88.7"])
    axes.set_yticks([1.4, 0.6], ["naive: x", "stable: x − peak"])
    axes.tick_params(axis="y", length=0)


def _steps(
    axes: Axes, title: str, steps: Mapping[str, torch.Tensor | None], right: torch.Tensor
) -> None:
    for row, (name, values) in enumerate(steps.items()):
        for column, value in enumerate([] if values is None else values.tolist()):
            lost = not math.isfinite(value) or (value == 0 and row > 1)
            lost |= name == "÷ sum" and not math.isclose(value, right[column], rel_tol=0.01)
            plain = {"facecolor": style.USEFUL_PALE if name == "÷ sum" else style.IDLE}
            axes.add_patch(
                Rectangle((column + 0.03, row + 0.06), 0.94, 0.88, **(_BAD if lost else plain))
            )
            text = "NaN" if math.isnan(value) else f"{value:.3g}" if row < 2 else _short(value)
            ground = {"facecolor": "white", "linewidth": 0, "pad": 1.5} if lost else None
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=9, bbox=ground)
    axes.set(xlim=(0, len(right)), ylim=(len(steps), 0), xticks=[], title=title)
    axes.set_yticks(np.arange(len(steps)) + 0.5, list(steps))
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def _short(value: float) -> str:
    if value == 0 or 0.001 <= value < 1:
        return f"{value:.3f}" if value else "0"
    return f"{value:.3g}" if 1 <= value < 1000 else f"{value:.0e}".replace("+", "")


def tiling(N: int = 10, M: int = 220, rows: int = 4, columns: int = 64) -> Picture:
    """How blocks and steps cut a matrix into tiles, with the parts that overhang it."""
    picture = Picture(height=2.7)
    axes = picture.subplots()
    blocks, steps = math.ceil(N / rows), math.ceil(M / columns)
    axes.add_patch(Rectangle((0, 0), steps * columns, blocks * rows, linewidth=0, **_BAD))
    for block in range(blocks):
        top, fill = block * rows, style.TINTS[block]
        axes.add_patch(Rectangle((0, top), M, min(rows, N - top), facecolor=fill))
        for step in range(steps):
            corner = (step * columns, top)
            axes.add_patch(Rectangle(corner, columns, rows, fill=False, edgecolor=style.INK))
            box = {"facecolor": "white", "linewidth": 0, "pad": 2}
            axes.text(
                (step + 0.5) * columns, top + 1, f"step {step}", ha="center", va="center", bbox=box
            )
    axes.set(xlim=(-1, steps * columns + 1), ylim=(blocks * rows + 0.2, -0.2), xlabel="column")
    axes.set_title(
        f"N = {N} rows and M = {M} columns, in tiles of BLOCK_N = {rows} by BLOCK_M = {columns}"
    )
    axes.set_xticks([*range(0, M, columns), M])
    axes.set_yticks(
        [(block + 0.5) * rows for block in range(blocks)], [f"block {b}" for b in range(blocks)]
    )
    axes.tick_params(axis="y", length=0)
    axes.set_frame_on(False)
    picture.caption(
        "The blocks run side by side; each takes its steps in order. Hatched: the parts of tiles "
        "that lie outside the matrix."
    )
    return picture


def butterfly(values: Sequence[int] = (3, 1, 4, 1, 5, 9, 2, 6)) -> Picture:
    """How lanes find their maximum by swapping with lane ^ 4, lane ^ 2 and lane ^ 1."""
    picture = Picture(height=2.9)
    axes = picture.subplots()
    lanes = np.arange(len(values))
    distances = [len(values) >> step for step in range(1, len(values).bit_length())]
    held = [np.array(values)]
    for step, distance in enumerate(distances):
        held.append(np.maximum(held[-1], held[-1][lanes ^ distance]))
        for lane in range(len(values)):
            for source in (lane, lane ^ distance):
                spreads = held[step][source] == max(values)
                colour, weight = (style.USEFUL, 2) if spreads else ("#BBBBBB", 1)
                axes.plot([source, lane], [step, step + 1], color=colour, lw=weight, zorder=weight)
    for step, row in enumerate(held):
        for lane, value in enumerate(row):
            fill = style.USEFUL_PALE if value == max(values) else style.IDLE
            box = {"boxstyle": "round,pad=0.35", "facecolor": fill, "edgecolor": style.PEER}
            axes.text(lane, step, str(value), ha="center", va="center", bbox=box)
    labels = ["each lane's own maximum", *(f"after a swap with lane ^ {d}" for d in distances)]
    axes.set_yticks(range(len(held)), labels)
    axes.set_xticks(lanes, [f"lane {lane}" for lane in lanes])
    axes.set(ylim=(len(held) - 0.7, -0.3), title=f"{len(values)} lanes agree on a maximum")
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    return picture


def online_step(
    row: torch.Tensor, width: int, states: Sequence[tuple[float, float]], step: int
) -> Picture:
    """Tile `step`, from 1. `states` holds (peak, total) after each tile."""
    (old_peak, old_total), (peak, total) = [(-math.inf, 0.0), *states][step - 1 : step + 1]
    start, end = (step - 1) * width, min(step * width, len(row))
    scores, places = row.numpy(), np.arange(len(row))
    terms = np.exp(scores[:end] - peak)
    picture = Picture(height=4.4)
    above, below = picture.subplots(2, sharex=True)
    for axes in (above, below):
        axes.axvspan(start - 0.5, end - 0.5, color=style.FOCUS, alpha=0.35, linewidth=0)
        for edge in range(width, len(row), width):
            axes.axvline(edge - 0.5, color="#CCCCCC", linewidth=0.8)

    above.plot(places[:end], scores[:end], "o", color=style.USEFUL)
    above.plot(places[end:], scores[end:], "o", color=style.PEER, fillstyle="none")
    above.hlines(peak, -0.5, end - 0.5, color=style.INK, linewidth=1)
    news = f"stays at {peak:.3g}"
    if peak > old_peak:
        news = f"rises from {old_peak:.3g} to {peak:.3g}" if start else f"is {peak:.3g}"
        above.hlines(old_peak if start else [], -0.5, start - 0.5, color=style.INK, ls=":", lw=1)
    above.set(ylabel="score", title=f"Tile {step}: the peak {news}")

    below.bar(places[:end], terms, 0.7, color=style.USEFUL)
    below.bar(places[:start], np.exp(scores[:start] - old_peak), 0.7, fill=False, ls=":", lw=1)
    factor, added = math.exp(old_peak - peak), terms[start:].sum()
    below.set(ylabel="exp(score − peak)", ylim=(0, 1.08), xlim=(-0.5, len(row) - 0.5))
    below.set_title(f"total = {old_total:.3f} × {factor:.3f} + {added:.3f} = {total:.3f}")
    tiles = range(len(states))
    below.set_xticks([(k + 0.5) * width - 0.5 for k in tiles], [f"tile {k + 1}" for k in tiles])
    below.tick_params(axis="x", length=0)
    picture.caption(
        "Yellow: the tile being read. Hollow dots are still unread. The total is the sum of the "
        "bars; dotted outlines are the bars as they stood one tile earlier."
    )
    return picture


def masked_result(scores: torch.Tensor, result: torch.Tensor, tile: int) -> Picture:
    """A masked matrix with its tile edges, its right softmax, and a kernel's."""
    scores, result = scores.cpu(), result.cpu()
    picture = Picture(height=3.6)
    blues = LinearSegmentedColormap.from_list("blues", [style.USEFUL_PALE, style.USEFUL])
    lost = result.isnan().any(1)
    shown = {
        f"The scores, in tiles {tile} wide": scores,
        "torch.softmax": scores.softmax(1).log(),
        f"The kernel: {int(lost.sum())} rows of NaN": result.log(),
    }
    panels = picture.subplots(1, 3, sharey=True)
    for axes, (title, values) in zip(panels, shown.items(), strict=True):
        low, high = (-3, 3) if values is scores else (-8, -2)
        axes.imshow(values, cmap=blues, vmin=low, vmax=high, interpolation="nearest")
        axes.set(title=title, xlabel="column")
        axes.spines[:].set_visible(True)
    for edge in range(tile, scores.shape[1], tile):
        panels[0].axvline(edge - 0.5, color=style.INK, linewidth=0.8)
    edges = np.flatnonzero(np.diff(lost.numpy(), prepend=False, append=False)) - 0.5
    for top, bottom in edges.reshape(-1, 2):
        panels[2].axhspan(top, bottom, linewidth=0, **_BAD)
    panels[0].set_ylabel("row")
    keys = [
        Patch(facecolor=style.USEFUL, label="a number; darker is larger"),
        Patch(facecolor="white", edgecolor=style.PEER, label="masked: −inf going in, 0 coming out"),
        Patch(label="NaN", **_BAD),
    ]
    picture.legend(handles=keys, loc="outside upper center", ncols=3)
    return picture
