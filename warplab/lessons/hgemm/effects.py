"""Timings of the HGEMM's variants, each with its uncertainty."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from helpers.pictures.style import (
    IDLE,
    INK,
    MARKERS,
    PEER,
    SERIES,
    USEFUL,
    USEFUL_PALE,
    Picture,
)
from helpers.pictures.timings import HOW_TO_READ_BARS, absent, draw_bars, height_without, rate
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark

HOW_TO_READ_EFFECTS = "Whiskers on changes are 99% intervals; a hollow dot is inside the noise."


def _draw_effects(axes: Axes, result: Benchmark, pairs: Mapping[int, tuple[str, str]]) -> None:
    """In each row, the change in speed of a contender over another."""
    for row, (name, over) in pairs.items():
        change, (low, high) = result.speedup(name, over) - 1, result.interval(name, over)
        clear = result.beats(name, over) or result.beats(over, name)
        axes.hlines(row, low - 1, high - 1, color=INK)
        axes.plot(change, row, "o", color=USEFUL if clear else "white", markeredgecolor=USEFUL)
        text = f"{change:+.1%}" if abs(change) < 0.2 else f"{change:+.0%}"
        end, gap, align = (low, -7, "right") if change < 0 else (high, 7, "left")
        axes.annotate(
            text, (end - 1, row), (gap, 0), textcoords="offset points", ha=align, va="center"
        )
    axes.axvline(0, color=PEER, linewidth=1)
    axes.margins(x=0.25)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y")


def ladder_picture(timing: Measurement) -> Picture:
    """Each rung's speed, and what it gained over the one below."""
    if timing.value is None:
        return absent(timing)
    rungs = [name for name in timing.value.samples if name != "cuBLAS"]
    picture = Picture(height=1 + 0.3 * len(rungs))
    speeds, gains = picture.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    draw_bars(speeds, timing, [*rungs, "cuBLAS"], peers=["cuBLAS"])
    _draw_effects(gains, timing.value, {i: (rungs[i], rungs[i - 1]) for i in range(1, len(rungs))})
    gains.set_xscale("symlog", linthresh=0.25)
    lowest, highest = gains.dataLim.intervalx
    # A rung that loses, or a noisy card, widens the axis and leaves less room for labels.
    ticks = [0, 0.1, 0.25, 1, 10] if lowest > -0.02 and highest < 10 else [0, 0.25, 10]
    gains.set_xticks(ticks, [f"{tick:.0%}" if tick else "0" for tick in ticks])
    gains.set(xlim=(min(-0.12, 6 * lowest), 8 * highest), title="Gain over the rung before")
    speeds.set_title("The ladder")
    picture.caption(f"{HOW_TO_READ_BARS} {HOW_TO_READ_EFFECTS} Gains over 25% are on a log scale.")
    picture.caption(timing.label)
    return picture


def one_factor_picture(timing: Measurement, centre: str) -> Picture:
    """Each variant against `centre`, from which it differs in one switch."""
    if timing.value is None:
        return absent(timing)
    names = [name for name in timing.value.samples if name not in (centre, "cuBLAS")]
    names.sort(key=lambda name: timing.value.speedup(name, centre))
    picture = Picture(height=1 + 0.3 * len(names))
    axes = picture.subplots()
    _draw_effects(axes, timing.value, {row: (name, centre) for row, name in enumerate(names)})
    axes.set_yticks(range(len(names)), names)
    axes.set(title=f"The {centre} kernel with one change", xlabel="change in speed")
    axes.invert_yaxis()
    picture.caption(HOW_TO_READ_EFFECTS)
    picture.caption(timing.label)
    return picture


