"""Logical layout, swizzle and physical layout side by side, with what each way of reading costs."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle

from helpers.pictures import style
from helpers.pictures.lettering import MONO, Look, counted, printable, write
from helpers.pictures.style import Picture
from helpers.tracing import Request
from warplab.lessons.banks.layouts import CHUNK, READS, Element, Layout

LINE = 128  # bytes: once across all 32 banks
MOST_LINES = 72  # that can be told apart
_TINTS = 1 - 0.8 * (1 - np.array([to_rgb(tint) for tint in style.TINTS]))
_LOOKS: dict[str, Look] = {
    "served": {"facecolor": style.USEFUL, "edgecolor": style.INK},
    "waits": {"facecolor": style.WASTED, "edgecolor": "white", "hatch": style.WASTED_HATCH},
    "other phase": {"facecolor": "none", "edgecolor": style.INK},
}
_SIGNS = {True: ("✓", style.USEFUL), False: ("✗", style.WASTED), None: ("!", style.INK)}


class Xor(NamedTuple):
    """The swizzle whose bits are drawn. `pitch` is the row's length with its padding."""

    pitch: int
    bits: int
    base: int
    shift: int


class Mark(NamedTuple):
    element: Element
    length: int  # in elements
    look: str


def layout_picture(layout: Layout, rule: Xor | str, read: str = "column") -> Picture:
    """`rule` is what made the layout, and `read` the request to mark on it."""
    obstacle = layout.obstacle(read)
    requests = {way: layout.worst(way) for way in READS if not layout.obstacle(way)}
    if layout.collision:
        marks = [Mark(element, 1, "waits") for element in layout.collision]
        followed = layout.collision[1]
    else:
        marks = [] if obstacle else _marks(layout, requests[read])
        in_phase = [mark.element for mark in marks if mark.look != "other phase"]
        followed = in_phase[min(5, len(in_phase) - 1)] if in_phase else (5, 0)

    picture = Picture(height=3.6)
    grid = picture.add_gridspec(2, 3, width_ratios=[3, 2.3, 3.3], wspace=0.05, height_ratios=[4, 1])
    _draw_logical(picture.add_subplot(grid[0, 0]), layout, marks, followed)
    _draw_rule(picture.add_subplot(grid[0, 1]), layout, rule, followed)
    _draw_physical(picture.add_subplot(grid[0, 2]), layout, marks, followed)
    _draw_costs(picture.add_subplot(grid[1, :]), layout, requests, read)

    text = "An element has the same tint on both sides, and the star follows one of them. "
    if layout.unused_bytes:
        text += "White is unused. "
    if stray := layout.furthest_outside:
        text += (
            f"Element {stray} is at position {layout.position[stray]:,}, outside an array of "
            f"{layout.rows} × {layout.cols}: declare a larger one, as for padding. "
        )
    if layout.collision:
        text += "Hatched: two elements with one place. Dark grey: places used more than once."
    elif obstacle:
        text += "ldmatrix needs each 16-byte chunk whole, in order, and at a multiple of 16 bytes."
    else:
        text += (
            f"Dark cells are one phase of the worst {read} request: blue are served at once, and "
            "hatched must wait for their bank."
        )
        if any(mark.look == "other phase" for mark in marks):
            text += " Its other phases are outlined."
    picture.caption(text)
    return picture


def _marks(layout: Layout, request: Request) -> list[Mark]:
    served = request.schedule()
    by_phase = [[lanes for lanes in served if lanes[0] in phase] for phase in request.phases()]
    first, *later = max(by_phase, key=len)
    looks = dict.fromkeys(first, "served") | {lane: "waits" for lanes in later for lane in lanes}
    length = request.width // layout.element_bytes
    return [
        Mark(layout.element_at(offset), length, looks.get(lane, "other phase"))
        for lane, offset in enumerate(request.offsets)
    ]


def _tints(layout: Layout) -> np.ndarray:
    """A tint for each column of 16-byte chunks."""
    chunk = np.arange(layout.cols) * layout.element_bytes // CHUNK
    return np.broadcast_to(_TINTS[chunk % len(_TINTS)], (layout.rows, layout.cols, 3))


