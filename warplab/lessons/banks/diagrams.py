"""Lesson 2's diagrams. They explain an idea at toy size, and are the only pictures not traced."""

from collections.abc import Callable, Mapping

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from helpers.errors import LimitError
from helpers.pictures import style
from helpers.pictures.lettering import Look, counted, write
from helpers.pictures.style import Picture

TOY = 8
_FILLS: dict[str, Look] = {
    "idle": {"facecolor": style.IDLE, "edgecolor": "white"},
    "good": {"facecolor": style.USEFUL_PALE, "edgecolor": style.USEFUL},
    "bad": {"facecolor": style.WASTED_PALE, "edgecolor": "#EDB68C", "hatch": style.WASTED_HATCH},
    "focus": {"facecolor": style.FOCUS, "edgecolor": style.INK},
}

Cells = Mapping[tuple[int, int], tuple[str, str]]  # (row, column) -> its text and its fill


def _grid(axes: Axes, cells: Cells, title: str, size: float = 9) -> None:
    for fill, look in _FILLS.items():
        boxes = [Rectangle((x, y), 1, 1) for (y, x), cell in cells.items() if cell[1] == fill]
        axes.add_collection(PatchCollection(boxes, linewidth=0.9, clip_on=False, **look))
    for (y, x), (text, fill) in cells.items():
        if text:
            look = {"color": style.PEER} if fill == "idle" else {"weight": "bold"}
            write(axes, x + 0.5, y + 0.53, text, size=size, **look)
    rows, cols = (max(side) + 1 for side in zip(*cells, strict=True))
    axes.set(xlim=(0, cols), ylim=(rows, 0), xticks=[], yticks=[], title=title)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=8)
    axes.spines[:].set_visible(False)


def _square(axes: Axes, title: str, note: str, marked: Cells) -> None:
    blank = {(y, x): ("", "idle") for y in range(TOY) for x in range(TOY)}
    _grid(axes, {**blank, **marked}, title)
    axes.set(xlabel=note, facecolor="none")


def _along(row: int, fill: str = "good") -> Cells:
    return {(row, lane): (str(lane), fill) for lane in range(TOY)}


def _down(column: int, fill: str = "good") -> Cells:
    return {(lane, column): (str(lane), fill) for lane in range(TOY)}


def _arrow(axes: Axes) -> None:
    """From this panel to the next."""
    write(axes, 1.13 * TOY, TOY / 2, "→", size=20)


def direct_transpose() -> Picture:
    picture = Picture(height=2.8, width=5.4)
    source, target = picture.subplots(1, 2, gridspec_kw={"wspace": 0.22})
    _square(source, "in", "a warp reads along a row", _along(2))
    _square(target, "out", "and so it writes down a column", _down(2, "bad"))
    _arrow(source)
    picture.caption("A toy warp of 8 lanes. Each number is the lane that moves the element.")
    return picture


def transpose_through_a_tile() -> Picture:
    picture = Picture(height=2.4)
    panels = picture.subplots(1, 4, gridspec_kw={"wspace": 0.26})
    _square(panels[0], "in (global)", "1. read a row", _along(2))
    _square(panels[1], "tile (shared)", "2. store it as a row", _along(2))
    _square(panels[2], "the same tile", "3. load a column", _down(5))
    _square(panels[3], "out (global)", "4. write it as a row", _along(5))
    _arrow(panels[0])
    write(
        panels[1], 1.13 * TOY, TOY / 2, "__syncthreads()", rotation=90, size=9, family="monospace"
    )
    _arrow(panels[2])
    picture.caption(
        "Each number is a lane of one toy warp. Other warps move the other rows, so the column "
        "in step 3 holds what other warps stored in step 2."
    )
    return picture


def words_in_banks(bank: int = 3) -> Picture:
    picture = Picture(height=1.75)
    axes = picture.subplots()
    cells = {
        divmod(word, 32): (str(word), "focus" if word % 32 == bank else "idle")
        for word in range(128)
    }
    _grid(axes, cells, "Which bank holds which word", size=7.5)
    axes.set_xticks([b + 0.5 for b in range(32)], map(str, range(32)))
    axes.set_yticks([y + 0.5 for y in range(4)], [f"byte {128 * y}" for y in range(4)])
    write(axes, -0.15, -0.4, "bank", ha="right", size=8)
    picture.caption(
        f"Each box is a word of 4 bytes, and each column a bank. The marked words of bank {bank} "
        "can only be served one after another."
    )
    return picture


def toy_layouts(column: int = 2, **layouts: Callable[[int, int], int]) -> Picture:
    """An 8 x 8 tile in a memory of 8 banks, under each formula from (row, col) to a position."""
    picture = Picture(height=3.2, width=3.0 * max(2, len(layouts)))
    grid = picture.add_gridspec(1, len(layouts), wspace=0.1)
    panels = grid.subplots(squeeze=False, sharey=True)[0]
    placed = {
        name: {formula(row, col): col for row in range(TOY) for col in range(TOY)}
        for name, formula in layouts.items()
    }
    for axes, (name, columns) in zip(panels, placed.items(), strict=True):
        if len(columns) < TOY * TOY or not 0 <= min(columns) <= max(columns) < 2 * TOY * TOY:
            raise LimitError(f"{name} must give each element its own position, from 0 to 127.")
        _draw_toy(axes, name, columns, column)
    panels[0].set_ylim(max(max(columns) for columns in placed.values()) // TOY + 1, 0)
    picture.caption(
        "A toy memory of 8 banks. Each number is the column of the tile that an element belongs "
        f"to. Column {column} is marked; hatched elements wait for their bank. A dot is padding."
    )
    return picture


def _draw_toy(axes: Axes, name: str, columns: dict[int, int], marked: int) -> None:
    cells = {divmod(position, TOY): ("·", "idle") for position in range(max(columns))}
    queues = [0] * TOY
    for position, col in sorted(columns.items()):
        fill = "idle"
        if col == marked:
            fill = "bad" if queues[position % TOY] else "good"
            queues[position % TOY] += 1
        cells[divmod(position, TOY)] = (str(col), fill)
    _grid(axes, cells, f"{name}: {counted(max(queues), 'wavefront')}")
    axes.set_xticks([bank + 0.5 for bank in range(TOY)], map(str, range(TOY)))
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("bank", fontsize=8)


def ldmatrix_rows() -> Picture:
    picture = Picture(height=3.3, width=7)
    axes = picture.subplots()
    _grid(axes, {(y, x): ("", "idle") for y in range(16) for x in range(32)}, "")
    axes.set_title("One ldmatrix: the chunk that each lane points at")
    for lane in range(32):
        row, left, matrix = lane % 16, lane // 16 * 8, lane // 8
        look: Look = {"facecolor": style.TINTS[matrix], "edgecolor": "white"}
        axes.add_patch(Rectangle((left, row), 8, 1, **look))
        write(axes, left + 0.3, row + 0.55, f"lane {lane}", size=7.5, ha="left")
        if lane % 8 == 0:
            axes.add_patch(
                Rectangle((left, row), 8, 8, fill=False, lw=1.2, zorder=3, clip_on=False)
            )
            write(axes, left + 5.6, row + 3.55, f"matrix {matrix}", weight="bold", size=9)
    axes.set_xticks([0.5, 8.5, 16.5, 24.5], ["column 0", "8", "16", "24"])
    axes.set_yticks([0.5, 8.5], ["row 0", "8"])
    picture.caption(
        "A tile of 2-byte elements. Each strip is a chunk: 8 elements, 16 bytes. Each outlined "
        "matrix of 8 strips is one phase."
    )
    return picture
