"""Lesson 1's plots of how blocks and warps are run: waves, schedulers, divergence, occupancy."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle

from helpers import hardware
from helpers.errors import LimitError
from helpers.hardware import KIB, WARP
from helpers.pictures.digits import stamp
from helpers.pictures.lettering import counted
from helpers.pictures.style import (
    IDLE,
    PEER,
    TINTS,
    USEFUL,
    Picture,
)
from helpers.pictures.timings import draw_absent
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark
from warplab.lessons.hierarchy.bars import WASTE, draw_columns, measured
from warplab.lessons.hierarchy.passes import Pass, passes_of

MOST_PASSES = 26  # rows that can be read
CARDS = {generation.example: sm for sm, generation in hardware.GENERATIONS.items()}


@measured
def waves(log: dict[str, Any]) -> Picture:
    """A bar for each block of `gpu.waves`: its SM against time."""
    picture = Picture(height=3.4)
    axes = picture.subplots()
    sm, start, end = (np.array(log[key]) for key in ("sm", "start", "end"))
    sms, last = log["sms"], end.max()
    wave = np.array([np.sum((sm == s) & (start < t)) for s, t in zip(sm, start, strict=True)])
    corners = np.stack([[start, sm], [end, sm], [end, sm + 1], [start, sm + 1]]).transpose(2, 0, 1)
    axes.add_artist(Rectangle((0, 0), last, sms, lw=0, **WASTE)).set(hatch="//")
    colours = np.where(wave % 2, TINTS[5], USEFUL).tolist()
    axes.add_collection(
        PolyCollection(list(corners), facecolors=colours, edgecolors=colours, lw=0.5)
    )
    for number, count in enumerate(np.bincount(wave)):
        middle = np.mean((start + end)[wave == number]) / 2
        axes.text(
            middle, -0.025 * sms, f"wave {number + 1}: {counted(count, 'block')}", ha="center"
        )
    busy = (end - start).sum() / (last * sms)
    axes.set(
        title=f"{len(sm)} blocks on {sms} SMs: {last:.0f} µs, with the SMs busy for {busy:.0%}",
        xlim=(0, max(4.3 * np.median(end - start), 1.03 * last)),
        ylim=(1.02 * sms, -0.1 * sms),
        xlabel="microseconds since the first block began",
        ylabel="SM",
    )
    picture.caption(
        "Each block is a thin blue line, on the row of the SM that ran it; the shade changes with "
        "each wave. Hatched is an SM with nothing to do while the kernel is still running."
    )
    return picture


@measured
def schedulers(busy: dict[str, Any]) -> Picture:
    """The time of one block against its warps, from `gpu.busy_warps`."""
    picture = Picture(height=2.8)
    time, rate = picture.subplots(1, 2, gridspec_kw={"wspace": 0.08})
    warps, cycles = busy["warps"], np.array(busy["cycles"])
    draw_columns(time, warps, cycles / cycles[0], "{:.2f}×")
    time.set(title="Time, against one warp's", xlabel="warps in the block")
    draw_columns(rate, warps, np.array(warps) * busy["instructions"] / cycles, "{:.2f}")
    rate.axhline(hardware.SCHEDULERS, color=PEER, ls="--", lw=1)
    rate.text(
        -0.4, hardware.SCHEDULERS + 0.06, "one for each scheduler", color=PEER, va="bottom", size=9
    )
    rate.set(title="Multiply-adds issued in a cycle", xlabel="warps in the block", ylim=(0, 4.7))
    picture.caption("One block on one SM. Every warp does the same number of multiply-adds.")
    return picture


def branch_passes(trace: Any) -> list[tuple[int, int, np.ndarray]]:
    """(warp, first line, active lanes) for each set of lanes that ran together in block 0."""
    return [(one.warp, min(one.lines, default=0), one.active) for one in passes_of(trace)]


def divergence(trace: Any, timing: Measurement, run: int) -> Picture:
    """The lanes that ran each part of a kernel together, beside the time of `gpu.divergence`."""
    picture = Picture(height=4.6)
    lanes, time = picture.subplots(1, 2, width_ratios=[3, 2])
    passes = passes_of(trace)
    _draw_passes(lanes, passes)
    picture.caption(
        "Left, from the trace: a row for each set of lanes that a warp ran together, with its "
        "lines of the kernel and its count of PTX instructions. Solid lanes work, and hatched "
        "lanes sit the pass out."
    )
    if len(passes) > MOST_PASSES:
        picture.caption(f"These are the first {MOST_PASSES} rows of {len(passes)}.")
    if not timing:
        draw_absent(time, timing)
        return picture
    time.set_title("Time, against run = 32")
    runs = list(timing.value.samples)
    draw_columns(time, runs, [1 / timing.value.speedup(name) for name in runs], "{:.1f}", run)
    time.set(xlabel="run")
    return picture


def _draw_passes(axes: Axes, passes: list[Pass]) -> None:
    rows = Counter(one.warp for one in passes)
    diverging = sum(count > 1 for count in rows.values())
    issued = sum(one.instructions for one in passes)
    passes = passes[:MOST_PASSES]
    tops = [row + 0.5 * one.warp for row, one in enumerate(passes)]
    axes.barh(tops, WARP, 0.8, -0.5, lw=0, **WASTE)
    cell = np.array([(-0.5, -0.42), (0.5, -0.42), (0.5, 0.42), (-0.5, 0.42)])
    cells = [
        cell + np.array([lane, top])
        for top, one in zip(tops, passes, strict=True)
        for lane in np.flatnonzero(one.active)
    ]
    axes.add_collection(PolyCollection(cells, facecolors=USEFUL, edgecolors="white", lw=0.8))
    for top, one in zip(tops, passes, strict=True):
        axes.text(WARP, top, f"{one.instructions:,}", va="center", size=8)
    axes.set_yticks(tops, [f"warp {one.warp}, {one.where}" for one in passes], fontsize=8)
    axes.set(xlim=(-0.5, WARP + 2), ylim=(max(2 * len(rows), tops[-1] + 0.6), -0.6))
    title = f"{diverging} of {len(rows)} warps diverge: {issued:,} instructions"
    axes.set(title=title, xlabel="lane", xticks=[0, 8, 16, 24, 31])
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def occupancy(card: str, threads: int, registers: int, shared: int) -> Picture:
    """What one SM of `card` holds of a kernel, and what stops it holding more."""
    if card not in CARDS:
        raise LimitError(f"The card is one of {', '.join(CARDS)}, not {card!r}.")
    limits = hardware.generation(CARDS[card])
    if shared > limits.shared_per_block:
        most = limits.shared_per_block // KIB
        raise LimitError(f"On the {card}, a block has at most {most} KiB of shared memory.")
    fit = hardware.occupancy(limits.sm, threads, registers, shared)
    if not fit.blocks:
        raise LimitError(
            f"Not even one block fits: {threads} threads with {registers} registers each need "
            "more than the SM's 4 × 16,384. A launch would be refused."
        )
    picture = Picture(height=1.6)
    slots, allowed = picture.subplots(1, 2, width_ratios=[2, 1])
    _draw_slots(slots, fit)
    _draw_allowed(allowed, fit)
    picture.caption(
        "Left: a square for each warp that the SM can hold, with the number of the block that "
        "fills it. Right: how many blocks each resource would allow. The least, hatched, decides."
    )
    return picture


def _draw_slots(axes: Axes, fit: hardware.Occupancy) -> None:
    slot = np.arange(fit.warp_slots).reshape(-1, hardware.SCHEDULERS).T
    block = slot // fit.warps_per_block
    shades = np.where(slot < fit.warps, block % (len(TINTS) - 1) + 1, 0)
    colours = to_rgba_array([IDLE, *TINTS])[shades]
    axes.pcolormesh(colours, edgecolors="white", lw=1.5)
    axes.set(xlim=(0, 16), ylim=(hardware.SCHEDULERS, 0), aspect="equal", xticks=[], anchor="N")
    axes.set_yticks(np.arange(hardware.SCHEDULERS) + 0.5, list("0123"))
    rows, columns = np.nonzero(slot < fit.warps)
    stamp(axes, columns + 0.5, rows + 0.5, block[rows, columns], 0.33)
    axes.set(title=f"{fit.warps} of {fit.warp_slots} warps: occupancy {fit.fraction:.0%}")
    axes.set(ylabel="scheduler", frame_on=False)
    axes.tick_params(length=0)


def _draw_allowed(axes: Axes, fit: hardware.Occupancy) -> None:
    most = fit.allowed_by["block slots"]
    counts = list(fit.allowed_by.values())
    bars = axes.barh(list(fit.allowed_by), np.minimum(counts, most), 0.65, color=USEFUL)
    for bar, name in zip(bars, fit.allowed_by, strict=True):
        if name in fit.limited_by:
            bar.set(**WASTE)
    axes.bar_label(bars, [f"… {n}" if n > most else str(n) for n in counts], padding=4)
    axes.set(title=f"{counted(fit.blocks, 'block')} on an SM", xlim=(0, 1.3 * most))
    axes.set(xticks=[], ylim=(3.6, -0.6))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)


@measured
def block_sizes(timings: dict[str, Benchmark]) -> Picture:
    """Bandwidth against warps a block, from `gpu.block_sizes`."""
    picture = Picture(height=2.8)
    panels = picture.subplots(1, 2, gridspec_kw={"wspace": 0.08})
    titles = {
        "long": "Long-lived blocks, 32 warps on each SM",
        "short": "Short-lived blocks, an element a thread",
    }
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        timing = timings[key]
        draw_columns(axes, list(timing.samples), list(map(timing.gbps, timing.samples)), "{:,.0f}")
        axes.set(title=title, xlabel="warps in a block", ylabel="GB/s")
    top = max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set_ylim(0, top)
    picture.caption("Left: add_up with 8 loads in flight. Right: a copy. Taller is faster.")
    return picture
