"""An estimate as a profiler's summary: the busy units, the waits, and the costly lines."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.transforms import blended_transform_factory

from helpers.estimating.steps import NO_LIMIT, Step, figures, mark_of
from helpers.pictures.style import INK, USEFUL, USEFUL_PALE, Picture, note_panel
from ptxemu.model import l1, latency, pipeline, prediction

Key = TypeVar("Key")

ROWS, LINES, COLUMNS = 6, 5, 84
SMALLEST = 0.02
ESTIMATED_HATCH = ".."  # a measured bar is solid
WAITS = {
    latency.ISSUING: "nothing (working)",
    latency.ARITHMETIC: "an earlier result",
    latency.GLOBAL: "global memory",
    latency.SHARED: "shared memory",
    latency.BARRIER: "a barrier",
    pipeline.LOADS: "a copy to arrive",
    pipeline.STORES: "a copy to leave",
    pipeline.MULTIPLYING: "a wgmma to end",
    prediction.CHANGE: "its block to start",
}


def summary(name: str, step: Step, captions: Sequence[str]) -> Picture:
    if step.prediction is None or step.limit == NO_LIMIT:
        picture = Picture(height=1.0)
        note_panel(picture.subplots(), f"The model has no picture of {step.name}.")
    else:
        picture = _panels(name, step)
    for caption in captions:
        picture.caption(caption)
    return picture


def _panels(name: str, step: Step) -> Picture:
    lines = _notable(step.lines, LINES)
    heights = [0.27 * ROWS, 0.27 * max(len(lines), 1), 0.4]
    picture = Picture(height=sum(heights) + 1.3)
    time = (mark_of(step.doubts) or "about ") + figures(step.ms)
    title = f"{name}: {time} ms, bound by {step.limit}"
    picture.suptitle(title, x=0.006, ha="left", fontweight="bold", color=INK)
    grid = picture.add_gridspec(3, 2, height_ratios=heights)

    causes = {WAITS.get(cause, f"a turn at {cause}"): share for cause, share in step.waits.items()}
    for column, (title, shares) in enumerate(
        [("Units: how busy", step.busy), ("Warps wait for", causes)]
    ):
        axes, shown = picture.add_subplot(grid[0, column]), _notable(shares, ROWS)
        _bars(axes, title, list(shown.values()), list(map(_short, shown)), ROWS, 1.25)

    several = len({line.file for line in lines}) > 1
    places = [f"{PurePath(n.file).name if several else 'line'} {n.number}" for n in lines]
    unit = step.limit if step.prediction and step.prediction.costs.get(step.limit) else "latency"
    axes = picture.add_subplot(grid[1, :])
    _bars(
        axes, f"Costly lines: their shares of {unit}", list(lines.values()), places, len(lines), 7
    )
    for row, line in enumerate(lines):
        text = line.text if len(line.text) <= COLUMNS else line.text[: COLUMNS - 1] + "…"
        axes.text(1.45, row, text, va="center", family="monospace", fontsize=8.5, in_layout=False)

    axes = picture.add_subplot(grid[2, :])
    axes.set_axis_off()
    place = blended_transform_factory(picture.transFigure, axes.transAxes)
    advice = textwrap.fill(f"To try: {step.advice}", 115)
    axes.text(0.006, 0.5, advice, va="center", transform=place, in_layout=False)
    picture.caption(step.residency)
    return picture


def _short(label: str) -> str:
    return label.replace(l1.NAME, "L1, shared")


def _notable(shares: Mapping[Key, float], most: int) -> dict[Key, float]:
    """`shares` are in order, the largest first."""
    first = list(shares.items())[:most]
    return dict(first[:1] + [item for item in first[1:] if item[1] >= SMALLEST])


def _bars(
    axes: Axes, title: str, shares: list[float], labels: list[str], rows: int, width: float
) -> None:
    style: dict[str, Any] = {"color": USEFUL_PALE, "edgecolor": USEFUL, "hatch": ESTIMATED_HATCH}
    bars = axes.barh(range(len(shares)), shares, 0.7, **style)
    axes.bar_label(bars, [f"{share:.0%}" for share in shares], padding=3, fontsize=9)
    axes.set_yticks(range(len(shares)), labels)
    axes.set(xlim=(0, width), ylim=(max(rows, 1) - 0.4, -0.6), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_title(title)
