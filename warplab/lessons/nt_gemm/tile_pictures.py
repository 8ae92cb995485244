"""Pictures of an arrangement: its levels step by step, and what one program gets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from helpers.pictures.lettering import MONO, MONO_WIDTH, write
from helpers.pictures.style import (
    FOCUS,
    IDLE,
    INK,
    PEER,
    USEFUL,
    USEFUL_PALE,
    WASTED,
    WASTED_HATCH,
    WASTED_PALE,
    WIDTH,
    Picture,
)
from warplab.lessons.nt_gemm.arrangements import Arranged, Shape, arrange, gemm_shapes, steps

ACROSS = 40  # cells across the picture of the steps
MARGIN = 0.22  # cells between a box and what it holds
GAP = 0.25  # cells between neighbouring boxes
HEADING = 2.3  # cells above each step, for its code and its shapes
CODE_POINTS = 8.5


def _canvas(across: float, down: float, inches_per_cell: float) -> tuple[Picture, Axes]:
    picture = Picture(height=down * inches_per_cell + 0.3)
    axes = picture.subplots()
    axes.set(xlim=(-0.3, across), ylim=(down, -0.3), aspect="equal")
    axes.set_axis_off()
    return picture, axes


def _box(axes: Axes, x: float, y: float, width: float, height: float, **look: Any) -> None:
    axes.add_artist(Rectangle((x, y), width, height, fill="facecolor" in look, **look))


def _cells(axes: Axes, corners: Any, **look: Any) -> None:
    axes.add_collection(PatchCollection([Rectangle(xy, 1, 1) for xy in corners], **look))


def _as_grid(shape: Shape) -> tuple[int, int]:
    return (1, shape[0]) if len(shape) == 1 else (shape[0], shape[1])


def _extent(levels: list[Shape]) -> np.ndarray:
    """The height and width, in cells, of a tensor drawn as boxes within boxes."""
    counts = np.array(_as_grid(levels[0]))
    if len(levels) == 1:
        return counts.astype(float)
    return counts * (_extent(levels[1:]) + 2 * _margin(levels) + GAP) - GAP


def _margin(levels: list[Shape]) -> float:
    """Tiles have their frame on their edge; a box of tiles leaves room around them."""
    return MARGIN if len(levels) > 2 else 0.0


def _draw_levels(
    axes: Axes, x: float, y: float, tensor: Arranged, wanted: np.ndarray, chosen: int | None = None
) -> None:
    def draw(x: float, y: float, levels: list[Shape], elements: np.ndarray) -> None:
        rows, columns = _as_grid(levels[0])
        items = elements.reshape(rows * columns, *elements.shape[len(levels[0]) :])
        if len(levels) == 1:
            corners = [(x + n % columns, y + n // columns) for n in range(len(items))]
            fills = [USEFUL_PALE if item in wanted else "white" for item in items]
            _cells(axes, corners, facecolors=fills, edgecolors="#DDDDDD", linewidths=0.5)
            for (left, top), item in zip(corners, items, strict=True):
                write(axes, left + 0.5, top + 0.55, str(item), fontsize=7)
            return
        margin, outermost = _margin(levels), len(levels) == len(tensor.levels)
        height, width = _extent(levels[1:]) + 2 * margin
        for n, item in enumerate(items):
            left, top = x + n % columns * (width + GAP), y + n // columns * (height + GAP)
            if outermost and n == chosen:
                halo = 0 if margin else 6  # a tile fills its frame, so the colour goes around it
                _box(axes, left, top, width, height, facecolor=FOCUS, ec=FOCUS, lw=halo, zorder=0)
            draw(left + margin, top + margin, levels[1:], item)
            look = {"edgecolor": INK, "lw": 1.4} if outermost else {"edgecolor": PEER, "lw": 0.7}
            _box(axes, left, top, width, height, zorder=3, **look)

    draw(x, y, tensor.levels, tensor.elements)


def step_picture(
    arrangement: Callable[..., Any], matrix: str, program: int, sizes: Shape, tile: int = 2
) -> Picture:
    """One matrix after each line of a GEMM's arrangement. `sizes` is (M, N, K)."""
    found = steps(arrangement, matrix, gemm_shapes(*sizes), tile, tile, tile)
    final = found[-1][1]
    wanted = final.share(program)
    cells_per_letter = MONO_WIDTH * CODE_POINTS / 72 * ACROSS / (WIDTH - 0.2)
    corners, x, y, bottom = [], 0.0, HEADING, 0.0
    for code, tensor in found:
        height, width = _extent(tensor.levels)
        width = max(width, (len(code) + 3) * cells_per_letter)
        if x and x + width > ACROSS:
            x, y = 0.0, bottom + HEADING + 0.9
        corners.append((x, y))
        x, bottom = x + width + 2.5, max(bottom, y + height)
    picture, axes = _canvas(ACROSS, bottom + 0.3, WIDTH / ACROSS)
    for number, ((code, tensor), (x, y)) in enumerate(zip(found, corners, strict=True)):
        shapes = " of ".join(map(str, tensor.levels))
        heading = f"{number}. {code}"
        write(axes, x, y - 1.7, heading, ha="left", family=MONO, size=CODE_POINTS, weight="bold")
        write(axes, x, y - 0.7, shapes, ha="left", size=9, color=USEFUL)
        has_programs = len(tensor.levels) > 1 and tensor.levels[0] == final.levels[0]
        _draw_levels(axes, x, y, tensor, wanted, program if has_programs else None)
    picture.caption(
        f"Each number is an element's place in {matrix}, counted row by row. Black frames are the "
        "items of the outermost level, and the blue text gives each level's shape, outermost "
        f"first. Program {program} needs the blue elements, and gets the yellow item."
    )
    return picture


