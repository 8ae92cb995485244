"""The producer and the consumers over time, from the kernel's own clock readings."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from helpers.pictures.style import FOCUS, IDLE, INK, PEER, USEFUL, WASTED, WASTED_HATCH, Picture
from helpers.pictures.timings import absent
from helpers.timing.measurement import Measurement

# As `Doing` in diary.cuh numbers them: name, colour, hatch.
ACTIVITIES = {
    1: ("waiting at a barrier", IDLE, ""),
    2: ("ordering copies", FOCUS, ""),
    3: ("multiplying", USEFUL, ""),
    4: ("writing C", WASTED, WASTED_HATCH),
}


def draw_diary(
    axes: Axes,
    rows: Mapping[str, Sequence[tuple[int, int]]],
    activities: Mapping[int, tuple[str, str, str]],
    cycles: int,
    since: int = 0,
) -> list[Patch]:
    """A row of bars for each warpgroup's entries, from clock `since` on. Gives a legend's keys."""
    for row, entries in enumerate(rows.values()):
        for code, (_, colour, hatch) in activities.items():
            spans = [
                (start - since, end - start)
                for (start, doing), (end, _) in pairwise(entries)
                if doing == code
            ]
            axes.broken_barh(spans, (row - 0.35, 0.7), fc=colour, hatch=hatch, ec=INK, lw=0.3)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(0, cycles), ylim=(len(rows) - 0.5, -0.5), xlabel="clock cycles")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(axis="y", length=0)
    return [Patch(fc=c, hatch=h, ec=PEER, label=name) for name, c, h in activities.values()]


def timeline_picture(diary: Measurement, cycles: int) -> Picture:
    """The first `cycles` cycles of what `timeline` of hopper/hgemm.py returned."""
    if diary.value is None:
        return absent(diary)
    picture = Picture(height=2.5)
    axes = picture.subplots()
    names = ["producer", *(f"consumer {number}" for number in range(1, len(diary.value)))]
    keys = draw_diary(axes, dict(zip(names, diary.value, strict=True)), ACTIVITIES, cycles)
    last = max(entries[-1][0] for entries in diary.value)
    axes.set_title(f"Block 0, which finishes after {last:,} cycles")
    picture.legend(handles=keys, loc="outside upper right", ncols=len(keys))
    picture.caption(
        "The tensor cores are idle where neither consumer is blue. Reading the clock takes time, "
        "so the thin gaps are wider than in the unobserved kernel."
    )
    return picture
