"""Lesson 1's diagrams of the machine. They show what connects to what, and are not to scale.

Things that calculate are blue, things that hold data are orange, and things that direct or move
work are green. Every box is also named, so the colours are only a help.
"""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, Rectangle

from helpers.pictures.style import FOCUS, IDLE, INK, PEER, TINTS, WIDTH, Picture

COMPUTES, HOLDS, DIRECTS = TINTS[:3]

Point = tuple[float, float]


def _canvas(height: float, caption: str) -> tuple[Picture, Axes]:
    """A picture to draw on in tenths of an inch, 90 wide, with y running down."""
    picture = Picture(height=height / 10 + 0.15)
    axes = picture.subplots()
    axes.set(xlim=(-0.3, 10 * WIDTH + 0.3), ylim=(height + 0.3, -0.3))
    axes.set_axis_off()
    picture.caption(caption)
    return picture, axes


def _text(axes: Axes, x: float, y: float, text: str, size: float = 9, **look: Any) -> None:
    look = {"ha": "center", "va": "center"} | look
    axes.text(x, y, text, fontsize=size, in_layout=False, **look)


def _box(
    axes: Axes, x: float, y: float, w: float, h: float, text: str, fill: str, size: float = 9
) -> None:
    axes.add_artist(Rectangle((x, y), w, h, fc=fill, ec=INK, lw=0.7, in_layout=False))
    if text:
        _text(axes, x + w / 2, y + h / 2, text, size)


def _frame(axes: Axes, x: float, y: float, w: float, h: float, name: str, fill: str = IDLE) -> None:
    """A box that holds other boxes, named in its corner."""
    _box(axes, x, y, w, h, "", fill)
    _text(axes, x + 0.8, y + 1.6, name, 9.5, ha="left", weight="bold")


def _arrow(axes: Axes, start: Point, end: Point, style: str = "-|>", **look: Any) -> None:
    arrow = FancyArrowPatch(start, end, arrowstyle=style, mutation_scale=11, shrinkA=0, shrinkB=0)
    arrow.update({"color": INK, "lw": 1.2, "zorder": 3, "in_layout": False} | look)
    axes.add_artist(arrow)


def _zoom(axes: Axes, small: Point, y: float, large: Point, to_y: float) -> None:
    """Dashed lines from the two ends of a small box to those of its enlargement."""
    for x, to_x in zip(small, large, strict=True):
        axes.plot([x, to_x], [y, to_y], color=PEER, lw=0.8, ls="--")


def launch() -> Picture:
    """Grid, block, warp and lane, for scale[8, 128]."""
    picture, axes = _canvas(
        27,
        "The launch [8, 128]. Each row enlarges the yellow box of the row above. The yellow lane "
        "is thread 2 × 32 + 5 = 69 of block 3, so its i is 3 × 128 + 69 = 453.",
    )
    left, width = 16, 74
    rows = [
        ("the grid", "8 blocks", 8, 3, "block {}"),
        ("one block", "128 threads,\nin 4 warps", 4, 2, "warp {}\nthreads {} to {}"),
        ("one warp", "32 threads,\none in each lane", 32, 5, "{}"),
    ]
    for row, (name, size, count, chosen, label) in enumerate(rows):
        y, step = 10.5 * row, width / count
        _text(axes, 0, y + 0.9, name, 10.5, ha="left", weight="bold")
        _text(axes, 0, y + 2.3, size, ha="left", va="top")
        for k in range(count):
            text = label.format(k, 32 * k, 32 * k + 31)
            _box(axes, left + k * step, y, step, 5.5, text, FOCUS if k == chosen else COMPUTES)
        if row < 2:
            ends = (left + chosen * step, left + (chosen + 1) * step)
            _zoom(axes, ends, y + 5.5, (left, left + width), y + 10.5)
    return picture


