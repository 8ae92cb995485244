"""Which scores a kernel works out: each block's queries against its keys, read from a trace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from torch import Tensor

from helpers import LimitError, trace
from helpers.comparison import Diff
from helpers.pictures import with_check
from helpers.pictures.style import IDLE, INK, PEER, USEFUL, WASTED, WASTED_HATCH, Picture
from helpers.tracing import Trace
from warplab.checking import SECTOR
from warplab.lessons.attention import accuracy


@dataclass(frozen=True)
class Visits:
    """Of one head. The launch's first four tensors are o, q, k and v."""

    owner: np.ndarray  # for each query, the block that wrote its result, or -1
    fetched: np.ndarray  # [query, key]: whether that block loaded the key, or its value
    moved: list[int]  # bytes of o, q, k and v


def visits_of(t: Trace) -> Visits:
    launch = t.launches[-1]
    o, _, k, v = launch.arrays[:4]
    stored = launch.touched(o, "store").block
    owner = stored.reshape(-1, stored.shape[-1]).max(1)
    fetched = np.zeros((len(owner), len(owner)), bool)
    sites = [site for name in (k, v) for site in launch.where(space="global", array=name)]
    for block in np.unique(owner[owner >= 0]):
        keys = np.zeros(len(owner), bool)
        for request in (one for site in sites for one in site.requests_of(int(block))):
            keys[request.elements[request.active] // stored.shape[-1]] = True
        fetched[owner == block] = keys
    moved = [
        SECTOR * sum(site.cost for site in launch.where(space="global", array=name))
        for name in launch.arrays[:4]
    ]
    return Visits(owner, fetched, moved)


def wanted(length: int, causal: bool = False, window: int | None = None) -> np.ndarray:
    """[query, key]: whether that score counts."""
    back = np.subtract.outer(np.arange(length), np.arange(length))
    return (back >= 0) & (back < (window or length)) if causal else np.ones_like(back, bool)


def picture(attention: accuracy.Attention, length: int = 256, **mask: Any) -> Picture:
    """Trace `attention(q, k, v)` on one head. `mask` says what it is meant to compute."""
    qkv = accuracy.inputs((1, 1, length, 64), place="cpu")
    with trace() as t:
        result: Tensor = attention(*qkv)
    if not t.launches or len(t.launches[-1].arrays) < 4:
        raise LimitError("There is nothing to draw: no kernel of (o, q, k, v) was launched.")
    if t.count("cp.async.bulk"):
        raise LimitError("This picture cannot follow TMA's copies. Draw `attention_mma` instead.")
    right = accuracy.compare(result, *qkv, **mask) and accuracy.check(attention, **mask)
    return _draw(visits_of(t), wanted(length, **mask), right)


def _draw(visits: Visits, needed: np.ndarray, result: Diff) -> Picture:
    drawing = Picture(height=4.0)
    scores, traffic = drawing.subplots(1, 2, width_ratios=[1, 1])
    _draw_scores(scores, visits, needed)
    o, q, k, v = (count / 1024 for count in visits.moved)
    names = ["Q loaded", "K loaded", "V loaded", "O stored", "plain form's\nscores and\nweights"]
    sizes = [q, k, v, o, 4 * 2 * needed.size / 1024]
    bars = traffic.barh(names, sizes, 0.6, color=[*[USEFUL] * 4, PEER])
    traffic.bar_label(bars, fmt="{:,.0f}", padding=3)
    traffic.set(xlabel="KiB", ylim=(4.6, -0.6), xlim=(0, 1.15 * max(sizes)))
    traffic.set_title(f"It moves {sum(sizes[:4]):,.0f} KiB")
    traffic.tick_params(axis="y", length=0)
    keys = [
        Patch(fc=USEFUL, label="needed"),
        Patch(fc=WASTED, hatch=WASTED_HATCH, label="worked out, then masked"),
        Patch(fc=IDLE, ec=PEER, label="skipped"),
    ]
    scores.legend(handles=keys, ncols=3, loc="lower left", bbox_to_anchor=(-0.2, 1.08))
    drawing.caption(
        "Left: the matrix of scores, which is never stored. A band is the rows that one block "
        "wrote, and is coloured at the keys that it loaded. Right: the trace's sectors, used or "
        "not, and in grey the plain form's four trips."
    )
    return with_check(drawing, result)


def _draw_scores(axes: Axes, visits: Visits, needed: np.ndarray) -> None:
    length, fetched = len(needed), visits.fetched
    axes.set_facecolor(IDLE)
    centres = np.arange(length) + 0.5
    for cells, colour, hatch in ((fetched, WASTED, WASTED_HATCH), (fetched & needed, USEFUL, None)):
        edges = np.concatenate([[0], centres, [length]])
        padded = np.pad(cells, 1, "edge").astype(float)
        axes.contourf(edges, edges, padded, [0.5, 1.5], colors=[colour], hatches=[hatch])
    tops = np.flatnonzero(np.diff(visits.owner, prepend=-2))
    axes.hlines(tops[1:], 0, length, color="white", linewidth=1.5)
    if len(tops) <= 8:
        label = {"fc": "white", "ec": "none", "pad": 1.5}
        for top, bottom in zip(tops, [*tops[1:], length], strict=True):
            name = f"block {visits.owner[top]}" if visits.owner[top] >= 0 else "nobody"
            place = min(4, length / 64), (top + bottom) / 2
            axes.text(*place, name, va="center", size=8, color=INK, bbox=label)
    ticks = range(0, length + 1, max(length // 4, 1))
    axes.set(xlim=(0, length), ylim=(length, 0), xticks=ticks, yticks=ticks, aspect=1)
    axes.set(xlabel="key", ylabel="query")
    axes.set_title(f"It visits {fetched.mean():.0%}, and needs {needed.mean():.0%}")
