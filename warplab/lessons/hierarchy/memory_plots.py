"""Lesson 1's plots of memory: its latency, how warps hide it, and coalescing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from helpers.hardware import KIB, WARP
from helpers.pictures.sectors import SECTOR, draw_sectors, request_bytes
from helpers.pictures.style import (
    FOCUS,
    INK,
    MARKERS,
    PEER,
    SERIES,
    USEFUL,
    Picture,
    plain_log_axis,
)
from helpers.pictures.timings import draw_absent
from helpers.timing.measurement import Measurement
from warplab.lessons.hierarchy import gpu
from warplab.lessons.hierarchy.bars import WASTE, draw_columns, measured

TOY_LATENCY, TOY_CYCLES = 24, 80
_BOX = np.array([(0, -0.4), (1, -0.4), (1, 0.4), (0, 0.4)])  # one instruction


def _size(nbytes: float, _: object = None) -> str:
    for unit, scale in (("MiB", KIB * KIB), ("KiB", KIB)):
        if nbytes >= scale:
            return f"{nbytes / scale:.0f} {unit}"
    return f"{nbytes:.0f} B"


def plateaus(walk: dict[str, Any]) -> dict[str, tuple[int, float]]:
    """For each level, a working set that lies well inside it and the cycles measured there."""
    sizes = np.array(walk["bytes"])
    inside = {"L1": 16 * KIB, "L2": max(walk["l2"] / 16, 512 * KIB), "DRAM": sizes[-1]}
    nearest = {level: int(np.abs(sizes - size).argmin()) for level, size in inside.items()}
    return {level: (walk["bytes"][at], walk["cycles"][at]) for level, at in nearest.items()}


@measured
def latency(data: dict[str, Any]) -> Picture:
    """Cycles for one load against the working set, from `gpu.latency`."""
    picture = Picture(height=3.9)
    axes = picture.subplots()
    sizes, crowded = data["bytes"], data["crowded"]
    axes.plot(sizes, data["cycles"], "o-", ms=4, label="a kernel with no shared memory", zorder=3)
    claim = f"the same kernel, holding {_size(data['claimed'])} of shared memory"
    axes.plot(sizes[: len(crowded)], crowded, "s--", ms=4, label=claim)
    for level, (size, cycles) in plateaus(data).items():
        text = f"{level}\n{cycles:.0f} cycles, {cycles / data['ghz']:.0f} ns"
        place = {"L1": (-40, 9), "L2": (0, 9), "DRAM": (-22, 9)}[level]
        axes.annotate(text, (size, cycles), place, textcoords="offset points", ha="center")
    axes.vlines(data["l2"], 0, max(data["cycles"]), color=PEER, ls=":", lw=1)
    axes.annotate("the size of L2", (data["l2"], 0), (4, 6), textcoords="offset points", color=PEER)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes[::4], map(_size, sizes[::4]))
    axes.set(title="The time for one load", xlabel="working set", ylabel="cycles")
    axes.set_ylim(0, 1.2 * max(data["cycles"]))
    axes.legend(loc="upper left")
    picture.caption(
        f"For scale: a load from shared memory took {data['shared']:.0f} cycles, and a "
        f"multiply-add on registers {data['arithmetic']:.0f}. Each load's time includes a few "
        "cycles to work out its address."
    )
    if (data["cycles"] < 0.85 * np.maximum.accumulate(data["cycles"])).any():
        picture.caption(
            "This staircase should never go down. Another program was probably using the GPU, "
            "and its time was counted too. Run the cell again when the GPU is quiet."
        )
    return picture


def toy_schedule(warps: int, loads: int, cycles: int = TOY_CYCLES) -> list[tuple[int, int, str]]:
    """(cycle, warp, "load" or "add") for each instruction that one model scheduler issues.

    Every warp repeats: ask for `loads` values, then add each. The scheduler stays with a warp
    until it has to wait, and then takes the one that has gone longest without a turn.
    """
    issued = []
    done = [0] * warps
    arrivals: list[list[int]] = [[] for _ in range(warps)]
    queue = [*range(1, warps), 0]  # by last turn, so that warp 0 begins
    for cycle in range(cycles):
        adding = [count % (2 * loads) >= loads for count in done]
        ready = [w for w in [queue[-1], *queue] if not adding[w] or arrivals[w][0] <= cycle]
        if ready:
            warp = ready[0]
            if adding[warp]:
                arrivals[warp].pop(0)
            else:
                arrivals[warp].append(cycle + TOY_LATENCY)
            issued.append((cycle, warp, "add" if adding[warp] else "load"))
            done[warp] += 1
            queue.append(queue.pop(queue.index(warp)))
    return issued


def toy_busy(warps: int, loads: int) -> float:
    """The share of cycles in which the model issues, once it has left its start behind."""
    settled, cycles = 500, 3000
    issued = toy_schedule(warps, loads, cycles)
    return sum(cycle >= settled for cycle, _, _ in issued) / (cycles - settled)


def taking_turns(warps: int, loads: int) -> Picture:
    """A model of one scheduler, whose warps take turns while their loads are away."""
    issued = toy_schedule(warps, loads)
    picture = Picture(height=1.5 + 0.2 * warps)
    axes = picture.subplots()
    for name, fill, edge in (("load", USEFUL, "white"), ("add", FOCUS, INK)):
        cycles, rows = np.array([(c, w) for c, w, what in issued if what == name]).reshape(-1, 2).T
        boxes = [_BOX + corner for corner in np.column_stack([cycles, rows])]
        axes.add_collection(PolyCollection(boxes, fc=fill, ec=edge, lw=0.6, label=name, zorder=3))
        if name == "load":
            ends = cycles + TOY_LATENCY
            axes.hlines(rows, cycles + 0.5, ends, PEER, lw=1, label="a load is in flight")
    axes.barh(warps + 0.4, TOY_CYCLES, 0.8, label="nothing to issue", lw=0, **WASTE)
    axes.broken_barh([(cycle, 1) for cycle, _, _ in issued], (warps, 0.8), color=INK, lw=0)
    names = [*(f"warp {warp}" for warp in range(warps)), "scheduler"]
    axes.set_yticks([*range(warps), warps + 0.4], names)
    busy = f"Once under way, the scheduler is busy in {toy_busy(warps, loads):.0%} of its cycles"
    axes.set(title=busy, xlabel="cycle")
    axes.set(xlim=(0, TOY_CYCLES), ylim=(warps + 1.1, -0.7))
    axes.tick_params(axis="y", length=0)
    picture.legend(loc="outside upper right", ncols=4)
    picture.caption(
        f"A model, not a measurement: a load takes only {TOY_LATENCY} cycles, to fit the page. "
        "Each box is one instruction."
    )
    return picture


@measured
def hiding(timings: dict[str, Any], walk: Measurement) -> Picture:
    """Bandwidth against resident warps and against bytes in flight, from `gpu.latency_hiding`."""
    picture = Picture(height=3.6)
    by_warps, by_bytes = picture.subplots(1, 2)
    timing, sms = timings["timing"], timings["sms"]
    for loads, colour, marker in zip(gpu.LOADS, SERIES, MARKERS, strict=False):
        warps = np.array([w for w in gpu.RESIDENT_WARPS if f"{w},{loads}" in timing.samples])
        rates = [timing.gbps(f"{w},{loads}") for w in warps]
        look = {"color": colour, "marker": marker, "ms": 5}
        by_warps.plot(warps, rates, label=f"LOADS = {loads}", **look)
        by_bytes.plot(warps * loads * WARP * 4, rates, lw=1, **look)
    best = max(map(timing.gbps, timing.samples))
    if walk:
        nanoseconds = plateaus(walk.value)["DRAM"][1] / walk.value["ghz"]
        in_flight = np.geomspace(WARP * 4, 64 * KIB)
        law = f"Little's law, at {nanoseconds:.0f} ns"
        by_bytes.plot(in_flight, sms * in_flight / nanoseconds, "--", color=PEER, lw=1, label=law)
        by_bytes.legend(loc="upper left")
    for axes in (by_warps, by_bytes):
        axes.set_xscale("log", base=2)
        axes.set_ylim(0, 1.08 * best)
        axes.grid(axis="y")
    plain_log_axis(by_warps.xaxis)
    by_bytes.xaxis.set_major_formatter(_size)
    by_warps.set(title="More warps, or more loads", xlabel="resident warps in an SM", ylabel="GB/s")
    by_bytes.set(title="The same curves, by bytes in flight", xlabel="bytes in flight from an SM")
    by_warps.legend(loc="best", frameon=True, edgecolor="none", framealpha=1)
    picture.caption("Bytes in flight = warps × 32 lanes × loads × 4 bytes. Higher is faster.")
    return picture


def coalescing(trace: Any, timing: Measurement, stride: int, floats: int) -> Picture:
    """One warp's load, its count of sectors, and the bandwidth of `gpu.bandwidth`."""
    picture = Picture(height=4.7)
    panels = picture.subplot_mosaic("AA;BC", height_ratios=[1.15, 1], width_ratios=[2, 3])
    load = trace.where(space="global", kind="load").worst()
    picture.caption(draw_sectors(panels["A"], trace, kind="load"))
    useful = _draw_count(panels["B"], load, trace.where(space="global", kind="store").worst())
    speed = panels["C"]
    if not timing:
        speed.set_title(f"Picking 32 MiB with {gpu.VECTORS[floats]}")
        draw_absent(speed, timing)
        return picture
    speed.set_title(f"Measured: useful GB/s with {gpu.VECTORS[floats]}")
    rates = [timing.value.gbps(f"{floats},{each}") for each in gpu.STRIDES]
    draw_columns(speed, gpu.STRIDES, rates, "{:,.0f}", stride)
    best = max(map(timing.value.gbps, timing.value.samples))
    column = gpu.STRIDES.index(stride)
    speed.plot(column + 0.44, useful * best, "<", color=INK, ms=7)
    speed.set(xlabel="stride", ylim=(0, 1.18 * best), xlim=(-0.6, len(rates) - 0.35))
    picture.caption(
        f"The black pointer is what the count predicts: {useful:.0%} of this card's best, which "
        f"was {best:,.0f} GB/s."
    )
    return picture


def _draw_count(axes: Axes, *requests: Any) -> float:
    """Returns the share of the bytes moved that were asked for."""
    used, moved = np.array([request_bytes(request) for request in requests]).T / SECTOR
    names = [request.kind for request in requests]
    axes.barh(names, used, 0.6, color=USEFUL)
    bars = axes.barh(names, moved - used, 0.6, used, lw=0, **WASTE)
    axes.bar_label(bars, [f"{count:.0f}" for count in moved], padding=4)
    useful = used.sum() / moved.sum()
    axes.set(title=f"Counted: {useful:.0%} of both is useful", xlabel="sectors for each warp")
    axes.set(xlim=(0, WARP + 4), ylim=(len(names) - 0.4, -0.6), xticks=range(0, WARP + 1, 8))
    axes.tick_params(axis="y", length=0)
    return useful
