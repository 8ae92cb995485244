"""Which SM works when, for a variant of the fitted kernel, beside its speed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from helpers import load
from helpers.pictures.checked import CHECKED_FIRST
from helpers.pictures.style import USEFUL, WASTED, WASTED_HATCH, WASTED_PALE, Picture
from helpers.pictures.timings import draw_bars, height_without
from helpers.tables import Table
from helpers.timing.measurement import Measurement
from warplab.lessons.hopper.estimates import Shape, written


def schedule_picture(fit: Any, shape: Shape, timing: Measurement) -> Picture:
    """The waves of `fit` on an H200, for a problem of M, N and K."""
    picture = Picture(height=height_without(timing, 2.7))
    waves, speed = picture.subplots(1, 2, width_ratios=[3, 2])
    _draw_waves(waves, fit, shape)
    draw_bars(speed, timing, peers=["cuBLAS"])
    picture.caption(
        "Left: counted for an H200, with a block on each SM. Each blue bar is a block, as tall as "
        "its arithmetic. Where it is hatched, an SM is idle."
    )
    if timing.value:
        speed.set_title(f"{timing.value.speedup('this', 'cuBLAS'):.2f} × cuBLAS")
        picture.caption(f"Right: {CHECKED_FIRST}")
    return picture


def _draw_waves(axes: Axes, fit: Any, shape: Shape) -> None:
    (m, n, k), card = shape, load("hopper/card.py")
    sms = card.H200_SMS[1]
    blocks, room = fit.tiles(m, n) * fit.parts, card.reach(fit.cluster, sms)
    wave, sm = np.divmod(np.arange(blocks), room)
    length = fit.bm * fit.bn * (k / fit.parts) / (m * n * k / sms)
    end = length * (wave[-1] + 1)
    hatched: dict[str, Any] = {"hatch": WASTED_HATCH, "edgecolor": WASTED, "linewidth": 0}
    axes.bar(0, end, sms, align="edge", color=WASTED_PALE, **hatched)
    axes.bar(sm, length, 1, wave * length, align="edge", color=USEFUL, edgecolor="white", lw=0.5)
    count = f"{wave[-1] + 1} wave{'s' * bool(wave[-1])}"
    axes.set(
        title=f"{blocks} blocks in {count}: {1 / end:.0%} of the SMs' time goes into C",
        xlabel="SM",
        ylabel="time (1 = evenly shared)",
        xlim=(0, sms),
        ylim=(0, 1.05 * max(2, end, length * fit.parts)),
    )


def choices_table(variants: dict[Shape, Any], timing: Measurement) -> Table:
    """`timing` holds a Benchmark for each shape, of "top rung", "hgemm_best" and "cuBLAS"."""
    names, found = [written(shape) for shape in variants], timing.estimate
    columns = {
        "M × N × K": names,
        "tile": [f"{variant.bm} × {variant.bn}" for variant in variants.values()],
        "parts of K": [_how_split(variant) for variant in variants.values()],
    }
    notes = ["The choices are those for 132 SMs.", timing.label]
    if timing:
        for name in ("top rung", "hgemm_best"):
            columns[f"{name} × cuBLAS"] = [f"{t.speedup(name, 'cuBLAS'):.2f}" for t in timing.value]
    elif found:
        for title, one in {"estimated µs": found, "unedited": found.unedited}.items():
            if one:
                columns[title] = [one.microseconds(n) if one.knows(n) else "–" for n in names]
        notes += [found.change(), *dict.fromkeys(d for name in names for d in found.doubts(name))]
    return Table(list(columns), zip(*columns.values(), strict=True), " ".join(filter(None, notes)))


def _how_split(variant: Any) -> str:
    if getattr(variant, "slices", 1) > 1:
        return f"{variant.slices}, added by a second kernel"
    if getattr(variant, "split", 1) > 1:
        return f"{variant.split}, added in a cluster"
    return "1"
