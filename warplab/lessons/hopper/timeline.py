"""The producer and the consumers over time, from the kernel's own clock readings."""

from itertools import pairwise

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


def timeline_picture(diary: Measurement, cycles: int) -> Picture:
    """The first `cycles` cycles of what `timeline` of hopper/hgemm.py returned."""
    if diary.value is None:
        return absent(diary)
    picture = Picture(height=2.5)
    axes = picture.subplots()
    for row, entries in enumerate(diary.value):
        for code, (_, colour, hatch) in ACTIVITIES.items():
            spans = [(t, end - t) for (t, doing), (end, _) in pairwise(entries) if doing == code]
            axes.broken_barh(
                spans, (row - 0.35, 0.7), fc=colour, hatch=hatch, ec=INK, linewidth=0.3
            )
    names = ["producer", *(f"consumer {number}" for number in range(1, len(diary.value)))]
    last = max(entries[-1][0] for entries in diary.value)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, cycles), ylim=(len(names) - 0.5, -0.5), xlabel="clock cycles")
    axes.set_title(f"Block 0, which finishes after {last:,} cycles")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(axis="y", length=0)
    keys = [Patch(fc=c, hatch=h, ec=PEER, label=name) for name, c, h in ACTIVITIES.values()]
    picture.legend(handles=keys, loc="outside upper right", ncols=len(keys))
    picture.caption(
        "The tensor cores are idle where neither consumer is blue. Reading the clock takes time, "
        "so the thin gaps are wider than in the unobserved kernel."
    )
    return picture
