"""The score curve of a ledger."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from chipmodel import Entry, Ledger
from helpers.pictures.style import FOCUS, INK, PEER, USEFUL, WASTED, Picture

MOST_BANDS = 12
_LOOKS: dict[str, dict[str, Any]] = {
    "graded": {"marker": "o", "color": USEFUL},
    "estimated": {"marker": "o", "color": USEFUL, "mfc": "white"},
    "breaks a limit": {"marker": "x", "color": WASTED, "mew": 1.6},
    "failed": {"marker": "v", "color": WASTED},
    "checked only": {"marker": "|", "color": PEER, "mew": 1.6},
}


def kind_of(entry: Entry) -> str:
    if entry.status != "ok":
        return "failed" if entry.status == "failed" else "breaks a limit"
    if entry.score is None:
        return "checked only"
    return "graded" if entry.verified else "estimated"


def score_curve(ledger: Ledger, unit: str, pick: int | None, starts: Mapping[int, str]) -> Picture:
    """`starts` names the file that was imported at each of these entry numbers."""
    picture = Picture(height=4.2)
    shown = dict(ledger.comparable())
    if gains := gains_of_imports(ledger, starts):
        axes, close_up = picture.subplots(1, 2, width_ratios=[3.2, 1])
        _draw_gains(close_up, gains, shown, pick)
    else:
        axes = picture.subplots()
    top = max((entry.score or 0 for entry in shown.values()), default=0) or 1
    floor = -0.07 * top  # the strip for entries with no score
    height = {number: entry.score or floor for number, entry in shown.items()}
    end = len(ledger) + 1

    verified = [number for number, entry in shown.items() if entry.verified]
    if verified:
        best = np.maximum.accumulate([height[number] for number in verified])
        look: dict[str, Any] = {"color": INK, "lw": 1.1, "label": "best verified"}
        axes.step([*verified, end], [*best, best[-1]], where="post", **look)
    for kind, look in _LOOKS.items():
        if numbers := [number for number, entry in shown.items() if kind_of(entry) == kind]:
            axes.plot(numbers, [height[n] for n in numbers], ls="", ms=5, label=kind, **look)
    if again := [number for number in ledger.rechecks() if number in shown]:
        look = {"marker": "s", "ms": 10, "mfc": "none", "color": INK, "label": "re-check"}
        axes.plot(again, [height[n] for n in again], ls="", **look)
    if pick in shown:
        axes.plot(pick, height[pick], "o", ms=16, mfc=FOCUS, mec=INK, mew=0.5, zorder=1.5)

    _draw_bands(axes, ledger, starts)
    axes.axhline(0, color=PEER, lw=0.6)
    axes.set(xlim=(0, end), ylim=(2 * floor, 1.1 * top), xlabel="entry, in log order", ylabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    ticks = [tick for tick in axes.get_yticks() if 0 <= tick <= 1.1 * top]
    axes.set_yticks([floor, *ticks], ["no score", *(f"{tick:g}" for tick in ticks)])
    if shown:
        handles, names = axes.get_legend_handles_labels()
        picture.legend(handles, names, ncols=7, loc="outside upper center", columnspacing=1.2)
    leader = ledger.best()
    axes.set_title(
        f"Best verified: {leader.score:.2f}" if leader else "Nothing is verified", pad=28
    )
    picture.caption("Only a solid point can raise the staircase.")
    if gains:
        picture.caption("Right: each imported score, against the best verified one before them.")
    if left_out := len(ledger) - len(shown):
        picture.caption(
            f"Not drawn, being of a narrower scope or another model: {left_out} of {len(ledger)}."
        )
    return picture


def gains_of_imports(ledger: Ledger, starts: Mapping[int, str]) -> dict[int, float]:
    """For each imported entry with a score, its gain on the first ledger's best: 0.01 is 1%."""
    first = min(starts, default=0)
    scored = [(number, entry) for number, entry in ledger.comparable() if entry.score]
    best = max((e.score or 0 for number, e in scored if number < first and e.verified), default=0)
    return {n: (entry.score or 0) / best - 1 for n, entry in scored if best and n >= first}


def _draw_gains(
    axes: Axes, gains: Mapping[int, float], entries: Mapping[int, Entry], pick: int | None
) -> None:
    """A close-up of the imported entries. Beyond 2% either way, its scale is logarithmic."""
    for kind, look in _LOOKS.items():
        numbers = [number for number in gains if kind_of(entries[number]) == kind]
        axes.plot(numbers, [100 * gains[n] for n in numbers], ls="", ms=5, **look)
    if pick is not None and pick in gains:
        axes.plot(pick, 100 * gains[pick], "o", ms=16, mfc=FOCUS, mec=INK, mew=0.5, zorder=1.5)
    axes.axhline(0, color=INK, lw=1.1)
    axes.set_yscale("symlog", linthresh=2)
    ticks = [-100, -50, -20, -10, -5, -2, -1, 0, 1, 2, 5, 10, 20, 50, 100]
    axes.set_yticks(ticks, [f"{tick:+}%" if tick else "0" for tick in ticks])
    axes.minorticks_off()
    low, high = 150 * min(gains.values()), 150 * max(gains.values())
    axes.set(ylim=(min(low, -2.2), max(high, 2.2)), xlabel="entry")
    axes.set_xlim(min(gains) - 0.8, max(gains) + 0.8)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    best = max((gain for number, gain in gains.items() if entries[number].verified), default=None)
    axes.set_title("None verified" if best is None else f"Best new: {best:+.2%}", pad=28)


def _draw_bands(axes: Axes, ledger: Ledger, starts: Mapping[int, str]) -> None:
    """Shade alternate topics, and rule off each imported file."""
    runs = [list(run) for _, run in groupby(ledger.numbered(), lambda pair: pair[1].topic)]
    for band, run in enumerate(runs if len(runs) <= MOST_BANDS else []):
        (first, entry), (last, _) = run[0], run[-1]
        if band % 2:
            axes.axvspan(first - 0.5, last + 0.5, color="#F3F3F3", zorder=0)
        room = int(240 * len(run) / len(ledger))  # in letters; neighbours are on different lines
        label = (
            entry.topic if len(entry.topic) <= room else entry.topic.split(" ")[0][: max(room, 1)]
        )
        place = axes.get_xaxis_transform()
        axes.text(
            (first + last) / 2,
            1.01 + 0.045 * (band % 2),
            label,
            transform=place,
            ha="center",
            size=8,
        )
    for number, name in starts.items():
        axes.axvline(number - 0.5, color=PEER, ls=":")
        place = axes.get_xaxis_transform()
        look: dict[str, Any] = {"rotation": 90, "ha": "right", "size": 8, "color": PEER}
        axes.text(number - 0.6, 0.16, name[:30], transform=place, **look)
