"""Pictures of what tile settings cost, of an autotuner's trials, and of speed against size."""

from typing import Any

from matplotlib.axes import Axes

from helpers.pictures.checked import CHECKED_FIRST
from helpers.pictures.style import (
    MARKERS,
    PEER,
    SERIES,
    USEFUL,
    USEFUL_PALE,
    WASTED,
    WASTED_HATCH,
    Picture,
    plain_log_axis,
)
from helpers.pictures.timings import HOW_TO_READ_BARS, absent, draw_bars
from helpers.timing.measurement import Measurement
from warplab.lessons.nt_gemm import timings
from warplab.lessons.nt_gemm.counts import TRACED, Costs


def _pair(axes: Axes, title: str, default: float, chosen: float) -> None:
    bars = axes.bar(["default", "this\nsetting"], [default, chosen], 0.7, color=[PEER, USEFUL])
    axes.bar_label(bars, [f"{value:,.0f}" for value in (default, chosen)], padding=2)
    axes.set(title=title, yticks=[], ylim=(0, 1.5 * max(default, chosen)))
    axes.spines["left"].set_visible(False)
    axes.tick_params(length=0)


def costs_picture(chosen: Costs, default: Costs, timing: Measurement) -> Picture:
    """A setting's counts beside the default's, and its speed beside torch.mm's."""
    picture = Picture(height=4.1)
    panels = picture.subplot_mosaic("abcd;eeee", height_ratios=[2, 1.1])
    _pair(panels["a"], "Sectors loaded", default.sectors, chosen.sectors)
    _pair(panels["b"], "Shared wavefronts", default.wavefronts, chosen.wavefronts)
    _pair(
        panels["c"], "Shared KiB a block", default.shared_bytes / 1024, chosen.shared_bytes / 1024
    )
    _pair(panels["d"], "Registers a thread", default.registers, chosen.registers)
    if chosen.spilled_bytes:
        panels["d"].patches[1].set(facecolor=WASTED, hatch=WASTED_HATCH)
        panels["d"].texts[1].set_text(
            f"{chosen.registers}, and\n{chosen.spilled_bytes:,} bytes\nspilled"
        )
    size = " × ".join(map(str, TRACED))
    picture.caption(
        f"Above: the sm_80 code (mma.sync), traced at M × N × K = {size}. Less is better. "
        "✓ Checked: the product is right."
    )
    title, times = f"Speed at {timings.SIDE}³", timing
    if timing:
        times = Measurement(timing.value["times"], timing.label)
        title += f": {times.value.speedup('this setting'):.2f} × torch.mm"
        picture.caption(f"Below: the {timing.value['code']}. {HOW_TO_READ_BARS}")
    panels["e"].set_title(title)
    draw_bars(panels["e"], times, peers=[timings.PEER])
    return picture


def trials_picture(trials: Measurement, side: int) -> Picture:
    """Every setting that the autotuner timed, fastest first."""
    if not trials:
        return absent(trials, height=1.5)
    picture = Picture(height=5.2)
    axes = picture.subplots()
    ranked = sorted(trials.value, key=lambda trial: trial["ms"])
    names = [_setting(trial) for trial in ranked]
    microseconds = [1000 * trial["ms"] for trial in ranked]
    colours = [USEFUL] + [USEFUL_PALE] * (len(ranked) - 1)
    longest = min(microseconds[-1], 4 * microseconds[0])  # one spilling kernel would dwarf the rest
    bars = axes.barh(names, [min(us, longest) for us in microseconds], 0.75, color=colours)
    labels = [f"{us:,.1f}{' (bar cut)' if us > longest else ''}" for us in microseconds]
    axes.bar_label(bars, labels, padding=3, fontsize=8.5)
    axes.set(
        xlabel="µs; shorter is better", xlim=(0, 1.18 * longest), ylim=(len(names) - 0.4, -0.7)
    )
    axes.set_title(f"At {side}³ the autotuner keeps {names[0]}")
    axes.tick_params(axis="y", length=0, labelsize=8.5)
    picture.caption("Tiles are block_m × block_n × block_k. Times are of the GPU alone.")
    picture.caption("✓ The product of the setting that it keeps was checked.")
    return picture


def _setting(trial: dict[str, Any]) -> str:
    return f"{' × '.join(map(str, trial['sizes']))}, {trial['warps']} warps"


def sweep_picture(sweep: Measurement) -> Picture:
    """Time and speed against size, for the GPU alone and for calls from Python."""
    if not sweep:
        return absent(sweep, height=1.5)
    picture = Picture(height=3.9)
    gpu, python, speed = picture.subplots(1, 3)
    python.sharey(gpu)
    rows = sweep.value
    sides = [row["side"] for row in rows]
    for name, colour, marker in zip(rows[0]["in_a_row_ms"], [PEER, *SERIES], MARKERS, strict=False):
        look = {"color": colour, "marker": marker, "markersize": 4, "label": name}
        gpu.plot(sides, [1000 * row["gpu"].ms(name) for row in rows], **look)
        python.plot(sides, [1000 * row["in_a_row_ms"][name] for row in rows], **look)
        speed.plot(sides, [row["gpu"].tflops(name) for row in rows], **look)
    gpu.set(title="Time on the GPU", ylabel="µs", yscale="log")
    python.set(title="Time of a call in a Python loop", ylabel="µs")
    speed.set(title="Speed on the GPU", ylabel="TFLOP/s", ylim=(0, None))
    plain_log_axis(gpu.yaxis)
    for axes in (gpu, python, speed):
        axes.set_xscale("log", base=2)
        axes.set(xlabel="M = N = K", xticks=sides[::3])
        plain_log_axis(axes.xaxis)
        axes.grid()
    gpu.legend(loc="upper left")
    picture.caption(
        "Left and right: the kernel alone, with a cold L2 cache. Middle: the wall time of "
        f"{timings.CALLS_IN_A_ROW} calls in a row, divided by {timings.CALLS_IN_A_ROW}."
    )
    picture.caption(f"{CHECKED_FIRST} {sweep.label}")
    return picture
