"""Pictures of what kernels computed."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from helpers.pictures import style
from helpers.pictures.lettering import counted
from helpers.pictures.style import Picture
from warplab.lessons.hierarchy.bars import measured


@measured
def survivors(totals: Sequence[tuple[int, Sequence[float]]]) -> Picture:
    """For each number of ones that was added up, the totals of several runs."""
    picture = Picture(height=2.9)
    axes = picture.subplots()
    sizes = [n for n, _ in totals]
    axes.plot(sizes, sizes, "--", color=style.PEER, label="the right answer")
    points = np.array([(n, total) for n, runs in totals for total in runs])
    axes.plot(*points.T, "o", color=style.USEFUL, alpha=0.5, label="one run of the kernel")
    axes.set(xscale="log", yscale="log", xlabel="ones to add up", ylabel="total")
    for axis in (axes.xaxis, axes.yaxis):
        style.plain_log_axis(axis)
    axes.grid()
    axes.legend()
    axes.set_title("On a real GPU")
    n, runs = totals[-1]
    picture.caption(f"For {n:,} ones, the runs gave {', '.join(f'{run:,.0f}' for run in runs)}.")
    return picture


@measured
def scatter_of_sums(found: Mapping[str, Sequence[float]]) -> Picture:
    """The results of many runs of each kernel. "exact" holds the one sum in float64."""
    (exact,) = found["exact"]
    runs = {name: Counter(sums) for name, sums in found.items() if name != "exact"}
    picture = Picture(height=0.6 + 1.2 * len(runs))
    panels = picture.subplots(len(runs), sharex=True, squeeze=False)[:, 0]
    for axes, (name, counts) in zip(panels, runs.items(), strict=True):
        errors = np.array(list(counts)) - exact
        axes.axvline(0, color=style.PEER, linestyle="--", lw=1)
        axes.vlines(errors, 0, list(counts.values()), color=style.USEFUL, lw=2.5)
        axes.set(ylabel="runs", ylim=(0, None))
        different = counted(len(counts), "different result") if len(counts) > 1 else "one result"
        axes.set_title(f"{name}: {different} in {counts.total()} runs")
    panels[-1].set_xlabel(f"result, less the exact sum of {exact:,.4f}")
    return picture


def scan_in_pieces(out: torch.Tensor, tile: int) -> Picture:
    """A scan's result as the sum of two parts: where each tile starts, and the rest."""
    picture = Picture(height=2.4)
    starts = torch.cat([out.new_zeros(1), out[tile - 1 :: tile]])
    base = starts.repeat_interleave(tile)[: len(out)]
    parts = {"each tile's own scan": out - base, "+ the tiles before it": base, "= the scan": out}
    panels = picture.subplots(1, 3, sharey=True)
    for axes, (title, values) in zip(panels, parts.items(), strict=True):
        for number, piece in enumerate(values.split(tile)):
            edges = number * tile + np.arange(len(piece) + 1)
            axes.stairs(piece, edges, fill=True, color=style.TINTS[number % len(style.TINTS)])
        axes.stairs(values, color=style.INK, lw=0.9, baseline=None)
        axes.set(title=title, xlabel="element", xlim=(0, len(out)))
    picture.caption(f"Each colour is a tile of {tile} elements, and so one block's work.")
    return picture
