"""Pictures of the transpose ladder: its counts, and the speeds that they explain."""

from collections.abc import Mapping
from typing import Any

from helpers.estimating.results import Estimate
from helpers.pictures import style
from helpers.pictures.banks import banks_height, draw_banks
from helpers.pictures.lettering import write
from helpers.pictures.style import Picture
from helpers.pictures.timings import HOW_TO_READ_BARS, draw_absent, draw_bars
from helpers.timing.measurement import Measurement
from warplab.lessons.hierarchy.gpu import card


def banks_and_speed(traced: Any, timing: Measurement) -> Picture:
    """The worst shared load of a trace, over the measured speed of its kernel and of a copy."""
    heights = [banks_height(traced, kind="load"), 1.2]
    picture = Picture(height=sum(heights))
    banks, bars = picture.subplots(2, height_ratios=[heights[0] - 0.7, 0.6])
    picture.caption(draw_banks(banks, traced, kind="load"))
    draw_bars(bars, timing, peers=["copy"])
    return picture


def bottleneck_chart(runs: Mapping[int, tuple[Any, Measurement]], scale: float) -> Picture:
    """`runs` gives each padding's trace and timing, and the timed matrix is `scale` times the
    traced one. Draws the time that the banks need and that of a copy, against the measured time."""
    picture = Picture(height=3.2)
    axes = picture.subplots()
    axes.set_title("The slower of two things sets the pace")
    gpu, timings = card(), [timing for _, timing in runs.values()]
    if lacking := [measurement for measurement in (gpu, *timings) if not measurement]:
        parts = {
            f"pad {pad}": timing.estimate for pad, (_, timing) in runs.items() if timing.estimate
        }
        estimate = Estimate.joined(parts) if parts else None
        draw_absent(axes, Measurement(None, lacking[0].label, estimate=estimate))
        return picture

    ways = [t.loads.shared_wavefronts / t.loads.shared_requests for t, _ in runs.values()]
    per_ms = gpu.value["sms"] * gpu.value["ghz"] * 1e6
    banks = [scale * t.shared_wavefronts / per_ms for t, _ in runs.values()]
    copy, kernel = ([timing.value.ms(name) for timing in timings] for name in ("copy", "padded"))
    axes.plot(ways, kernel, "o-", color=style.USEFUL, label="the transpose, measured")
    axes.plot(ways, copy, "--", color=style.PEER, label="global memory alone: a copy, measured")
    axes.plot(ways, banks, "s:", color=style.WASTED, label="the banks alone, from the count")
    axes.set_xticks(ways, [f"{n:g}" for n in ways])
    axes.set(xlabel="wavefronts for each load of a column", ylabel="milliseconds", ylim=(0, None))
    axes.grid(axis="y")
    axes.legend(loc="best", frameon=True, edgecolor="none", framealpha=1)
    picture.caption(
        "Each point is one padding. The higher of the two broken lines is the bottleneck. "
        f"The banks' line is for {gpu.value['sms']} SMs at {gpu.value['ghz']:g} GHz."
    )
    for measurement in (gpu, *timings):
        picture.caption(measurement.label)
    return picture


def ladder_chart(traces: Mapping[str, Any], timing: Measurement) -> Picture:
    """For each rung, its sectors and wavefronts against their ideals, and its measured speed."""
    names = ["copy", *traces]
    picture = Picture(height=1.1 + 0.36 * len(names))
    counts, bars = picture.subplots(1, 2, width_ratios=[1, 1.1])
    columns = {
        "sectors": [(t.global_sectors, t.ideal_global_sectors) for t in traces.values()],
        "wavefronts": [(t.shared_wavefronts, t.ideal_shared_wavefronts) for t in traces.values()],
        "requests": [(t.global_requests + t.shared_requests,) * 2 for t in traces.values()],
    }
    for x, (name, cells) in enumerate(columns.items()):
        write(counts, x + 0.9, 0, name, ha="right", color=style.PEER)
        for y, (cost, ideal) in enumerate(cells, 1):
            look = {"color": style.WASTED, "weight": "bold"} if cost > ideal else {}
            write(counts, x + 0.9, y, f"{'✗ ' * (cost > ideal)}{cost:,}", ha="right", **look)
    counts.set(xlim=(-0.1, len(columns) + 0.1), ylim=(len(names) - 0.4, -0.6), xticks=[])
    counts.set_yticks(range(1, len(names)), names[1:])
    counts.tick_params(length=0)
    counts.spines[:].set_visible(False)
    counts.set_title("Counted, on a small matrix")
    bars.set_title(f"{'Estimated' if timing.estimate else 'Measured'}, on a large one")
    draw_bars(bars, timing, names, peers=["copy"])
    picture.caption("✗ marks a count above its ideal. Requests are global and shared together.")
    if timing:
        best = max(traces, key=lambda name: timing.value.speedup(name, "copy"))
        share = timing.value.speedup(best, "copy")
        picture.caption(f"The best rung, {best}, runs at {share:.0%} of the copy's speed.")
        picture.caption(f"{HOW_TO_READ_BARS} {timing.label}")
    return picture
