"""Diagrams of the HGEMM: its tiles, and the ring of stages."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch, Rectangle

from helpers.pictures.style import FOCUS, IDLE, INK, PEER, USEFUL_PALE, Picture

TILES_ACROSS = 4


def tiles_picture(config: Any) -> Picture:
    """C cut into block tiles, a block tile into warp tiles, and a warp tile into mma tiles."""
    bm, bn, wm, wn = config.bm, config.bn, config.wm, config.wn
    levels = [
        ("C: a tile for each block", (TILES_ACROSS * bm, TILES_ACROSS * bn), (bm, bn)),
        (f"A block: {config.threads // 32} warps", (bm, bn), (wm, wn)),
        (f"A warp: {wm // 16 * (wn // 8)} mma tiles", (wm, wn), (16, 8)),
    ]
    operands = [
        "A and B are in global memory",
        f"{bm} × {config.bk} of A and {config.bk} × {bn} of B\nare in shared memory",
        f"{wm} × 16 of A and 16 × {wn} of B\nare in registers",
    ]
    picture = Picture(height=3.3)
    panels = picture.subplots(1, 3)
    for axes, (title, whole, part), text in zip(panels, levels, operands, strict=True):
        _draw_grid(axes, whole, part)
        axes.set(title=title, xlabel=text)
    for outer, inner, (_, whole, part) in zip(panels, panels[1:], levels, strict=False):
        for y in (0, part[0]):
            link = ConnectionPatch((whole[1], y), (0, y), outer.transData, inner.transData)
            link.set(color=PEER, linestyle=":", in_layout=False)
            picture.add_artist(link)
    picture.caption("Each yellow tile is enlarged in the next panel.")
    return picture


def _draw_grid(axes: Axes, whole: tuple[int, int], part: tuple[int, int]) -> None:
    (rows, columns), (height, width) = whole, part
    axes.set_facecolor(USEFUL_PALE)
    axes.hlines(np.arange(0, rows, height), 0, columns, color="white")
    axes.vlines(np.arange(0, columns, width), 0, rows, color="white")
    axes.add_patch(Rectangle((columns - width, 0), width, height, fc=FOCUS, ec=INK, zorder=3))
    label = f"{height}\n×\n{width}"
    axes.text(columns - width / 2, height / 2, label, ha="center", va="center", fontsize=8)
    axes.set(xlim=(0, columns), ylim=(rows, 0), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def schedule(stages: int, steps: int, latency: float) -> tuple[list[float], list[float]]:
    """When `main_loop` starts each step's copy and its multiply, if a multiply takes 1."""
    copies, multiplies, now = [0.0] * (stages - 1), [], 0.0
    for step in range(steps):
        if stages > 1:
            now = max(now, copies[step] + latency)
        copies.append(now)
        now = max(now, copies[step] + latency)
        multiplies.append(now)
        now += 1
    return copies[:steps], multiplies


def pipeline_picture(steps: int = 6, latency: float = 1.6) -> Picture:
    """A sketch of the main loop with 1, 2 and 3 stages."""
    picture = Picture(height=3.9)
    for stages, axes in enumerate(picture.subplots(3, height_ratios=[2, 3, 4], sharex=True), 1):
        copies, multiplies = schedule(stages, steps, latency)
        for step in range(steps):
            for row, start, length, colour, word in (
                (step % stages, copies[step], latency, IDLE, "copy"),
                (stages, multiplies[step], 1, USEFUL_PALE, "mma"),
            ):
                axes.barh(row, length, 0.85, start, color=colour, edgecolor=PEER)
                text = f"{word} {step}"
                axes.text(start + length / 2, row, text, ha="center", va="center", fontsize=8)
        axes.set_yticks(range(stages + 1), [*(f"stage {s}" for s in range(stages)), "tensor cores"])
        axes.set(title=f"stages = {stages}", xticks=[], ylim=(stages + 0.6, -0.6))
    axes.set_xlabel("time →")
    picture.caption(
        f"A sketch, not a measurement: a copy is drawn {latency} times as long as a multiply. "
        "Each gap in the blue row is a wait for memory."
    )
    return picture
