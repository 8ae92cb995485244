"""An estimate as a profiler's summary: the busy units, the waits, and the costly lines."""

import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from helpers.estimating.steps import Step, figures
from helpers.pictures.style import INK, USEFUL, USEFUL_PALE, Picture, note_panel
from ptxemu.model import latency, prediction

ROWS, LINES = 6, 5
SMALLEST = 0.02
ESTIMATED_HATCH = ".."  # a measured bar is solid
WAITS = {
    latency.ISSUING: "nothing: it issues",
    latency.ARITHMETIC: "an earlier result",
    latency.GLOBAL: "global memory",
    latency.SHARED: "shared memory",
    latency.BARRIER: "a barrier",
    prediction.CHANGE: "its block to start",
}


def summary(name: str, step: Step, captions: Sequence[str]) -> Picture:
    if step.prediction is None:
        picture = Picture(height=1.0)
        note_panel(picture.subplots(), f"The model has no picture of {step.name}.")
    else:
        picture = _panels(name, step)
    for caption in captions:
        picture.caption(caption)
    return picture


def _panels(name: str, step: Step) -> Picture:
    lines = [(line, share) for line, share in step.lines.items() if share >= SMALLEST][:LINES]
    heights = [2.1, 0.45 + 0.24 * max(len(lines), 1), 0.5]
    picture = Picture(height=sum(heights) + 0.45)
    title = f"{name}: about {figures(step.ms)} ms, bound by {step.limit}"
    picture.suptitle(title, x=0.006, ha="left", fontweight="bold", color=INK)
    top, middle, bottom = picture.subfigures(3, height_ratios=heights)
    busy, waits = top.subplots(1, 2)
    _bars(busy, "How busy each unit is", step.busy, step.limit)
    causes = {WAITS.get(cause, f"its turn: {cause}"): share for cause, share in step.waits.items()}
    _bars(waits, "What a block's slowest warp waits for", causes, next(iter(causes)))

    several = len({line.file for line, _ in lines}) > 1
    labels = {
        f"{line.file.rpartition('/')[2] + ':' if several else ''}{line.number:<4} {line.text}": share
        for line, share in lines
    }
    costly, text = middle.subplots(1, 2, width_ratios=[1, 4])
    what = step.limit if step.prediction and step.prediction.costs.get(step.limit) else "latency"
    _bars(costly, "", labels, next(iter(labels), ""))
    costly.set_yticks([])
    middle.suptitle(
        f"The lines that cost most, by {what}", x=0.006, ha="left", fontweight="bold", fontsize=10.5
    )
    text.set(ylim=costly.get_ylim())
    text.set_axis_off()
    for row, label in enumerate(labels):
        cut = label if len(label) <= 92 else label[:91] + "…"
        text.text(0, row, cut, va="center", family="monospace", fontsize=8.5, in_layout=False)
    bottom.text(0.006, 0.5, textwrap.fill(f"To try: {step.advice}", 118), va="center", color=INK)
    picture.caption(step.residency)
    return picture


def _bars(axes: Axes, title: str, shares: Mapping[str, float], marked: str) -> None:
    shown = dict(
        [item for n, item in enumerate(shares.items()) if n == 0 or item[1] >= SMALLEST][:ROWS]
    )
    colours = [USEFUL_PALE if name == marked else "white" for name in shown]
    style = {"color": colours, "edgecolor": USEFUL, "hatch": ESTIMATED_HATCH}
    bars = axes.barh(range(len(shown)), list(shown.values()), 0.7, **style)
    axes.bar_label(bars, [f"{share:.0%}" for share in shown.values()], padding=3, fontsize=9)
    axes.set_yticks(range(len(shown)), list(shown))
    axes.set(xlim=(0, 1.25), ylim=((ROWS if title else max(len(shown), 1)) - 0.4, -0.6))
    axes.set_xticks([0, 0.5, 1] if title else [])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set(visible=bool(title), bounds=(0, 1))
    axes.tick_params(axis="y", length=0)
    axes.set_title(title)
