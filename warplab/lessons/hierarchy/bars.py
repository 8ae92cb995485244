"""The pieces that lesson 1's plots share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from matplotlib.axes import Axes

from helpers.pictures.style import (
    FOCUS,
    INK,
    USEFUL,
    WASTED,
    WASTED_HATCH,
    WASTED_PALE,
    Picture,
)
from helpers.pictures.timings import absent
from helpers.timing.measurement import Measurement

WASTE: dict[str, Any] = {"facecolor": WASTED_PALE, "edgecolor": WASTED, "hatch": WASTED_HATCH}


def measured(plot: Callable[..., Picture]) -> Callable[..., Picture]:
    """Let a plot of a value take a Measurement: it says where that came from, or why it is None."""

    @wraps(plot)
    def draw(measurement: Measurement, *others: Any) -> Picture:
        if not measurement:
            return absent(measurement)
        picture = plot(measurement.value, *others)
        picture.caption(measurement.label)
        return picture

    return draw


def draw_columns(
    axes: Axes, names: Sequence[Any], values: Any, form: str, chosen: object = None
) -> None:
    """A column for each name, with its value on top. The chosen one is yellow and outlined."""
    columns = axes.bar(list(map(str, names)), values, 0.7, color=USEFUL)
    for column, name in zip(columns, names, strict=True):
        if str(name) == str(chosen):
            column.set(facecolor=FOCUS, edgecolor=INK, linewidth=1.3)
    labels = [form.format(value) for value in values]
    axes.bar_label(columns, labels, padding=3, fontsize=9, bbox={"fc": "white", "lw": 0, "pad": 1})
    axes.set(ylim=(0, 1.15 * max(values)), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.tick_params(length=0)