def _draw_matrix(
    axes: Axes, x: float, y: float, shape: Shape, tensor: Arranged, program: int
) -> int:
    """The matrix under its tiles, with one program's in colour. Returns how many are masked."""
    rows, columns = shape
    corners = [(x + column, y + row) for row in range(rows) for column in range(columns)]
    _cells(axes, corners, facecolors=IDLE, edgecolors="white", linewidths=0.6)
    height, width = tensor.levels[-1]
    is_output = len(tensor.levels) == 2
    every_tile = tensor.elements.reshape(-1, height, width)
    for number, first in enumerate(dict.fromkeys(every_tile[:, 0, 0])):
        left, top = x + first % columns, y + first // columns
        _box(axes, left, top, width, height, edgecolor=PEER, lw=0.7, zorder=3)
        if is_output:
            weight = "bold" if number == program else "normal"
            _label(axes, left + width / 2, top + height / 2, str(number), weight=weight)
    tiles = tensor.share(program).reshape(-1, height, width)
    for k, tile in enumerate(tiles):
        left, top = x + tile[0, 0] % columns, y + tile[0, 0] // columns
        inside, outside = (np.argwhere(test)[:, ::-1] for test in (tile >= 0, tile < 0))
        fill = FOCUS if is_output else USEFUL_PALE
        _cells(
            axes, np.add(inside, (left, top)), facecolors=fill, edgecolors="white", linewidths=0.6
        )
        masked = {"facecolors": WASTED_PALE, "edgecolors": WASTED, "hatch": WASTED_HATCH}
        _cells(axes, np.add(outside, (left, top)), linewidths=0, **masked)
        _box(axes, left, top, width, height, edgecolor=INK, lw=1.5, zorder=3)
        if not is_output:
            _label(axes, left + width / 2, top + height / 2, f"k = {k}")
    return int((tiles < 0).sum())


def _label(axes: Axes, x: float, y: float, text: str, **look: Any) -> None:
    ground = {"boxstyle": "round,pad=0.15", "facecolor": "white", "lw": 0, "alpha": 0.85}
    write(axes, x, y, text, size=9.5, bbox=ground, **look)


def share_picture(
    arrangement: Callable[..., Any], sizes: Shape, program: int | None = None, tile: int = 4
) -> Picture:
    """What one program of a GEMM gets; by default the last. `sizes` is (M, N, K)."""
    shapes = gemm_shapes(*sizes)
    tensors = arrange(arrangement, shapes, tile, tile, tile)
    program = tensors["output"].programs - 1 if program is None else program
    m, n, k = (-(-size // tile) * tile for size in sizes)
    across, down = max(k + 2 * n + 6.5, 48), max(m, k) + 2.3
    picture, axes = _canvas(across, down, WIDTH / across)
    masked, x = 0, 0.0
    for (name, shape), width, sign in zip(shapes.items(), (k, n, n), "×= ", strict=True):
        write(axes, x, 0.8, f"{name}: {shape[0]} × {shape[1]}", ha="left", weight="bold")
        masked += _draw_matrix(axes, x, 2, shape, tensors[name], program)
        write(axes, x + width + 1.5, 2 + min(m, k) / 2, sign, size=16)
        x += width + 3
    picture.caption(
        f"Tiles are {tile} × {tile}, and each tile of output shows the number of its program. "
        f"Program {program} multiplies the blue tiles in pairs, "
        "and writes the sum to the yellow one."
    )
    if masked:
        picture.caption(
            f"Its tiles cover {masked} places that lie outside the matrices (hatched). "
            "There a load gives 0 without touching memory, and a store does nothing."
        )
    return picture