def chip() -> Picture:
    """The card: SMs, L2 and DRAM, and the link to the computer."""
    picture, axes = _canvas(
        37,
        "Blue calculates, orange holds data, green directs or moves work. A real chip has from "
        "a dozen SMs to nearly two hundred.",
    )
    _frame(axes, 0, 0, 15, 37, "Your computer")
    _box(axes, 1.5, 4.5, 12, 8, "CPU\nruns Python", COMPUTES)
    _box(axes, 1.5, 21.5, 12, 14, "the CPU's\nmemory", HOLDS)
    _frame(axes, 25, 0, 65, 28, "The GPU chip")
    _box(axes, 26.5, 4.5, 11, 8, "block\ndistributor", DIRECTS)
    _box(axes, 26.5, 21.5, 11, 5, "copy engine\n(DMA)", DIRECTS)
    for column in range(10):
        x = 42 + 4.7 * column
        for row in range(3):
            _box(axes, x, 2.5 + 4.7 * row, 4.2, 4.2, "SM", COMPUTES)
        _arrow(axes, (x + 2.1, 16.3), (x + 2.1, 21.3), "<|-|>", lw=0.8)
    _box(axes, 42, 21.5, 46.5, 5, "L2 cache: one, for all the SMs", HOLDS)
    _box(axes, 42, 32, 46.5, 5, "DRAM: the GPU's main memory, where tensors live", HOLDS)
    for x in (50, 65, 80):
        _arrow(axes, (x, 26.7), (x, 31.8), "<|-|>")
    _arrow(axes, (13.5, 8.5), (26.5, 8.5))
    _text(axes, 20, 6.8, "launches")
    _arrow(axes, (37.5, 8.5), (41.8, 8.5))
    _arrow(axes, (13.5, 24), (26.5, 24), "<|-|>")
    _arrow(axes, (37.5, 24), (42, 24), "<|-|>")
    _text(axes, 20, 22.3, "tensors")
    _text(axes, 20, 15.3, "the\nPCIe\nlink", color=PEER)
    return picture


