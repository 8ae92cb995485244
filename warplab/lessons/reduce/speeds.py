"""Counts from a trace, beside the speeds that they explain."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from helpers.pictures import style
from helpers.pictures.lettering import write
from helpers.pictures.style import Picture
from helpers.pictures.timings import HOW_TO_READ_BARS, draw_bars, height_without
from helpers.timing.measurement import Measurement
from warplab.lessons.reduce.teamwork import atomics


def _explain(picture: Picture, timing: Measurement) -> None:
    if timing:
        picture.caption(HOW_TO_READ_BARS)
        picture.caption(timing.label)


def ladder_chart(traces: Mapping[str, Any], timing: Measurement, peer: str) -> Picture:
    """For each rung: what its threads did to work together, and its speed beside the peer's."""
    names = [peer, *traces]
    picture = Picture(height=max(1.2 + 0.36 * len(names), height_without(timing)))
    counts, bars = picture.subplots(1, 2, width_ratios=[1, 1.1])
    columns = {
        "global\natomics": [atomics(t, "global") for t in traces.values()],
        "barriers": [t.count("bar") + t.count("barrier") for t in traces.values()],
        "shared\nrequests": [t.shared_requests for t in traces.values()],
        "shuffles": [t.count("shfl") for t in traces.values()],
    }
    for x, (name, cells) in enumerate(columns.items(), 1):
        write(counts, x, 0, name, ha="right", color=style.PEER, size=9)
        for y, count in enumerate(cells, 1):
            write(counts, x, y, f"{count:,}", ha="right")
    counts.set(xlim=(0, len(columns) + 0.2), ylim=(len(names) - 0.4, -0.6), xticks=[])
    counts.set_yticks(range(1, len(names)), names[1:])
    counts.tick_params(length=0)
    counts.spines[:].set_visible(False)
    counts.set_title("Counted, on a small array")
    bars.set_title(f"{'Estimated' if timing.estimate else 'Measured'}, on a large one")
    draw_bars(bars, timing, names, peers=[peer])
    if timing:  # the rungs have their names on the left
        bars.set_yticks([0], [peer])
    if timing or timing.estimate:
        bars.locator_params(axis="x", nbins=4)
    picture.caption("Atomics are counted for each thread, and the rest for each warp.")
    _explain(picture, timing)
    return picture


def queues(traces: Mapping[str, Any], array: str, timing: Measurement) -> Picture:
    """For each kernel, the atomics that came to each element of `array`; then the speeds."""
    below = 0.7 + 0.3 * len(timing.value.samples) if timing else height_without(timing)
    picture = Picture(height=2.2 + below)
    grid = picture.add_gridspec(2, len(traces), height_ratios=[1.4, below - 0.6])
    counts = {name: t.touched(array, kind="atomic").count.ravel() for name, t in traces.items()}
    tallest = max(1, *(count.max() for count in counts.values()))
    for column, (name, count) in enumerate(counts.items()):
        axes, used = picture.add_subplot(grid[0, column]), np.flatnonzero(count)
        axes.vlines(used, 0, count[used], color=style.USEFUL, lw=3 if len(used) <= 32 else 1)
        span = max(len(count), 32)
        axes.set(xlim=(-0.02 * span, 1.02 * span), ylim=(0, 1.05 * tallest))
        axes.set(xlabel=f"element of {array}", ylabel="global atomics")
        axes.set_title(f"{name}: at most {count.max():,} on one address")
    bars = picture.add_subplot(grid[1, :])
    bars.set_title(f"{'Estimated' if timing.estimate else 'Measured'}, on a large array")
    draw_bars(bars, timing)
    picture.caption("The atomics are counted in a trace, on a small array.")
    _explain(picture, timing)
    return picture