def _draw_cells(
    axes: Axes,
    image: np.ndarray,
    marks: list[Mark],
    corners: list[tuple[int, int]],
    star: tuple[int, int],
) -> None:
    """`corners` and `star` are (row, column) of the image."""
    rows, cols, _ = image.shape
    axes.imshow(image, extent=(0, cols, rows, 0), aspect="auto", interpolation="nearest")
    if rows <= MOST_LINES:
        axes.hlines(range(1, rows), 0, cols, color="white", linewidth=0.4)
    axes.vlines(range(1, cols), 0, rows, color="white", linewidth=0.4)
    thickness = max(1, rows / MOST_LINES)  # a mark stays visible when its line is too thin to be
    for look, pen in _LOOKS.items():
        boxes = [
            Rectangle((x, y + (1 - thickness) / 2), mark.length, thickness)
            for mark, (y, x) in zip(marks, corners, strict=True)
            if mark.look == look
        ]
        width = 0 if look == "waits" else 0.6
        axes.add_collection(PatchCollection(boxes, linewidth=width, zorder=3, **pen))
    pen = {"markerfacecolor": style.FOCUS, "markeredgecolor": style.INK, "markeredgewidth": 0.7}
    (marker,) = axes.plot(star[1] + 0.5, star[0] + 0.5, "*", ms=12, zorder=5, clip_on=False, **pen)
    marker.set_in_layout(False)
    axes.set(xlim=(0, cols), ylim=(max(rows, 16), 0))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=8, labeltop=True, labelbottom=False)
    axes.xaxis.set_label_position("top")
    down = range(0, rows, max(1, 2 ** (rows // 4).bit_length() // 2))
    axes.set_yticks([y + 0.5 for y in down], map(str, down))


def _draw_logical(axes: Axes, layout: Layout, marks: list[Mark], followed: Element) -> None:
    _draw_cells(axes, _tints(layout), marks, [mark.element for mark in marks], followed)
    across = range(0, layout.cols, max(1, layout.cols // 4))
    axes.set_xticks([x + 0.5 for x in across], map(str, across))
    axes.set_xlabel("column", fontsize=9)
    axes.set_ylabel("row", fontsize=9)
    axes.set_title("Logical: as you think of it", y=1.17)


def _draw_physical(axes: Axes, layout: Layout, marks: list[Mark], followed: Element) -> None:
    per_line = LINE // layout.element_bytes
    image = np.ones((-(-layout.bytes // LINE) * per_line, 3))
    image[layout.position] = _tints(layout)
    image[layout.position[layout.crowded]] = to_rgb(style.PEER)

    def corner(element: Element) -> tuple[int, int]:
        return divmod(int(layout.position[element]), per_line)

    corners = [corner(mark.element) for mark in marks]
    _draw_cells(axes, image.reshape(-1, per_line, 3), marks, corners, corner(followed))
    banks = range(0, 32, 4)
    axes.set_xticks([(bank + 0.5) * per_line / 32 for bank in banks], map(str, banks))
    axes.set_xlabel("bank", fontsize=9)
    axes.set_ylabel("line of 128 bytes", fontsize=9)
    axes.set_title("Physical: as it is stored", y=1.17)


def _draw_rule(axes: Axes, layout: Layout, rule: Xor | str, followed: Element) -> None:
    axes.set_axis_off()
    axes.set(xlim=(0, 1), ylim=(1, 0))
    axes.set_title(
        "→  Swizzle  →" if isinstance(rule, Xor) else "→  Layout  →", loc="center", y=1.17
    )
    row, col = followed
    position = int(layout.position[followed])
    write(axes, 0.5, 0.03, f"★ row {row}, column {col}", size=9)
    if isinstance(rule, Xor):
        _draw_bits(axes, layout, rule, row * rule.pitch + col, position)
    else:
        text = textwrap.fill(printable(" ".join(rule.split())), 25)
        frame = {"facecolor": style.IDLE, "edgecolor": "none", "pad": 5}
        write(axes, 0.5, 0.45, text, size=9, family=MONO, bbox=frame)
        write(axes, 0.5, 0.8, f"position {position:,}", size=9)
    write(axes, 0.5, 0.92, f"★ bank {position * layout.element_bytes // 4 % 32}", size=9)


def _draw_bits(axes: Axes, layout: Layout, rule: Xor, offset: int, position: int) -> None:
    """Long addition, with XOR for plus: the offset, the bits that are moved down, the position."""
    count = ((layout.rows - 1) * rule.pitch + layout.cols - 1).bit_length()
    step = 0.9 / count
    targets = range(rule.base, min(rule.base + rule.bits, count))
    sources = [bit + rule.shift for bit in targets if bit + rule.shift < count]

    def x(bit: float) -> float:
        return 1 - (bit + 0.5) * step

    def draw(y: float, value: int, shown: range, filled: list[int], colour: str) -> None:
        boxes = []
        for bit in shown:
            fill = colour if bit in filled else style.IDLE
            edge = style.INK if bit in filled else "white"
            boxes.append(Rectangle((x(bit + 0.5), y - 0.04), step, 0.08, fc=fill, ec=edge, lw=0.6))
            write(axes, x(bit), y + 0.004, str(value >> bit & 1), size=9, family=MONO)
        axes.add_collection(PatchCollection(boxes, match_original=True, clip_on=False))

    write(axes, 0.5, 0.15, f"offset {_row_sum(offset, rule.pitch)}", size=9)
    draw(0.25, offset, range(count), sources, style.FOCUS)
    draw(0.52, offset >> rule.shift, targets, list(targets), style.FOCUS)
    draw(0.68, position, range(count), list(targets), style.USEFUL_PALE)
    write(axes, 0.5, 0.78, f"position {position:,}", size=9)
    axes.hlines(0.6, x(count - 0.5), 1, color=style.INK, linewidth=0.8)
    if not sources:
        why = "no bits" if not rule.bits else "those bits are all 0"
        write(axes, 0.5, 0.39, f"{why}: nothing moves", size=8.5, color=style.PEER)
        return
    write(axes, x(targets[-1] + 1.1), 0.525, "^", size=12, family=MONO)
    for bit in sources:
        axes.plot([x(bit), x(bit - rule.shift)], [0.295, 0.475], color=style.PEER, linewidth=0.8)


def _row_sum(offset: int, pitch: int) -> str:
    return f"{offset // pitch} × {pitch} + {offset % pitch} = {offset:,}"


def _draw_costs(axes: Axes, layout: Layout, requests: dict[str, Request], read: str) -> None:
    cards = [("Places", *_places(layout))]
    for way in READS:
        name = f"{'▶ ' if way == read else ''}{way if way == 'ldmatrix' else 'A ' + way}"
        if request := requests.get(way):
            good: bool | None = request.cost == request.ideal
            note = "no conflict" if good else f"where {request.ideal} would do"
            cards.append((name, good, counted(request.cost, "wavefront"), note))
        else:
            cards.append((name, False, "not possible", layout.obstacle(way) or ""))
    axes.set_axis_off()
    axes.set(xlim=(0, 4.3), ylim=(1, 0))
    for left, (name, good, verdict, note) in zip((0, 1.3, 2.3, 3.3), cards, strict=True):
        sign, colour = _SIGNS[good]
        axes.vlines(left + 0.02, 0.05, 1, color=colour, linewidth=3)
        write(axes, left + 0.07, 0.18, name, ha="left", size=9, color=style.PEER)
        write(axes, left + 0.07, 0.52, f"{sign} {verdict}", ha="left", weight="bold", color=colour)
        write(axes, left + 0.07, 0.86, note, ha="left", size=9)


def _places(layout: Layout) -> tuple[bool | None, str, str]:
    """None is neither good nor bad: no element is lost, provided that the array is enlarged."""
    if layout.collision:
        first, second = layout.collision
        return (
            False,
            "not a bijection",
            f"{first} and {second} share position {layout.position[first]}",
        )
    if layout.is_bijection:
        return True, "a bijection", f"{layout.bytes:,} bytes, none unused"
    plain = layout.position.size * layout.element_bytes
    return None, "outgrows the tile", f"{layout.bytes:,} bytes, in place of {plain:,}"
