"""Replays a traced request on the GPU, and sets the cycles that it took beside the count."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from helpers.course.measuring import measure
from helpers.loading import load
from helpers.pictures import style
from helpers.pictures.banks import BANKS, WORD, bank_picture
from helpers.pictures.choosing import choose_request
from helpers.pictures.lettering import Look
from helpers.pictures.style import Picture
from helpers.timing.measurement import Measurement
from helpers.tracing import Request

_SOURCES = ["banks/stopwatch.cu", "banks/stopwatch.py"]
_DOTS: Look = {"color": style.INK, "marker": "o", "markersize": 4.5, "linestyle": "", "zorder": 3}


def measured_cycles(traced: Any, **choice: Any) -> Measurement:
    """The cycles for which a request, chosen as for `bank_picture`, keeps the banks busy."""
    request = choose_request(traced, "shared", **choice)
    op = request.op if request.kind == "load" else request.kind
    first = request.addresses[request.active].min() // (BANKS * WORD) * (BANKS * WORD)
    offsets = np.where(request.active, request.addresses - first, -1).tolist()
    return measure(
        "banks-cycles",
        _SOURCES,
        {"op": op, "bytes": request.width, "offsets": offsets},
        lambda: load("banks/stopwatch.py").cycles_per_request(op, request.width, offsets),
    )


def banks_and_cycles(traced: Any, **choice: Any) -> Picture:
    """`bank_picture`, with the measured cycles written under it."""
    request = choose_request(traced, "shared", **choice)
    picture, cycles = bank_picture(request), measured_cycles(request)
    if cycles:
        picture.axes[0].set_xlabel(
            f"On the GPU: {cycles.value:.2f} cycles a request", weight="bold"
        )
    else:
        picture.caption(cycles.label)
    return picture


def _values(timings: Iterable[Measurement]) -> list[float]:
    return [timing.value if timing else np.nan for timing in timings]


def _credit(picture: Picture, timings: Iterable[Measurement]) -> Picture:
    for timing in timings:
        picture.caption(timing.label)
    return picture


def stride_chart(traces: Mapping[int, Any]) -> Picture:
    """For each stride, the wavefronts of its trace's worst load, and the measured cycles."""
    requests = [choose_request(t, "shared", kind="load") for t in traces.values()]
    timings = [measured_cycles(request) for request in requests]
    strides, ideal = list(traces), [request.ideal for request in requests]
    extra = [request.cost - request.ideal for request in requests]

    picture = Picture(height=3.2)
    axes = picture.subplots()
    axes.bar(strides, ideal, color=style.USEFUL_PALE, ec=style.USEFUL, label="wavefronts needed")
    wasted: Look = {"color": style.WASTED_PALE, "ec": style.WASTED, "hatch": style.WASTED_HATCH}
    axes.bar(strides, extra, bottom=ideal, lw=0, label="wavefronts lost to conflicts", **wasted)
    axes.plot(strides, _values(timings), label="cycles measured on the GPU", **_DOTS)
    axes.set(xticks=strides, xlabel="stride, in words", ylabel="for one request")
    axes.set(yticks=[1, 4, 8, 16, 32], title="Counted against measured")
    axes.margins(x=0.01)
    axes.grid(axis="y")
    axes.legend(loc="upper left")
    picture.caption(
        "Bars are counted in the trace. Where a dot tops its bar, each wavefront took one cycle."
    )
    return _credit(picture, timings)


def whole_warp_count(request: Request) -> int:
    """What the 4-byte rule would say if it held for wide loads: the most words in one bank."""
    starts = request.addresses[request.active] // WORD
    words = np.unique(starts[:, None] + np.arange(max(1, request.width // WORD)))
    return int(np.bincount(words % BANKS).max())


def rules_chart(traces: Mapping[str, Mapping[str, Any]]) -> Picture:
    """A panel for each key of `traces`, and in it a row for each pattern's trace."""
    picture = Picture(height=1.2 + 0.36 * max(map(len, traces.values())))
    panels = picture.subplots(1, len(traces), sharey=True, squeeze=False)[0]
    timings = []
    for axes, (title, patterns) in zip(panels, traces.items(), strict=True):
        timings += _draw_rules(axes, patterns)
        axes.set_title(title)
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    picture.caption("Two ways of counting each load. The measured dot shows which one is right.")
    return _credit(picture, timings)


def _draw_rules(axes: Axes, patterns: Mapping[str, Any]) -> list[Measurement]:
    requests = [choose_request(t, "shared", kind="load") for t in patterns.values()]
    timings = [measured_cycles(request) for request in requests]
    rows = np.arange(len(requests))
    whole = [whole_warp_count(request) for request in requests]
    axes.barh(rows + 0.24, whole, 0.26, color=style.PEER, label="counted over the whole warp")
    by_phase: Look = {"color": style.USEFUL_PALE, "ec": style.USEFUL, "label": "counted by phase"}
    axes.barh(rows - 0.12, [request.cost for request in requests], 0.42, **by_phase)
    axes.plot(_values(timings), rows - 0.12, label="measured cycles", **_DOTS)
    axes.set_yticks(rows, list(patterns))
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel="wavefronts, or cycles")
    axes.locator_params(axis="x", integer=True, steps=[1, 2, 4, 10])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return timings