def two_by_two_picture(timing: Measurement) -> Picture:
    """The cases A1, A2, A2L and A3 as an interaction plot, beside the four single changes."""
    if timing.value is None:
        return absent(timing)
    picture = Picture(height=3.2)
    cases, effects = picture.subplots(1, 2)
    lines = {"B is [K, N]": ("A1", "A3"), "B is [N, K]": ("A2", "A2L")}
    rival = {"A1": "A2", "A2": "A1", "A3": "A2L", "A2L": "A3"}
    for (label, names), marker in zip(lines.items(), MARKERS, strict=False):
        median, low, high = np.array([rate(timing.value, name)[:3] for name in names]).T
        whiskers = np.abs([median - low, high - median])
        cases.errorbar([0, 1], median, whiskers, marker=marker, capsize=4, label=label)
        for x, name in enumerate(names):
            shift = (10 if x else -24, 3 if timing.value.speedup(name, rival[name]) > 1 else -10)
            cases.annotate(name, (x, median[x]), shift, textcoords="offset points")
    cases.set_xticks([0, 1], ["ld.shared", "ldmatrix"])
    cases.set(title="The four cases", ylabel="TFLOP/s", xlim=(-0.3, 1.3))
    cases.margins(y=0.2)
    cases.legend(loc="lower right")
    changes = {
        "ldmatrix, with [K, N]\nA1 → A3": ("A3", "A1"),
        "ldmatrix, with [N, K]\nA2 → A2L": ("A2L", "A2"),
        "[N, K], with ld.shared\nA1 → A2": ("A2", "A1"),
        "[N, K], with ldmatrix\nA3 → A2L": ("A2L", "A3"),
    }
    _draw_effects(effects, timing.value, dict(enumerate(changes.values())))
    effects.set_yticks(range(4), list(changes))
    effects.set(title="One change at a time", xlabel="change in speed", ylim=(3.5, -0.5))
    picture.caption(
        f"Left: parallel lines would mean that the two factors act independently. The axis does "
        f"not start at zero. {HOW_TO_READ_BARS} {HOW_TO_READ_EFFECTS}"
    )
    picture.caption(timing.label)
    return picture


def rounds_picture(timing: Measurement, name: str, rounds: int) -> Picture:
    """The first `rounds` rounds of `name` and the baseline: raw, and as ratios."""
    if timing.value is None:
        return absent(timing)
    samples = {key: times[:rounds] for key, times in timing.value.samples.items()}
    result, x = replace(timing.value, samples=samples), np.arange(1, rounds + 1)
    base = result.baseline
    picture = Picture(height=3.2)
    raw, paired = picture.subplots(1, 2)
    for key, marker, colour in zip((base, name), MARKERS, SERIES, strict=False):
        raw.plot(x, 1000 * np.array(samples[key]), marker, color=colour, markersize=3, label=key)
    raw.set(title="The time in each round", xlabel="round", ylabel="µs")
    raw.legend()

    (low, high), change = result.interval(name), result.speedup(name) - 1
    paired.plot(x, result.ratios(name) - 1, ".", color=INK, markersize=4)
    paired.axhline(0, color=PEER, linewidth=1)
    paired.axhline(change, color=USEFUL)
    if np.isfinite(high):
        paired.axhspan(low - 1, high - 1, color=USEFUL_PALE, zorder=0)
        clear = result.beats(name, base) or result.beats(base, name)
        verdict = "a real difference" if clear else "too close to call"
    else:
        paired.set_facecolor(IDLE)
        verdict = "too few rounds to say"
    paired.yaxis.set_major_formatter(PercentFormatter(1, decimals=2))
    paired.set(title=f"Speed {change:+.1%}: {verdict}", xlabel="round")
    for axes in (raw, paired):
        axes.locator_params(axis="x", integer=True)
    picture.caption(
        "Right: each dot compares the two within one round. The line is the median of the dots, "
        "and the band its 99% interval."
    )
    picture.caption(timing.label)
    return picture


def read_path_picture(timings: Mapping[str, Measurement]) -> Picture:
    """A panel of bars for each run of the micro-benchmark, on one scale."""
    picture = Picture(height=max(height_without(timing, 2.3) for timing in timings.values()))
    panels = picture.subplots(1, len(timings), sharex=all(timings.values()))
    for axes, (title, timing) in zip(panels, timings.items(), strict=True):
        draw_bars(axes, timing)
        axes.set_title(title)
    if results := [timing.value for timing in timings.values() if timing.value]:
        longest = max(rate(result, name)[2] for result in results for name in result.samples)
        panels[0].set_xlim(0, 1.2 * longest)
        picture.caption(f"Shorter is faster. {HOW_TO_READ_BARS}")
    for timing in filter(None, timings.values()):
        picture.caption(timing.label)
    return picture
