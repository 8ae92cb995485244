"""Pictures of an estimate: who waits, what the end waited for, and the power."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from chipmodel import Estimate, costs
from chipmodel.simulator import CAUSES, STATES
from helpers.pictures.style import (
    INK,
    PEER,
    SERIES,
    TINTS,
    USEFUL,
    USEFUL_PALE,
    WASTED,
    WASTED_HATCH,
    Picture,
)

_STATE_COLOURS = [USEFUL, USEFUL_PALE, SERIES[1], "#E2E2E2"]
_STATE_NAMES = ["computing", "waits for the vector unit", "waits for data", "waits for other WGs"]
_CAUSE_LOOKS = [
    (TINTS[5], ""),
    (SERIES[1], ""),
    (TINTS[1], ".."),
    (TINTS[2], "\\\\"),
    (TINTS[3], "xx"),
    (PEER, ""),
]
_COLUMNS = 800  # about one for each pixel


def _thousands(axes: Axes) -> None:
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")


def timeline(run: Estimate) -> Picture:
    """A row for each work group, over the run's critical path."""
    picture = Picture(height=4.9)
    rows, path = picture.subplots(2, height_ratios=[6.5, 1])
    chip = run.chip
    states = np.full((chip.work_groups, _COLUMNS), len(STATES))
    drawn = [0] * chip.work_groups  # a span also covers the few cycles of issue before it
    for span in run.timeline:
        last = round(span.end * _COLUMNS / run.cycles)
        states[span.group, drawn[span.group] : last] = STATES.index(span.state)
        drawn[span.group] = last
    rows.imshow(
        states,
        cmap=ListedColormap([*_STATE_COLOURS, "white"]),
        vmin=0,
        vmax=len(STATES),
        extent=(0, run.cycles, chip.sms - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    rows.hlines(np.arange(chip.sms) - 0.5, 0, run.cycles, color="white", lw=1)
    rows.set(ylabel="SM", yticks=range(0, chip.sms, 1 + chip.sms // 17))
    _thousands(rows)
    _mark_phases(rows, run)
    stalls, total = run.stalls, chip.work_groups * run.cycles
    keys = [
        Patch(color=colour, label=f"{name}: {stalls[state] / total:.0%}")
        for state, name, colour in zip(STATES, _STATE_NAMES, _STATE_COLOURS, strict=True)
    ]
    rows.legend(
        handles=keys, ncols=4, loc="upper left", bbox_to_anchor=(-0.01, -0.07), fontsize=8.5
    )
    busy = ", ".join(f"{name} {share:.0%}" for name, share in run.busy.items())
    rows.set_title(f"{run.task}: {run.cycles:,} cycles. Busy: {busy}")
    _draw_paths(path, {"": run})
    path.set(xlim=(0, run.cycles), xlabel="", xticks=[])
    path.spines[:].set_visible(False)
    path.set_title("The critical path, sorted by cause")
    path.legend(ncols=6, loc="upper left", bbox_to_anchor=(-0.01, 0), fontsize=8.5)
    picture.caption(
        f"Above, time runs to the right, and each SM has {chip.groups} thin rows, one for each "
        "work group. White means finished."
    )
    return picture


def _mark_phases(axes: Axes, run: Estimate) -> None:
    """Name each phase over the middle of its arithmetic, if they run once and there is room."""
    middles: dict[str, list[float]] = {}
    for span in run.timeline:
        if span.state == STATES[0]:
            middles.setdefault(span.phase, []).append((span.start + span.end) / 2)
    if run.task != "D1":
        places: list[float] = []
        names = []
        for name, times in middles.items():
            middle = float(np.median(times))
            if all(abs(middle - other) > run.cycles / 24 for other in places):
                places.append(middle)
                names.append(name.split(".")[0].replace("attention", "att."))
        top = axes.secondary_xaxis("top")
        top.set_xticks(places, names, size=8)


def _draw_paths(axes: Axes, runs: Mapping[str, Estimate]) -> None:
    longest = max(run.cycles for run in runs.values())
    lefts = np.zeros(len(runs))
    for cause, (fill, hatch) in zip(CAUSES, _CAUSE_LOOKS, strict=True):
        cycles = np.array([run.critical_path[cause] for run in runs.values()])
        look: dict[str, Any] = {"color": fill, "hatch": hatch, "edgecolor": "white", "label": cause}
        axes.barh(range(len(runs)), cycles, 0.7, lefts, **look)
        for row in np.flatnonzero(cycles > longest / 13).tolist():
            plate = {"facecolor": fill, "edgecolor": "none", "pad": 1}
            middle = lefts[row] + cycles[row] / 2
            axes.text(middle, row, f"{cycles[row]:,}", ha="center", va="center", size=8, bbox=plate)
        lefts += cycles
    axes.set_yticks(range(len(runs)), list(runs))
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(runs) - 0.5, -0.5), xlim=(0, 1.1 * longest), xlabel="cycles")
    _thousands(axes)


def critical_paths(runs: Mapping[str, Estimate]) -> Picture:
    """Several runs' critical paths, to one scale."""
    picture = Picture(height=1.25 + 0.42 * len(runs))
    axes = picture.subplots()
    _draw_paths(axes, runs)
    for row, run in enumerate(runs.values()):
        axes.annotate(
            f"{run.cycles:,}", (run.cycles, row), (4, 0), textcoords="offset points", va="center"
        )
    picture.legend(ncols=6, loc="outside upper center")
    picture.caption("Each bar is one run's critical path, with its cycles sorted by cause.")
    return picture


def power_picture(run: Estimate) -> Picture:
    picture = Picture(height=3.7)
    axes = picture.subplots()
    step = max(1, run.cycles // 300)  # means over a few cycles, or the picture is all spikes
    count = run.cycles // step
    layers = [watts[: count * step].reshape(count, step).mean(1) for watts in run.watts.values()]
    fills = [TINTS[7], TINTS[2], TINTS[1], USEFUL_PALE]
    axes.stackplot((np.arange(count) + 0.5) * step, layers, labels=list(run.watts), colors=fills)
    means, window = run.windowed_power, costs.POWER_WINDOW
    centres = np.arange(len(means)) + window / 2
    axes.plot(centres, means, color=INK, lw=1.6, label=f"mean of {window:,} cycles")
    axes.axhline(costs.POWER_LIMIT, color=WASTED, ls="--", lw=1.2, label="limit")
    over: dict[str, Any] = {"fc": "none", "ec": WASTED, "hatch": WASTED_HATCH * 2, "lw": 0}
    axes.fill_between(centres, costs.POWER_LIMIT, np.maximum(means, costs.POWER_LIMIT), **over)
    axes.plot(centres[means.argmax()], run.peak_power, "v", color=INK, ms=7)
    axes.set(xlim=(0, run.cycles), ylim=(0, max(30, run.peak_power * 1.15)))
    axes.set(xlabel="cycles", ylabel="W")
    _thousands(axes)
    _mark_phases(axes, run)
    mean = sum(watts.mean() for watts in run.watts.values())
    axes.set_title(
        f"{run.task}: {run.cycles:,} cycles; {mean:.1f} W on average, "
        f"and {run.peak_power:.1f} W in the hottest window"
    )
    axes.legend(ncols=6, loc="upper left", bbox_to_anchor=(-0.01, -0.17))
    picture.caption("The limit is on the black line alone. The triangle marks its highest point.")
    return picture
