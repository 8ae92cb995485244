"""Lesson 9's pictures of what attention computes, and of where its numbers lie."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from torch import Tensor

from helpers.pictures.style import (
    FOCUS,
    INK,
    PEER,
    SERIES,
    TINTS,
    USEFUL,
    USEFUL_PALE,
    WASTED,
    WASTED_HATCH,
    Picture,
)
from helpers.pictures.timings import absent
from helpers.timing.measurement import Measurement
from helpers.tracing import Trace
from warplab.lessons.hgemm.fragments import draw_cells, highlight
from warplab.lessons.hopper.timeline import draw_diary

MULTIPLYING, SOFTMAX = 3, 6  # as hopper.cuh numbers them
ACTIVITIES = {
    MULTIPLYING: ("starting the products, and waiting", USEFUL, ""),
    SOFTMAX: ("softmax, and rounding the weights", SERIES[1], ".."),
}


def one_query(matrices: dict[str, Tensor], query: int) -> Picture:
    """The named q, k, scores, weights, v and result, with what one query uses of each."""
    picture = Picture(height=2.9)
    widths = [matrix.shape[1] for matrix in matrices.values()]
    panels = picture.subplots(1, len(widths), width_ratios=widths)
    for number, (axes, (name, matrix)) in enumerate(zip(panels, matrices.items(), strict=True)):
        values = matrix.float().cpu().numpy()
        axes.imshow(values, cmap="RdBu", vmin=-abs(values).max(), vmax=abs(values).max())
        top, height = (0, len(values)) if number in (1, 4) else (query, 1)
        for colour, width in ((INK, 3.5), (FOCUS, 2)):
            box = Rectangle((-0.5, top - 0.5), values.shape[1], height, fill=False, clip_on=False)
            axes.add_patch(box).set(ec=colour, linewidth=width, zorder=3)
        axes.set(title=name, xticks=[], yticks=[query] * (number == 0))
        axes.set_xlabel(" × ".join(map(str, values.shape)))
    picture.caption(
        "A row is a token. Blue is positive and red negative. The yellow boxes are all that one "
        "row of the result depends on: its own query, and every key and every value."
    )
    return picture


def bytes_moved(heads: int, length: int, d: int) -> Picture:
    """What each kernel of the plain form reads and writes, in 16-bit numbers."""
    unit, size_of_unit = ("GiB", 2**30) if heads * length**2 >= 2**32 else ("MiB", 2**20)
    thin, square = (2 * heads * length * side / size_of_unit for side in (d, length))
    steps = {"q @ k.mT": (2, 1), "softmax": (0, 2), "weights @ v": (2, 1), "unavoidable": (4, 0)}
    small, large = (np.array([*steps.values()]) * [thin, square]).T
    picture = Picture(height=2.5)
    axes = picture.subplots()
    axes.barh(list(steps), small, 0.6, color=USEFUL, label="Q, K, V and the result")
    bars = axes.barh(
        list(steps), large, 0.6, small, color=WASTED, hatch=WASTED_HATCH, label="scores and weights"
    )
    axes.bar_label(bars, [f"{size:,g}" for size in small + large], padding=3)
    axes.set(xlabel=unit, ylim=(3.6, -0.6), xlim=(0, 1.12 * max(*small + large)))
    axes.set_title(f"The plain form moves {1 + length / d:,g} times the bytes that it must")
    axes.tick_params(axis="y", length=0)
    picture.legend(loc="outside upper right", ncols=2)
    picture.caption(f"Counted, not measured: {heads} heads of {length:,} tokens, with D = {d}.")
    return picture


def running_result(
    scores: Tensor, states: Sequence[tuple[Tensor, Tensor, Tensor]], answer: Tensor, step: int
) -> Picture:
    """One query's (peak, total, out) after `step` tiles of its `scores`, beside the answer."""
    peak, total, out = states[step - 1]
    width = -(-len(scores) // len(states))
    picture = Picture(height=3.0)
    terms, result = picture.subplots(1, 2, width_ratios=[3, 2])
    keys = np.arange(min(step * width, len(scores)))
    old = keys[: (step - 1) * width]
    if len(old):
        before = (scores[old] - states[step - 2][0]).exp()
        terms.bar(old, before, fill=False, ec=PEER, ls="--", label="before this tile")
    colours = [USEFUL_PALE if key < len(old) else USEFUL for key in keys]
    terms.bar(keys, (scores[keys] - peak).exp(), color=colours)
    terms.vlines(np.arange(width, len(scores), width) - 0.5, 0, 1.2, color=PEER, linewidth=0.6)
    terms.set(xlim=(-0.6, len(scores) - 0.4), ylim=(0, 1.2), xlabel="key")
    terms.set(xticks=range(0, len(scores), width), ylabel="exp(score − peak)")
    terms.set_title(f"After tile {step}: peak {peak:.2f}, total {total:.2f}")
    _draw_result(result, out / total, answer)
    picture.legend(loc="outside upper right", ncols=3)
    picture.caption("Left: how much of each key's value is in `out`. Dark blue is the newest tile.")
    return picture


def _draw_result(axes: Axes, so_far: Tensor, answer: Tensor) -> None:
    columns = range(len(answer))
    axes.bar(columns, so_far, 0.6, color=USEFUL)
    axes.plot(columns, answer, "D", color=INK, mfc=FOCUS, label="the true result")
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.set(xlabel="column", xticks=columns)
    axes.set_title(f"out / total is off by {(so_far - answer).abs().max():.2f}")


def in_and_out(trace: Trace, lane: int) -> Picture:
    """Who loaded each element of the second tensor, and who stored each of the first."""
    picture = Picture(height=4.4)
    result, operand = trace.launches[-1].arrays[:2]
    titles = {operand: "Going in: one fragment of A", result: "Coming out: two pieces of C"}
    for axes, (name, title) in zip(picture.subplots(1, 2), titles.items(), strict=True):
        lanes = trace.touched(name).lane
        draw_cells(axes, lanes, highlight(lanes, lane), title)
    picture.caption(
        "Each element shows the lane that loaded it (left) or stored it (right). Yellow is the "
        "chosen lane; the shading tells apart groups of four lanes."
    )
    return picture


def on_paper(consumers: int, overlap: bool, softmax: int, product: int = 512) -> Picture:
    """The schedule that follows from these times, in cycles, if nothing else takes any."""
    picture = Picture(height=2.3)
    axes = picture.subplots()
    ready, free, starts = [0] * consumers, 0, []
    for turn in range(8 * consumers):
        who = turn % consumers
        starts.append(start := max(ready[who], free))
        free = start + 2 * product
        scored = start + product if overlap else free
        ready[who] = max(scored + softmax, free)
        bars = [(0, start, product, "Q K"), (0, start + product, product, "× V")]
        for row, left, width, name in [*bars, (1 + who, scored, softmax, "softmax")]:
            axes.barh(row, width, 0.7, left, color=TINTS[who], ec=INK, linewidth=0.5)
            label = f"{name}\n{who + 1}" if row == 0 else name
            axes.text(left + width / 2, row, label, ha="center", va="center", size=8, clip_on=True)
    step = starts[-1] - starts[-1 - consumers]
    axes.set_yticks(range(3), ["tensor cores", "consumer 1", "consumer 2"])
    axes.set(xlim=(0, 12 * product), ylim=(consumers + 0.5, -0.5), xlabel="clock cycles")
    axes.set_title(f"The tensor cores are busy {2 * product * consumers / step:.0%} of the time")
    axes.tick_params(axis="y", length=0)
    picture.caption("Worked out on paper, not measured. Each × V is that of the step before.")
    return picture


def timeline(diary: Measurement, first: int = 8, cycles: int = 10_000) -> Picture:
    """What `timeline` of attention/attention.py returned, from step `first` on."""
    if diary.value is None:
        return absent(diary)
    picture = Picture(height=2.3)
    axes = picture.subplots()
    steps = [clock for clock, doing in diary.value[0] if doing == MULTIPLYING]
    rows = {f"consumer {n}": entries for n, entries in enumerate(diary.value, 1)}
    keys = draw_diary(axes, rows, ACTIVITIES, cycles, since=steps[first])
    axes.set_title(f"A step takes {np.median(np.diff(steps)):,.0f} cycles")
    axes.legend(handles=keys, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    picture.caption(
        "What the threads of block 0 do, in the middle of a job. With overlap, the second product "
        "runs on into the orange. Reading the clock takes time and can shift the consumers, so "
        "judge speed by a kernel that keeps no diary."
    )
    return picture
