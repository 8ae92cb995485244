"""Why tiles: what one block reads, and where that puts it under the roofline."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from helpers.pictures.style import (
    FOCUS,
    IDLE,
    INK,
    PEER,
    USEFUL,
    USEFUL_PALE,
    Picture,
    note_panel,
    plain_log_axis,
)
from helpers.timing.measurement import Measurement

SIDE = 512  # of the matrices in the sketch


def roofline(bm: int, bn: int, intensity: float, roofs: Measurement) -> Picture:
    """`roofs` holds a Benchmark of "cuBLAS" and "copy"."""
    picture = Picture(height=3.7)
    left, right = picture.subplots(1, 2, width_ratios=[1, 1.35])
    _draw_strips(left, bm, bn)
    picture.caption(
        f"Left: for its tile of C, a block reads the blue strips of A and B ({SIDE} × {SIDE} here)."
    )
    if roofs.value is None:
        note_panel(right, roofs.label)
    else:
        _draw_roof(right, intensity, roofs.value.tflops("cuBLAS"), roofs.value.gbps("copy") / 1000)
        picture.caption(
            "Right: the line is the most that the card can do if every byte comes from DRAM. "
            "Under the slope a kernel waits for memory; under the flat part, for arithmetic."
        )
    return picture


def _draw_strips(axes: Axes, bm: int, bn: int) -> None:
    far, corner = 1.1 * SIDE, SIDE / 2
    for name, x, y in (("A", 0, far), ("B", far, 0), ("C", far, far)):
        axes.add_patch(Rectangle((x, y), SIDE, SIDE, facecolor=IDLE, edgecolor=PEER))
        axes.text(x + 20, y + 20, name, va="top", fontsize=14, fontweight="bold")
    strip = {"facecolor": USEFUL_PALE, "edgecolor": USEFUL}
    axes.add_patch(Rectangle((0, far + corner), SIDE, bm, **strip))  # type: ignore[arg-type]
    axes.add_patch(Rectangle((far + corner, 0), bn, SIDE, **strip))  # type: ignore[arg-type]
    axes.add_patch(Rectangle((far + corner, far + corner), bn, bm, facecolor=FOCUS, edgecolor=INK))
    axes.text(SIDE / 2, far + corner - 12, f"{bm} × K", ha="center")
    axes.text(far + corner - 12, SIDE / 2, f"K × {bn}", ha="right")
    axes.text(far + corner, far + corner - 12, f"{bm} × {bn}", ha="center")
    axes.set(xlim=(-5, far + SIDE + 5), ylim=(far + SIDE + 5, -5), aspect="equal")
    axes.set_title("What one block reads")
    axes.set_axis_off()


def _draw_roof(axes: Axes, intensity: float, peak: float, bandwidth: float) -> None:
    """`peak` is in TFLOP/s, and `bandwidth` in TB/s."""
    ridge, bound = peak / bandwidth, min(peak, bandwidth * intensity)
    x = np.array([0.3, ridge, 2000])
    axes.loglog(x, np.minimum(peak, bandwidth * x), color=PEER, linewidth=2)
    axes.plot(intensity, bound, "o", markersize=11, color=FOCUS, markeredgecolor=INK)
    axes.annotate(
        f"{intensity:.3g} FLOP/byte:\nat most {bound:.3g} TFLOP/s",
        (intensity, bound),
        (10, -8),
        textcoords="offset points",
        va="top",
    )
    axes.text(1700, 1.2 * peak, f"cuBLAS: {peak:.0f} TFLOP/s", ha="right", color=PEER)
    axes.text(9, 12 * bandwidth, f"a copy: {bandwidth:.2g} TB/s", ha="right", color=PEER)
    axes.set(xlabel="FLOP for each byte read", ylabel="TFLOP/s", xlim=(0.3, 2000))
    axes.set(ylim=(0.1 * bandwidth, 2.5 * peak), title="The roofline")
    axes.grid()
    plain_log_axis(axes.xaxis)
    plain_log_axis(axes.yaxis)
