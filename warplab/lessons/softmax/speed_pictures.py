"""Lesson 4's pictures of traffic and speed."""

from collections.abc import Mapping

from matplotlib.patches import Rectangle

from helpers.pictures import style
from helpers.pictures.checked import CHECKED_FIRST, with_check
from helpers.pictures.style import Picture
from helpers.pictures.timings import HOW_TO_READ_BARS, draw_absent, draw_bars
from helpers.timing.measurement import Measurement
from warplab.lessons.softmax.generated import BlockCost
from warplab.lessons.softmax.timings import WIDTH, WIDTHS, large

# Each trip over the matrix: r(ead) or w(rite), and what it is for.
TRIPS = {
    "five torch operations": [
        *["r max", "r subtract", "w subtract", "r exp", "w exp", "r sum", "r divide", "w divide"]
    ],
    "one kernel, three passes": ["r max", "r sum", "r divide", "w divide"],
    "online (section 4)": ["r max, sum", "r divide", "w divide"],
    "one read (section 7)": ["r all steps", "w all steps"],
}
RATES = "GB/s counts one read and one write of the matrix, however many a kernel really makes."


def trips() -> Picture:
    """The trips that each way of computing a softmax makes, and the speed that they allow."""
    picture = Picture(height=2.7)
    axes = picture.subplots()
    for row, made in enumerate(TRIPS.values()):
        for column, trip in enumerate(made):
            writes = trip[0] == "w"
            fill, ink = (style.USEFUL, "white") if writes else (style.USEFUL_PALE, style.INK)
            axes.add_patch(Rectangle((column + 0.03, row - 0.42), 0.94, 0.84, facecolor=fill))
            text = f"{'write' if writes else 'read'}\n{trip[2:]}"
            axes.text(column + 0.5, row, text, ha="center", va="center", color=ink, size=8.5)
        axes.text(8.15, row, f"2/{len(made)} = {2 / len(made):.2f}", va="center")
    axes.set(xlim=(0, 9.3), ylim=(len(TRIPS) - 0.5, -0.5), xticks=[])
    axes.set_title("Trips between the chip and DRAM")
    axes.set_title("speed, if a copy's is 1", loc="right", weight="normal")
    axes.set_yticks(range(len(TRIPS)), list(TRIPS))
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    return picture


def tile_costs(cost: BlockCost, timing: Measurement) -> Picture:
    """The counts of one traced block, beside the speed on a large matrix."""
    facts: Mapping[str, str] = {
        "times that a row is loaded": f"{cost.reads:.3g}",
        "elements of the tile in a thread": f"{cost.elements:g}",
        "registers in a thread": f"{cost.registers}",
        "warps that fit on an SM, of 64": f"{cost.resident_warps}",
        "barriers for each row": f"{cost.barriers:.0f}",
        "instructions for each element": f"{cost.instructions:.0f}",
    }
    picture = Picture(height=2.5)
    counts, bars = picture.subplots(1, 2, width_ratios=[1, 1.25])
    for row, (name, value) in enumerate(facts.items()):
        counts.text(0, row, name, va="center")
        counts.text(0.92, row, value, va="center", ha="right", weight="bold")
    counts.set(ylim=(len(facts) - 0.5, -0.7), title=f"One block, traced on rows of {WIDTH:,}")
    counts.set_axis_off()
    title = "{:,} × {:,}".format(*large())
    if timing:
        title += f": {timing.value.speedup('tl_softmax'):.2f} of a copy's speed"
    bars.set_title(title)
    draw_bars(bars, timing, peers=("copy", "torch.softmax"))
    picture.caption(
        "The counts are of the sm_80 code." + f" {RATES} {HOW_TO_READ_BARS}" * bool(timing)
    )
    return with_check(picture, cost.result)


def bandwidth(timing: Measurement) -> Picture:
    """Each kernel's share of a copy's speed, by the width of the rows."""
    picture = Picture(height=3.9)
    axes = picture.subplots()
    if not timing:
        axes.set_title("Softmax of 512 MiB, in rows of three widths")
        draw_absent(axes, timing)
        return picture
    places = range(len(WIDTHS))
    for level, words in ((1, "one read, one write"), (2 / 3, "two reads, one write")):
        axes.axhline(level, color=style.INK, linewidth=0.8, linestyle=":")
        axes.annotate(
            words, (1, level), (4, 0), ("axes fraction", "data"), "offset points", va="center"
        )
    looks = {
        "tuned": (style.USEFUL, "o"),
        "tl_softmax": (style.SERIES[1], "s"),
        "torch.softmax": (style.PEER, "^"),
    }
    for name, (colour, marker) in looks.items():
        shares = [result.speedup(name) for result in timing.value]
        axes.plot(places, shares, color=colour, marker=marker, label=name)
    axes.set_xticks(places, [f"{width:,}" for width in WIDTHS])
    axes.set(ylim=(0, 1.1), xlabel="elements in a row", ylabel="speed, if a copy's is 1")
    axes.set_title("Softmax of 512 MiB")
    axes.legend(loc="lower left")
    copy = sorted(result.gbps("copy") for result in timing.value)[len(WIDTHS) // 2]
    picture.caption(f"The copy moves {copy:,.0f} GB/s. tl_softmax has its default tile, 16 × 256.")
    picture.caption(f"{CHECKED_FIRST} {timing.label}")
    return picture
