"""A diary as a picture: a row for each block, and time from left to right."""

import struct
from itertools import groupby
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from helpers.errors import LimitError
from helpers.pictures import style
from helpers.pictures.lettering import Look, counted, write
from helpers.pictures.style import Picture
from ptxemu.syntax.names import of_file
from warplab.lessons.reduce.diary import Deed, Diary, Step

MOST_COLUMNS, MOST_ROWS = 26, 12
BOARD = "board"  # a tensor of this name holds the notes of kernels/reduce/board.cuh
_NOTES = ("nothing", "own", "so far")
_LOOKS: dict[str, Look] = {
    "load": {"facecolor": "white", "edgecolor": style.USEFUL},
    "store": {"facecolor": style.USEFUL_PALE, "edgecolor": style.USEFUL},
    "atomic": {"facecolor": style.TINTS[2], "edgecolor": style.SERIES[2]},
    "bad": {"facecolor": style.WASTED_PALE, "edgecolor": "#EDB68C", "hatch": style.WASTED_HATCH},
    "memory": {"facecolor": style.IDLE, "edgecolor": "white"},
}
_KEY = {"load": "a read", "store": "a write", "atomic": "an atomic"}


def timeline(diary: Diary, title: str) -> Picture:
    """Under the blocks is a row for each watched tensor of one element, with what it holds."""
    steps = _without_repeats(diary.steps)
    if len(steps) > MOST_COLUMNS or diary.blocks > MOST_ROWS:
        raise LimitError(
            f"That is {len(steps)} steps by {diary.blocks} blocks, and the picture holds "
            f"{MOST_COLUMNS} by {MOST_ROWS}. Launch fewer blocks, or let each touch the watched "
            "tensors less often."
        )
    scalars = [name for name, values in diary.start.items() if len(values) == 1]
    rows, columns = diary.blocks + len(scalars), max(len(steps) + 3 * bool(diary.stuck), 8)
    picture = Picture(height=1.0 + (0.52 if BOARD in diary.start else 0.4) * rows)
    axes, size = picture.subplots(), min(9.0, 112 / columns)
    lost = lost_writes(steps)
    for column, step in enumerate(steps):
        for deed in step.deeds:
            look = "bad" if (column, deed.block) in lost else step.kind
            _box(axes, column, deed.block, _label(diary, step, deed), look, size)
    for row, name in enumerate(scalars, diary.blocks):
        for column, step in enumerate(steps):
            _box(axes, column, row, f"{step.after[name][0]:g}", "memory", size)
    _draw_stuck(axes, diary, steps, columns)
    names = [*(f"block {block}" for block in range(diary.blocks)), *(f"*{s}" for s in scalars)]
    axes.set(xlim=(0, columns), ylim=(rows - 0.45, -0.55), xticks=[], xlabel="time →", title=title)
    axes.set_yticks(range(rows), names)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    used = {step.kind for step in steps}
    key = {text: kind for kind, text in _KEY.items() if kind in used}
    key |= {"a write that another wipes out": "bad"} if lost else {}
    boxes = [Rectangle((0, 0), 1, 1, **_LOOKS[look]) for look in key.values()]
    axes.legend(boxes, key, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    room = f"Your kernel, emulated on a GPU with room for {counted(diary.at_once, 'block')}."
    picture.caption(room + " Grey is what memory holds after each step." * bool(scalars))
    for warning in diary.warnings[:1]:
        first_sentence = warning.message.partition(". ")[0].rstrip(".")
        place = f"line {warning.line}{of_file(warning.file)}"
        picture.caption(f"The emulator warns, of {place}: {first_sentence}.")
    if any(warning.kind == "race" for warning in diary.warnings):
        axes.set_title(f"{title}, with a race", color=style.WASTED)
    return picture


def lost_writes(steps: list[Step]) -> set[tuple[int, int]]:
    """The (step, block) of each write that another block overwrote before anyone had read it."""
    lost: set[tuple[int, int]] = set()
    unread: dict[tuple[str, int], tuple[int, int]] = {}
    for column, step in enumerate(steps):
        for deed in step.deeds:
            for element in deed.elements:
                earlier = unread.pop((step.array, element), None)
                if step.kind == "store":
                    if earlier and earlier[1] != deed.block:
                        lost.add(earlier)
                    unread[step.array, element] = column, deed.block
    return lost


def _without_repeats(steps: list[Step]) -> list[Step]:
    """Of a run of equal steps, as in a loop that waits, the first three."""
    return [step for _, run in groupby(steps, repr) for step in list(run)[:3]]


def _box(axes: Axes, x: float, y: int, text: str, look: str, size: float, width: float = 1) -> None:
    axes.add_patch(Rectangle((x + 0.03, y - 0.45), width - 0.06, 0.9, lw=0.9, **_LOOKS[look]))
    write(axes, x + width / 2, y, text, size=size, linespacing=1.05)


def _label(diary: Diary, step: Step, deed: Deed) -> str:
    first, *others = deed.elements
    place = f"{first}…{others[-1]}" if others else first
    if step.array == BOARD and len(deed.values) == 1:
        note = _note(deed.values[0])
        return f"{'post' if step.kind == 'store' else f'peek {place}'}\n{note}"
    name = step.array + f"[{place}]" * (len(diary.start[step.array]) > 1)
    if len(deed.values) != 1:
        return f"atomic on\n{name}" if step.kind == "atomic" else name.replace("[", "\n[")
    arrow = "←" if step.kind == "store" else "is"
    return f"{name}\n{arrow} {deed.values[0]:g}"


def _note(bits: Any) -> str:
    total, kind = struct.unpack("<fI", struct.pack("<q", int(bits)))
    return f"{_NOTES[kind % 3]}\n{total:g}" if kind else _NOTES[0]


def _draw_stuck(axes: Axes, diary: Diary, steps: list[Step], columns: int) -> None:
    if not diary.stuck:
        return
    for block in sorted({deed.block for step in diary.steps[-50:] for deed in step.deeds}):
        _box(axes, len(steps), block, "…and so on, for ever", "bad", 9, columns - len(steps))
    for block in diary.unstarted:
        _box(axes, 0, block, "waits for room on an SM, and never starts", "memory", 9, columns)
