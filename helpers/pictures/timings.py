"""Benchmarks as bars with error bars."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes

from helpers.pictures.checked import CHECKED_FIRST
from helpers.pictures.estimates import draw_estimates, estimated_rows, explain_estimates
from helpers.pictures.style import INK, PEER, USEFUL, Picture, note_panel
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark

HOW_TO_READ_BARS = "Each whisker spans the middle half of the rounds."


def absent(measurement: Measurement, height: float = 1.0) -> Picture:
    """In place of a plot of a measurement that has no value: its estimate, or the reason why."""
    picture = Picture(height=height_without(measurement, height))
    draw_absent(picture.subplots(), measurement)
    return picture


def height_without(measurement: Measurement, least: float = 1.0) -> float:
    """The inches that `draw_absent` needs."""
    rows = estimated_rows(measurement.estimate) if measurement.estimate else 0
    return max(least, 1.0 + 0.25 * rows)


def draw_absent(axes: Axes, measurement: Measurement) -> None:
    if (estimate := measurement.estimate) is None:
        note_panel(axes, measurement.label)
        return
    draw_estimates(axes, estimate)
    if isinstance(axes.figure, Picture):
        explain_estimates(axes.figure, measurement.label, estimate)


def rate(result: Benchmark, name: str) -> tuple[float, float, float, str]:
    """A contender's median, its quartiles, and their unit: TFLOP/s, GB/s or microseconds."""
    ms, (fast, slow) = result.ms(name), result.quartiles(name)
    for value, unit in ((result.tflops(name), "TFLOP/s"), (result.gbps(name), "GB/s")):
        if value is not None:
            return value, value * ms / slow, value * ms / fast, unit
    return 1000 * ms, 1000 * fast, 1000 * slow, "µs"


def draw_bars(
    axes: Axes,
    timing: Measurement,
    names: Sequence[str] | None = None,
    peers: Collection[str] = (),
) -> None:
    """A bar for each contender of a measured Benchmark, or what `draw_absent` puts instead."""
    if timing.value is None:
        draw_absent(axes, timing)
        return
    names = list(names or timing.value.samples)
    values, lows, highs, units = zip(*(rate(timing.value, name) for name in names), strict=True)
    whiskers = np.abs([np.subtract(values, lows), np.subtract(highs, values)])
    colours = [PEER if name in peers else USEFUL for name in names]
    axes.barh(names, values, 0.65, xerr=whiskers, color=colours, ecolor=INK, capsize=3)
    for row, (value, high) in enumerate(zip(values, highs, strict=True)):
        text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        axes.annotate(text, (high, row), (5, 0), textcoords="offset points", va="center")
    axes.set(xlabel=units[0], xlim=(0, 1.16 * max(highs)), ylim=(len(names) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)


def bar_chart(
    timing: Measurement, title: str, peers: Collection[str] = (), checked_first: bool = False
) -> Picture:
    """A measured Benchmark as a figure of its own; `peers` are drawn in grey. `checked_first` says
    on it that the timing, and its estimate, would have refused a wrong kernel."""
    picture = Picture(
        height=1.0 + 0.32 * len(timing.value.samples) if timing else height_without(timing, 1.3)
    )
    axes = picture.subplots()
    axes.set_title(title)
    draw_bars(axes, timing, peers=peers)
    if timing.value:
        picture.caption(HOW_TO_READ_BARS)
        picture.caption(timing.label)
    if checked_first and (timing.value or timing.estimate):
        picture.caption(CHECKED_FIRST)
    return picture
