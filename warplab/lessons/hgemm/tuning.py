"""What a choice of tiles and stages takes from an SM, beside the speed that it gives."""

from typing import Any

from matplotlib.axes import Axes

from helpers import hardware
from helpers.pictures.style import IDLE, INK, USEFUL, USEFUL_PALE, Picture
from helpers.pictures.timings import HOW_TO_READ_BARS, draw_bars
from helpers.timing.measurement import Measurement

REGISTERS_PER_SM = hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER


def resources(kernel: Any) -> dict[str, int]:
    """What the compiler gave a kernel, and for which generation."""
    sm = int(kernel.arch.removeprefix("sm_"))
    return {"sm": sm, "registers": kernel.registers, "spills": kernel.spills}


def tuning_picture(
    config: Any, kernel: Any, measured: Measurement, traced: Any = None, peer: str = "cuBLAS"
) -> Picture:
    """`measured` holds "times", and the `resources` on the card that was timed. Without it, those
    of `kernel` are shown. `traced` is a trace of the kernel, whose counts go underneath."""
    used = measured.value or resources(kernel)
    limits = hardware.generation(used["sm"])
    fit = hardware.occupancy(used["sm"], config.threads, used["registers"], config.shared_bytes)
    picture = Picture(height=2.9 if traced is None else 3.7)
    heights = [1] if traced is None else [3.4, 1]
    grid = picture.add_gridspec(len(heights), 2, width_ratios=[3, 2], height_ratios=heights)
    room, speed = picture.add_subplot(grid[0, 0]), picture.add_subplot(grid[0, 1])
    if traced is not None:
        _draw_counts(picture.add_subplot(grid[1, :]), traced)
    shares = {
        f"shared memory\n{config.shared_bytes / 1024:g} of {limits.shared // 1024} KiB": (
            config.shared_bytes / limits.shared
        ),
        f"registers\n{used['registers']} × {config.threads} threads": (
            used["registers"] * config.threads / REGISTERS_PER_SM
        ),
        f"warp slots\n{fit.warps_per_block} of {fit.warp_slots}": (
            fit.warps_per_block / fit.warp_slots
        ),
    }
    _draw_shares(room, shares, fit.blocks)
    blocks = f"{fit.blocks} block{'s' * (fit.blocks != 1)}"
    room.set_title(f"An sm_{used['sm']} SM holds {blocks}: occupancy {fit.fraction:.0%}")
    room.set_xlabel(f"limited by {' and '.join(fit.limited_by)}")

    times = measured.value and measured.value["times"]
    draw_bars(speed, Measurement(times, measured.label) if times else measured, peers=[peer])
    spills = f" Each thread spills {used['spills']} bytes." if used["spills"] else ""
    picture.caption(
        f"Left: each bar is all that one SM has, and each blue piece is one block's share.{spills}"
    )
    if times:
        speed.set_title(f"{times.speedup('this', peer):.2f} × {peer}")
        picture.caption(f"Right: longer is faster. {HOW_TO_READ_BARS}")
    return picture


def _draw_counts(axes: Axes, traced: Any) -> None:
    counts = {
        "sectors loaded": traced.loads.global_sectors + traced.async_copies.global_sectors,
        "wavefronts of shared loads": traced.loads.shared_wavefronts,
        "barriers, for all warps": traced.count("bar"),
        "warp instructions": traced.instructions,
    }
    for place, (name, count) in enumerate(counts.items()):
        axes.text(place / len(counts), 0.5, f"{count:,}", weight="bold", size=12)
        axes.text(place / len(counts), 0.05, name, size=9)
    axes.set_title("Counted at a small size: less is better")
    axes.set_axis_off()


def _draw_shares(axes: Axes, shares: dict[str, float], blocks: int) -> None:
    axes.barh(list(shares), 1, 0.6, color=IDLE, edgecolor=INK, linewidth=0.6)
    for row, share in enumerate(shares.values()):
        starts = [block * share for block in range(blocks)]
        colours = [USEFUL, *[USEFUL_PALE] * blocks][:blocks]
        axes.barh([row] * blocks, share, 0.6, starts, color=colours, edgecolor=INK, linewidth=0.6)
    axes.set(xlim=(0, 1.005), ylim=(len(shares) - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
