"""The thread map: each element of a tensor, coloured by who touched it in a traced launch."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array

from helpers.errors import LimitError
from helpers.pictures.digits import DIGIT_WIDTH, stamp
from helpers.pictures.lettering import inches
from helpers.pictures.style import IDLE, INK, TINTS, WIDTH, Picture

MOST_ROWS, MOST_COLUMNS = 64, 128
LARGEST_CELL = 0.34  # inches
SMALLEST_DIGIT = 0.056  # inches high; below this a number cannot be read
TALLEST = 5.2  # inches

_VERBS = {"store": "wrote", "load": "read", "atomic": "updated"}
_NUMBERS = {
    "block": "Colours and numbers are blocks.",
    "warp": "Colours and numbers are warps, counted from 0 in each block.",
    "lane": "Colours are warps, and numbers are lanes.",
    "thread": "Colours are warps, and numbers are threads, counted from 0 in each block.",
}

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Sheet:
    """The part of a tensor that is drawn. Each array has one entry for each cell."""

    block: np.ndarray
    colour: np.ndarray  # the block or warp; -1 if untouched, and -2 past the tensor's end
    number: np.ndarray
    count: np.ndarray
    rows: range
    columns: range
    wrapped_at: int  # the row length of a one-dimensional tensor, else 0
    title: str
    remarks: list[str]


def thread_map(
    trace: Any,
    array: str | None = None,
    *,
    by: str = "warp",
    kind: str | None = None,
    launch: int | None = None,
    shape: tuple[int, int] | None = None,
    window: Window | None = None,
    title: str | None = None,
) -> Picture:
    """Who touched each element of a tensor: `by` is "block", "warp", "lane" or "thread".

    `array` is the kernel's name for the tensor, and `kind` is "load", "store" or "atomic"; the
    default is the first tensor that the last launch wrote. `shape` lays the elements out anew,
    and `window`, such as `np.s_[:32, 64:128]`, picks a part. Up to 128 x 128 elements are
    drawn whole. Of more, you get a corner, or with by="block" an even sample.
    """
    sheet = read_sheet(trace, array, by, kind, launch, shape, window)
    rows, columns = sheet.colour.shape
    cell = min(LARGEST_CELL, (WIDTH - 0.8) / columns, TALLEST / rows)
    picture = Picture(height=rows * cell + 0.95)
    picture.caption(_draw(picture.subplots(), sheet, by, title, cell))
    return picture


def draw_thread_map(
    axes: Axes,
    trace: Any,
    array: str | None = None,
    *,
    by: str = "warp",
    title: str | None = None,
    **choice: Any,
) -> str:
    """`thread_map` in a panel of a larger picture. Returns the sentences on how to read it."""
    sheet = read_sheet(trace, array, by, **choice)
    rows, columns = sheet.colour.shape
    width, height = inches(axes)
    return _draw(axes, sheet, by, title, min((width - 0.6) / columns, (height - 0.8) / rows))


def read_sheet(
    trace: Any,
    array: str | None = None,
    by: str = "warp",
    kind: str | None = None,
    launch: int | None = None,
    shape: tuple[int, int] | None = None,
    window: Window | None = None,
) -> Sheet:
    """All that the picture shows, as numbers."""
    if by not in _NUMBERS:
        raise ValueError(f"by is one of {', '.join(map(repr, _NUMBERS))}, not {by!r}.")
    run, array, kind = _choose(trace, array, kind, launch)
    touched = run.touched(array, kind=kind)
    size = touched.count.size
    full_rows, full_columns = _layout(touched.count.shape, shape)
    first = divmod(int(np.argmax(touched.count.ravel() > 0)), full_columns)
    rows, columns, remarks = _crop(full_rows, full_columns, window, first, sample=by == "block")
    index = np.add.outer(np.array(rows) * full_columns, np.array(columns))

    def cells(values: np.ndarray) -> np.ndarray:
        return np.where(index < size, values.ravel()[np.minimum(index, size - 1)], -2)

    verb = _VERBS[kind]
    if missed := int(np.count_nonzero(touched.count == 0)):
        remarks.append(f"Nobody {verb} the pale, empty cells: {missed:,} of {size:,} elements.")
    if (most := int(cells(touched.count).max())) > 1:
        remarks.append(
            f"Elements were touched up to {most:,} times. Each shows its first thread, and, if "
            "there is room, a black corner for a repeat."
        )
    remarks.append(f"{_sizes(run.grid, 'block')} of {_sizes(run.block, 'thread')} ran.")
    return Sheet(
        block=cells(touched.block),
        colour=cells(touched.block if by == "block" else touched.warp),
        number=cells(getattr(touched, by)),
        count=cells(touched.count),
        rows=rows,
        columns=columns,
        wrapped_at=full_columns if shape is None and _is_line(touched.count.shape) else 0,
        title=f"The {by} that {verb} each element of {array}",
        remarks=remarks,
    )


def _sizes(sizes: tuple[int, ...], thing: str) -> str:
    shown = " × ".join(map(str, sizes)).removesuffix(" × 1").removesuffix(" × 1")
    return f"{shown} {thing}{'s' * (shown != '1')}"


def _choose(
    trace: Any, array: str | None, kind: str | None, launch: int | None
) -> tuple[Any, str, str]:
    """The last launch that fits, with the tensor and the kind of access to draw."""
    if kind is not None and kind not in _VERBS:
        raise ValueError(f"kind is one of {', '.join(map(repr, _VERBS))}, not {kind!r}.")
    runs = list(trace.launches)
    if not runs:
        raise LimitError("This trace is empty. Launch a kernel inside `with trace() as t:`.")
    if launch is not None:
        if not -len(runs) <= launch < len(runs):
            raise LimitError(f"There is no launch {launch}: this trace holds {len(runs)}.")
        runs = [runs[launch]]
    held: dict[str, None] = {}
    for run in reversed(runs):
        for wanted in _VERBS:
            for site in run.where(space="global"):
                if wanted == ("load" if site.kind == "async" else site.kind):
                    if array in (None, site.array) and kind in (None, wanted):
                        return run, site.array, wanted
                    held[f"{wanted}s of {site.array}"] = None
    names = dict.fromkeys(name for run in runs for name in run.arrays)
    if array is not None and array not in names:
        listed = ", ".join(f"`{name}`" for name in names) or "none"
        raise LimitError(
            f"The trace has no array `{array}`. It has: {listed}. These are the kernel's own "
            "names; leave the name out to draw the first tensor that it wrote."
        )
    asked = f"{kind or 'access'} of {f'`{array}`' if array else 'any tensor'}"
    holds = ", ".join(held) or "no access to a tensor"
    raise LimitError(f"Nothing matches: there is no {asked}. The trace holds {holds}.")


def _is_line(shape: tuple[int, ...]) -> bool:
    return sum(side > 1 for side in shape) <= 1


def _layout(own: tuple[int, ...], shape: tuple[int, int] | None) -> tuple[int, int]:
    """Rows and columns: a line of elements is wrapped, and leading dimensions are stacked."""
    size = math.prod(own)
    if shape is not None:
        if len(shape) != 2 or min(shape) < 1 or math.prod(shape) != size:
            raise ValueError(f"shape is (rows, columns) with {size:,} elements, not {shape!r}.")
        return shape
    if not _is_line(own):
        return size // own[-1], own[-1]
    columns = 32 if size <= 512 else 64
    return -(-size // columns), columns


def _crop(
    all_rows: int, all_columns: int, window: Window | None, first: tuple[int, int], sample: bool
) -> tuple[range, range, list[str]]:
    """The rows and columns to draw. A corner is taken where the first touched element lies."""
    asked = (slice(None), slice(None)) if window is None else window
    if not isinstance(asked, tuple) or [type(part) for part in asked] != [slice, slice]:
        raise ValueError(f"window is two slices, such as np.s_[:32, 64:128], not {window!r}.")
    rows, columns = range(all_rows)[asked[0]], range(all_columns)[asked[1]]
    if not rows or not columns:
        raise LimitError(f"The window holds none of the {all_rows:,} × {all_columns:,} elements.")
    if max(len(rows), len(columns)) <= MOST_COLUMNS:
        return rows, columns, []

    def fit(lines: range, most: int, start: int) -> range:
        if sample:
            return lines[:: -(-len(lines) // most)]
        skip = start // most * most if window is None else 0
        return lines[skip : skip + most]

    part = "an even sample" if sample else "a part"
    remark = f"This is {part} of {all_rows:,} × {all_columns:,} elements; choose with window=."
    return fit(rows, MOST_ROWS, first[0]), fit(columns, MOST_COLUMNS, first[1]), [remark]


def _draw(axes: Axes, sheet: Sheet, by: str, title: str | None, cell: float) -> str:
    """`cell` is about how many inches wide a cell will be."""
    palette = to_rgba_array(["white", IDLE, *TINTS])
    shades = np.where(sheet.colour < 0, sheet.colour, sheet.colour % len(TINTS)) + 2
    axes.imshow(palette[shades], interpolation="nearest")
    height, width = shades.shape
    axes.set(xlim=(-0.6, width - 0.4), ylim=(height - 0.4, -0.6))
    axes.set_title(sheet.title if title is None else title)
    axes.set_anchor("NW")
    axes.set_frame_on(False)
    _ticks(axes, sheet)

    groups = np.where(sheet.colour < 0, -1, sheet.block * 32 + sheet.colour * (by != "block"))
    if cell > 0.1:
        _outline(axes, np.arange(shades.size).reshape(shades.shape), "white", 0.6)
        _mark_repeats(axes, sheet.count)
    _outline(axes, groups, "#666666", 0.6)
    _outline(axes, np.maximum(sheet.block, -1), INK, 1.8 if cell > 0.1 else 1.1)
    sentences = ["Each cell is an element.", _NUMBERS[by], "Thick lines part the blocks."]
    if not _write_numbers(axes, sheet, groups if by in ("block", "warp") else None, cell):
        sentences.append("Zoom in with window= to see the numbers that do not fit.")
    return " ".join(sentences + sheet.remarks)


def _ticks(axes: Axes, sheet: Sheet) -> None:
    for axis, lines, scale in (
        (axes.xaxis, sheet.columns, 1),
        (axes.yaxis, sheet.rows, sheet.wrapped_at or 1),
    ):
        places = range(0, len(lines), 2 ** max(0, math.ceil(math.log2(len(lines) / 9))))
        axis.set_ticks(places, [f"{lines[at] * scale:,}" for at in places])
    axes.tick_params(length=0, labelsize=8.5)
    if sheet.wrapped_at:
        axes.set(xlabel="index = the number on the left + this number")
    else:
        axes.set(xlabel="column", ylabel="row")


def _outline(axes: Axes, owners: np.ndarray, colour: str, weight: float) -> None:
    """A line wherever two neighbouring cells differ. Beyond the edge, the owner is -1."""
    padded = np.pad(owners, 1, constant_values=-1)
    segments = []
    for flipped, grid in enumerate((padded, padded.T)):
        # Runs of differing pairs become one segment each, which keeps a large map quick.
        differs = (grid[1:] != grid[:-1]).astype(np.int8)
        change = np.diff(differs, axis=1)
        (line, start), (_, end) = np.nonzero(change == 1), np.nonzero(change == -1)
        ends = np.stack([np.stack([start, line], -1), np.stack([end, line], -1)], 1) - 0.5
        segments += list(ends[..., ::-1] if flipped else ends)
    lines = LineCollection(segments, colors=colour, linewidths=weight, capstyle="projecting")
    lines.set(clip_on=False, in_layout=False)
    axes.add_collection(lines, autolim=False)


def _mark_repeats(axes: Axes, count: np.ndarray) -> None:
    corner = np.array([[0.5, -0.5], [0.5, -0.2], [0.2, -0.5]])
    corners = [corner + place for place in np.argwhere(count > 1)[:, ::-1]]
    axes.add_collection(PolyCollection(corners, facecolors=INK, linewidths=0), autolim=False)


def _write_numbers(axes: Axes, sheet: Sheet, groups: np.ndarray | None, cell: float) -> bool:
    """A number in every cell if it fits, else one for each patch. False if some are left out."""
    digits = len(str(sheet.number.max()))
    room = min(0.6, 0.86 / (digits * DIGIT_WIDTH))
    if room * cell >= SMALLEST_DIGIT:
        height = min(room, max(0.38, SMALLEST_DIGIT / cell))
        rows, columns = np.nonzero(sheet.colour >= 0)
        stamp(axes, columns, rows, sheet.number[rows, columns], height)
        return True
    if groups is None or groups.max() < 0:
        return groups is not None
    top, bottom, left, right = _patches(groups).T
    height = np.clip(0.8 * np.median(bottom - top), SMALLEST_DIGIT / cell, 0.1 / cell)
    fits = (bottom - top >= height) & (right - left >= height * digits * DIGIT_WIDTH)
    xs, ys = (left + right - 1) / 2, (top + bottom - 1) / 2
    stamp(axes, xs[fits], ys[fits], sheet.number[top, left][fits], height)
    return bool(fits.all())


def _patches(groups: np.ndarray) -> np.ndarray:
    """Cut the groups into rectangles: a row of (top, bottom, left, right) for each."""
    patches: list[list[int]] = []
    above: dict[tuple[int, int, int], list[int]] = {}
    for y, row in enumerate(groups):
        cuts = [0, *np.flatnonzero(np.diff(row)) + 1, len(row)]
        runs = [(row[left], left, right) for left, right in pairwise(cuts) if row[left] >= 0]
        for run in runs:
            if run not in above:
                above[run] = [y, y, *run[1:]]
                patches.append(above[run])
            above[run][1] = y + 1
        above = {run: above[run] for run in runs}
    return np.array(patches).reshape(-1, 4)
