"""Estimates as bars: hollow and dashed, so that none can be taken for a measurement."""

from typing import Any

from matplotlib.axes import Axes

from helpers.pictures.style import PEER, USEFUL, Picture

YOURS: dict[str, Any] = {"facecolor": "white", "edgecolor": USEFUL, "linestyle": "--", "lw": 1.5}
UNEDITED: dict[str, Any] = {"facecolor": "white", "edgecolor": PEER, "linestyle": ":", "lw": 1.5}
MOST_DOUBTS = 3  # under one picture


def estimated_rows(estimate: Any) -> int:
    """How many bars `draw_estimates` draws."""
    return len(estimate.steps) + (len(estimate.unedited.steps) if estimate.unedited else 0)


def draw_estimates(axes: Axes, estimate: Any) -> None:
    """A bar of time for each contender, under that of the unedited kernel, and what bounds it."""
    before, row, ticks = estimate.unedited, 0.0, []
    for name in estimate.steps:
        pair = [(before, UNEDITED)] if before and name in before.steps else []
        pair.append((estimate, YOURS))
        ticks.append(row + (len(pair) - 1) / 2)
        for one, look in pair:
            us = 1000 * one.ms(name) if one.knows(name) else 0
            axes.barh(row, us, 0.75, **look)
            text = f"{one.microseconds(name)}, {one.limit(name)}" if us else "only a GPU can tell"
            style = {"va": "center", "size": 9, "color": look["edgecolor"]}
            axes.annotate(text, (us, row), (5, 0), textcoords="offset points", **style)
            row += 1
        row += 0.3
    room = 1 + 2.2 / (axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi)
    axes.set(xlim=(0, room * max(axes.dataLim.x1, 1e-3)), ylim=(row - 0.7, -0.6))
    axes.set_xlabel("estimated µs; shorter is faster")
    axes.set_yticks(ticks, list(estimate.steps))
    axes.tick_params(axis="y", length=0)


def explain_estimates(picture: Picture, label: str, estimate: Any) -> None:
    """Write under the picture what the edit changed, what to try, and how far to trust it."""
    names = estimate.of_interest
    whose = "Dotted grey is unedited, and dashed blue is yours. " * bool(estimate.unedited)
    picture.caption(f"{label} {whose}Beside each bar is what bounds it.")
    if change := estimate.change():
        picture.caption(change, if_right=True)
    advice = estimate.advice(names[0])
    if advice and not any(advice in caption for caption in picture.captions):
        picture.caption(f"For “{names[0]}”: {advice}", if_right=True)
    unknown = [name for name in estimate.steps if not estimate.knows(name)]
    doubts = dict.fromkeys(doubt for name in (*unknown, *names) for doubt in estimate.doubts(name))
    for doubt in list(doubts)[:MOST_DOUBTS]:  # one each, so that a second panel repeats none
        picture.caption(doubt)
