"""The ring of a traced kernel: who waits, fills, multiplies and releases, and each phase."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from helpers import KernelError, trace
from helpers.hardware import WARP
from helpers.pictures.checked import Result, with_check
from helpers.pictures.style import (
    FOCUS,
    IDLE,
    INK,
    PEER,
    TINTS,
    USEFUL,
    USEFUL_PALE,
    WASTED,
    WASTED_HATCH,
    WASTED_PALE,
    Picture,
    note_panel,
)
from warplab.lessons.hopper.moves import Actor, Gate, Ring

MOST_MOVES = 44
# verb: the legend's words, the colour, and the letter that repeats it
LOOKS = {
    "pass": ("W: passes its wait", "white", "W"),
    "fill": ("F: fills", FOCUS, "F"),
    "multiply": ("M: starts to multiply", USEFUL, "M"),
    "finish": ("D: waits until that is done", USEFUL_PALE, "D"),
    "release": ("R: releases", TINTS[2], "R"),
}
NOT_TIME = (
    "Left to right is order, not time: the emulator runs each side until it must wait. A GPU may "
    "take any order that the barriers allow, and races are looked for with that in mind."
)
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "size": 7.5, "in_layout": False}


def ring_picture(run: Callable[[], Result]) -> Picture:
    """Block 0's ring in the launch that `run` makes and checks, up to any fault that stops it."""
    fault = None
    with trace() as t:
        try:
            result = run()
        except KernelError as error:
            fault = error
    picture = _draw(Ring(t.events), fault)
    if fault:
        picture.caption(" ".join(fault.message.split()))
        return picture
    for warning in t.warnings:
        picture.caption(f"Warning: {' '.join(warning.message.split())}")
    return with_check(picture, result)


def _draw(ring: Ring, fault: KernelError | None) -> Picture:
    actors = sorted(ring.warps, key=lambda one: (one.block, not ring.does(one, "fill"), one.group))
    gates = sorted(ring.gates.values(), key=lambda gate: (gate.stage, not gate.is_full))
    picture = Picture(height=1.1 + 0.36 * len(actors) + 0.23 * len(gates))
    axes = picture.subplots()
    stopped = fault and f"The ring of block 0, up to a fault ({fault.kind})"
    axes.set_title(stopped or "The ring of block 0", color=WASTED if fault else INK)
    if not actors:
        note_panel(axes, "No warp of block 0 has waited or arrived at an mbarrier.")
        return picture

    count = len(ring.moves)
    first = max(count - MOST_MOVES + 8, 0) if fault else 0
    end = count if fault else min(count, MOST_MOVES)
    right = end + max(4, (end - first) // 4) * bool(fault)
    rows: dict[Actor | Gate, float] = {actor: 1.5 * n for n, actor in enumerate(actors)}
    rows |= {g: 1.5 * len(actors) + n + 0.3 * g.stage for n, g in enumerate(gates)}
    for gate in gates:
        _draw_phases(axes, rows[gate], [0, *ring.completed[gate], max(count, right)], first, right)
    _draw_moves(axes, ring, rows, range(first, end))
    _draw_stalls(axes, ring, rows, fault, right)
    names = [*(_name(ring, actor) for actor in actors), *(gate.name for gate in gates)]
    axes.set_yticks(list(rows.values()), names, size=9)
    axes.set(xlim=(first - 0.1, right + 0.1), ylim=(max(rows.values()) + 0.8, -0.8), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    _add_legend(picture)
    if not fault:
        picture.caption(
            "Above, each move with its stage. Below, the phase that each barrier is in: it is "
            "complete where the next begins."
        )
        picture.caption(NOT_TIME)
    if end - first < count:
        picture.caption(f"These are the {'last' if fault else 'first'} {end - first} moves.")
    return picture


def _name(ring: Ring, actor: Actor) -> str:
    if actor.block:
        return f"block {actor.block}"
    low, high = min(ring.warps[actor]), max(ring.warps[actor])
    warps = f"warp {low}" if low == high else f"warps {low}–{high}"
    roles = {"consumer": "multiply", "producer": "fill"}
    did = [role for role, verb in roles.items() if ring.does(actor, verb)]
    return f"{did[0]}, {warps}" if len(did) == 1 else warps


def _draw_phases(axes: Axes, y: float, edges: list[int], left: int, right: int) -> None:
    for phase, (start, end) in enumerate(pairwise(edges)):
        start, end = max(start, left), min(end, right)
        if start < end:
            colour = TINTS[7] if phase % 2 else IDLE
            axes.barh(y, end - start, 0.85, start, color=colour, ec="white", lw=1)
            axes.text(start + 0.5, y, str(phase), **_CENTRED, zorder=4)


def _draw_moves(axes: Axes, ring: Ring, rows: dict[Actor | Gate, float], shown: range) -> None:
    for x in shown:
        move = ring.moves[x]
        _, colour, letter = LOOKS[move.verb]
        stage = "" if move.verb == "finish" else "?" if move.stage is None else move.stage
        for actor in move.actors:
            axes.barh(rows[actor], 1, 1.2, x, color=colour, ec=INK, lw=0.5, zorder=3)
            ink = "white" if colour == USEFUL else INK
            axes.text(x + 0.5, rows[actor], f"{letter}\n{stage}", **_CENTRED, color=ink, zorder=4)
        if move.gate:
            top, y = max(rows[actor] for actor in move.actors), rows[move.gate]
            axes.plot([x + 0.88] * 2, [top, y], color=PEER, lw=0.4, zorder=2)
            face = "white" if move.verb == "pass" else INK
            axes.plot(x + 0.88, y, "o", ms=4, mfc=face, mec=INK, zorder=3)


def _draw_stalls(
    axes: Axes, ring: Ring, rows: dict[Actor | Gate, float], fault: KernelError | None, right: int
) -> None:
    count = len(ring.moves)
    for stall in ring.stalls:
        y = rows[stall.actor]
        axes.plot([stall.start, count if stall.end is None else stall.end], [y, y], ":", color=INK)
        if stall.end is None and fault and fault.kind == "barrier":
            _mark(axes, y, count, right, f"waits for phase {stall.phase}\nof {stall.gate.name}")
            hatched: dict[str, Any] = {"fill": False, "hatch": WASTED_HATCH, "ec": WASTED, "lw": 1}
            axes.barh(rows[stall.gate], right - count - 1, 0.85, count + 1, **hatched)
    if not fault or fault.kind == "barrier" or not fault.thread or fault.block != (0, 0, 0):
        return
    if (actor := Actor.of(0, fault.thread[0] // WARP)) in rows:
        _mark(axes, rows[actor], count, right, f"{fault.kind} at\nline {fault.line}")


def _mark(axes: Axes, y: float, left: int, right: int, text: str) -> None:
    axes.barh(y, right - left, 1.2, left, color=WASTED_PALE, ec=WASTED, lw=1.2, zorder=3)
    axes.text((left + right) / 2, y, text, **_CENTRED, weight="bold", zorder=4)


def _add_legend(picture: Picture) -> None:
    keys: list[Any] = [Patch(fc=c, ec=INK, lw=0.5, label=words) for words, c, _ in LOOKS.values()]
    keys.append(Line2D([], [], ls=":", color=INK, label="held up"))
    for face, label in (("white", "the barrier waited at"), (INK, "the barrier arrived at")):
        keys.append(Line2D([], [], ls="", marker="o", ms=4, mfc=face, mec=INK, label=label))
    picture.legend(handles=keys, loc="outside upper right", ncols=4)