def sm() -> Picture:
    """One SM: four schedulers with their registers and units, and what they share."""
    picture, axes = _canvas(
        44,
        "SMs have had this plan since 2017. Generations differ in how many units of each kind "
        "there are, and some share their FP64 or load/store units among the quarters.",
    )
    _frame(axes, 0, 0, 90, 44, "One SM")
    units = ["integer", "FP32", "FP64", "special\nfunction", "load/store", "tensor\ncore"]
    for quarter in range(4):
        x = 1.2 + 22.1 * quarter
        _box(axes, x, 3.5, 21.3, 31.5, "", "white")
        _text(axes, x + 10.65, 5.2, "resident warps", 8.5)
        for slot in range(8):
            fill = FOCUS if slot == (3 * quarter + 2) % 8 else IDLE
            _box(axes, x + 1.05 + 2.45 * slot, 6.6, 2.05, 2, "", fill)
        _arrow(axes, (x + 2.1 + 2.45 * ((3 * quarter + 2) % 8), 8.6), (x + 10.65, 11.4))
        _box(axes, x + 1, 11.5, 19.3, 3.6, "warp scheduler", DIRECTS)
        _box(axes, x + 1, 15.9, 19.3, 3.6, "16,384 registers", HOLDS)
        for k, unit in enumerate(units):
            _box(axes, x + 1 + 9.9 * (k % 2), 20.3 + 4.7 * (k // 2), 9.4, 4.2, unit, COMPUTES, 8.5)
        _arrow(axes, (x + 5.7, 33.9), (x + 5.7, 37.5), "<|-|>", lw=0.8)
    divided = "one memory, divided between the L1 cache and shared memory"
    _box(axes, 1.2, 37.5, 74, 5.3, divided, HOLDS)
    _box(axes, 76.2, 37.5, 12.6, 5.3, "constant\ncache", HOLDS)
    return picture


def load_path() -> Picture:
    """Where a load looks for its data, in order."""
    picture, axes = _canvas(
        21,
        "A load goes to the right until it finds its data; not finding it in a cache is a miss. "
        "The data comes back along the same path, and leaves a copy in each cache on the way.",
    )
    _frame(axes, 0, 0, 53, 15, "Inside the SM")
    stops = [
        ("registers", HOLDS, "1. Each lane works\nout its address."),
        ("load/store\nunit", COMPUTES, "2. The 32 addresses\nare grouped into\n32-byte pieces."),
        ("L1 cache", HOLDS, "3. Has this SM used\nthat piece lately?"),
        ("L2 cache", HOLDS, "4. Has any SM?"),
        ("DRAM", HOLDS, "5. It is always here."),
    ]
    for k, (name, fill, step) in enumerate(stops):
        x = 1.5 + 19 * k
        _box(axes, x, 4, 12, 9, name, fill, 10)
        _text(axes, x + 6, 16.3, step, va="top")
        if k:
            _arrow(axes, (x - 7, 7.3), (x, 7.3))
            _arrow(axes, (x, 10), (x - 7, 10), ls="--")
            _text(axes, x - 3.3, 5.8, "miss" if k > 2 else "ask", 8.5)
            _text(axes, x - 3.3, 11.5, "data", 8.5)
    return picture


def movers() -> Picture:
    """DMA, TMA, and a cluster's distributed shared memory."""
    picture, axes = _canvas(
        27,
        "DMA works between launches or beside them, on the CPU's orders. TMA and clusters work "
        "inside a kernel, and need sm_90 (Hopper) or later.",
    )
    _box(axes, 0, 11, 11, 9, "the CPU's\nmemory", HOLDS)
    _box(axes, 26, 4, 13, 22, "the GPU's\nDRAM\nand L2", HOLDS)
    _box(axes, 15, 13.3, 7, 4.4, "DMA", DIRECTS)
    for start in (11, 22):
        _arrow(axes, (start, 15.5), (start + 4, 15.5), "<|-|>")
    _frame(axes, 46, 0, 44, 27, "A cluster of two blocks, on neighbouring SMs")
    for number, y in enumerate((4, 18)):
        _box(axes, 47.5, y, 41, 8, "", "white")
        _box(axes, 49, y + 1.8, 7, 4.4, "TMA", DIRECTS)
        _box(axes, 60, y + 1, 14, 6, "shared\nmemory", HOLDS)
        _box(axes, 77.5, y + 1, 10, 6, f"block {number}'s\nthreads", COMPUTES)
        for start, end in ((39, 49), (56, 60), (74, 77.5)):
            _arrow(axes, (start, y + 4), (end, y + 4), "<|-|>")
    _arrow(axes, (67, 11), (67, 19), "<|-|>")
    _text(axes, 68, 15, "distributed shared memory", ha="left")
    return picture


def compiling() -> Picture:
    """From CUDA C++ to a cubin."""
    picture, axes = _canvas(
        20, "Orange boxes are forms of your kernel. The words on the arrows name the tools."
    )
    forms = [
        ("CUDA C++", "what you write"),
        ("PTX", "assembly for an\nimaginary GPU"),
        ("SASS", "one generation's\nreal instructions"),
    ]
    _frame(axes, 53, 0, 20, 14, "cubin: a file")
    for k, (name, meaning) in enumerate(forms):
        _box(axes, 27.5 * k, 3.5, 16, 9, f"{name}\n{meaning}", HOLDS)
    _box(axes, 82, 3.5, 8, 9, "GPU", COMPUTES)
    for start, end, tool in ((16, 27.5, "NVRTC\nor nvcc"), (43.5, 53, "ptxas"), (73, 82, "driver")):
        _arrow(axes, (start, 8), (end, 8))
        _text(axes, (start + end) / 2, 7.2, tool, va="bottom")
    _arrow(axes, (35.5, 12.5), (35.5, 16))
    _box(axes, 22.5, 16, 26, 4, "this course's emulator, on the CPU", COMPUTES)
    return picture
