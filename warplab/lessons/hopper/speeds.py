"""Lesson 6's timings."""

from collections.abc import Collection
from typing import Any

import numpy as np

from helpers import hardware
from helpers.pictures.checked import CHECKED_FIRST
from helpers.pictures.style import FOCUS, IDLE, INK, PEER, SERIES, USEFUL, USEFUL_PALE, Picture
from helpers.pictures.timings import HOW_TO_READ_BARS, absent, draw_bars, height_without
from helpers.timing.measurement import Measurement

PEERS = ("lesson 3", "cuBLAS")


def so_far(ladder: Measurement, rung: str) -> Picture:
    """The ladder up to `rung`, between lesson 3's best and cuBLAS."""
    if ladder.estimate:
        names = list(ladder.estimate.steps)  # with no peers, so the first rung always stays
        return absent(_only(ladder, names[: names.index(rung) + 1 if rung in names else 1]))
    if ladder.value is None:
        return absent(ladder)
    names = list(ladder.value.samples)
    names = [*names[: names.index(rung) + 1], "cuBLAS"]
    picture = Picture(height=0.6 + 0.26 * len(names))
    draw_bars(picture.subplots(), ladder, names, PEERS)
    picture.caption(f"{HOW_TO_READ_BARS} {CHECKED_FIRST}")
    picture.caption(ladder.label)
    return picture


def _only(timing: Measurement, names: Collection[str]) -> Measurement:
    return Measurement(None, timing.label, estimate=timing.estimate.only(names))


def waves_picture(sweep: Measurement, name: str, plan: Any, with_best: bool = True) -> Picture:
    """`sweep` holds "sms", "sizes", and a Benchmark for each size in "times"."""
    if sweep.estimate:
        shown = (f"{name} at ", "hgemm_best at ")[: 1 + with_best]
        picture = absent(_only(sweep, [n for n in sweep.estimate.steps if n.startswith(shown)]))
        picture.axes[0].set_title("The first cliff: the last M = N = K with one wave, and the next")
        return picture
    if sweep.value is None:
        return absent(sweep)
    sms, sizes, times = (sweep.value[key] for key in ("sms", "sizes", "times"))
    tiles = np.array([plan.tiles(size, size) for size in sizes])
    room = np.ceil(tiles / sms) * sms * plan.bm * plan.bn
    picture = Picture(height=4.4)
    top, bottom = picture.subplots(2, sharex=True, height_ratios=[1, 2])
    top.plot(sizes, np.square(sizes) / room, "o-", color=USEFUL, markersize=3)
    top.set(title=f"Counted: the share of {sms} SMs' time that goes into C", ylim=(0, 1.05))
    top.yaxis.set_major_formatter("{x:.0%}")
    lines = [("cuBLAS", PEER, "--"), (name, USEFUL, "o-"), ("hgemm_best", SERIES[1], "s-")]
    for label, colour, look in lines[: 2 + with_best]:
        speeds = [result.tflops(label) for result in times]
        bottom.plot(sizes, speeds, look, color=colour, markersize=3, linewidth=1.2, label=label)
    bottom.set(title="Measured", xlabel="M = N = K", ylabel="TFLOP/s", ylim=(0, None))
    bottom.legend(loc="lower right")
    top.grid(axis="y")
    bottom.grid(axis="y")
    picture.caption("Each cliff is a size at which the tiles need one more wave.")
    picture.caption(f"{CHECKED_FIRST} {sweep.label}")
    return picture


def plan_picture(plan: Any, timing: Measurement) -> Picture:
    """A plan's shared memory, beside its speed."""
    picture = Picture(height=height_without(timing, 1.9))
    room, speed = picture.subplots(1, 2)
    limit, stage = hardware.GENERATIONS[90].shared_per_block / 1024, plan.stage_bytes / 1024
    room.barh(0, limit, color=IDLE, edgecolor=INK)
    room.barh(0, plan.shared_bytes / 1024, color=FOCUS, edgecolor=INK)
    for number in range(plan.stages):
        room.barh(0, stage, left=number * stage, color=USEFUL_PALE, edgecolor=INK)
        room.text((number + 0.5) * stage, 0, str(number), ha="center", va="center")
    room.set(xlim=(0, limit + 1), yticks=[], xlabel="KiB", title="A block's shared memory")
    room.spines["left"].set_visible(False)
    draw_bars(speed, timing, peers=PEERS)
    picture.caption("Left: the stages, and in yellow the barriers and the trays for C.")
    if timing.value:
        speed.set_title(f"{timing.value.speedup('this', 'cuBLAS'):.2f} × cuBLAS")
        picture.caption(CHECKED_FIRST)
    return picture
