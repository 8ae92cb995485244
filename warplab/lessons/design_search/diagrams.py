"""What stands still: the chip, the panels, a job's share of a matmul, and the RF grid."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from chipmodel import D1, P1, Capacity, Chip, Plan, allocate, capacity, costs
from chipmodel.phases import phases, tile_rows
from chipmodel.workload import HIDDEN, WEIGHTS, WIDTH
from helpers.pictures.style import (
    FOCUS,
    IDLE,
    INK,
    PEER,
    TINTS,
    WASTED,
    WASTED_HATCH,
    Picture,
)

_KINDS = dict(zip(["Wqkv", "Wo", "W1", "W2", "K/V"], TINTS[:5], strict=True))
_C, _A, _B = TINTS[:3]
Area = tuple[float, float, float, float]  # left, top, width, height


def _canvas(axes: Axes, width: float, height: float, square: bool = True) -> Axes:
    axes.set(xlim=(-width / 200, width), ylim=(height, -height / 100))
    axes.set_aspect("equal" if square else "auto", anchor="NW")
    axes.set_axis_off()
    return axes


def _box(axes: Axes, area: Area, text: str = "", fill: str = "white", **style: Any) -> None:
    x, y, width, height = area
    size = style.pop("size", 9)
    look: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.7, "clip_on": False} | style
    axes.add_patch(Rectangle((x, y), width, height, facecolor=fill, **look))
    axes.text(x + width / 2, y + height / 2, text, ha="center", va="center", size=size)


def chip_diagram(chip: Chip) -> Picture:
    picture = Picture(height=3.7)
    axes = _canvas(picture.subplots(), 100, 41)
    _box(axes, (0, 0, 100, 33), fill="none", edgecolor=PEER, linestyle="--")
    last = chip.sms - 1
    for left, sm in ((2, 0), (33, 1), (69, last))[: chip.sms]:
        _box(axes, (left, 1.5, 29, 15.5), fill=IDLE)
        axes.text(left + 1, 3.9, f"SM {sm}", weight="bold", size=9)
        width = 27.5 / chip.groups
        for group in range(chip.groups):
            label = f"WG {group}\n{costs.RF_KIB} KiB"
            _box(axes, (left + 1 + group * width, 5, width - 0.5, 6), label, _C, size=8)
        _box(axes, (left + 1, 12, 27, 4), f"vector unit: {chip.lanes} lanes", _A)
        axes.plot([left + 6] * 2, [17, 21], color=INK, lw=1.5)
        axes.text(left + 7, 19, f"port: {costs.PORT_BANDWIDTH} B a cycle", va="center", size=8)
    axes.text(65.5, 9, "…" if chip.sms > 3 else "", ha="center", size=14)
    _box(axes, (2, 21, 96, 4), f"network: {costs.NETWORK_BANDWIDTH} B a cycle, for all SMs", _B)
    for left, name, kib in ((10, "shared memory", chip.shared_kib), (58, "cache", chip.cache_kib)):
        axes.plot([left + 16] * 2, [25, 27.5], color=INK, lw=1.5)
        text = f"{name}: {kib} KiB" if kib else f"{name} (optional)"
        _box(axes, (left, 27.5, 32, 4), text, TINTS[3], linestyle="-" if kib else ":")
    axes.plot([74, 74], [31.5, 35.5], color=INK, lw=1.5)
    hbm = f"HBM: {costs.HBM_BANDWIDTH} B a cycle, {costs.HBM_LATENCY} cycles away"
    _box(axes, (54, 35.5, 40, 4.5), hbm, TINTS[7])
    picture.caption("The dashed line is the edge of the chip. All inside it costs area.")
    return picture


def capacity_picture(chip: Chip, plan: Plan) -> Picture:
    """The panels of one layer, two ways to fill a work group, and the sum for the whole chip."""
    fit = capacity(chip, plan)
    picture = Picture(height=4.9)
    cut, examples, total = picture.subplots(3, height_ratios=[1.15, 1, 0.75])
    _draw_panels(cut, plan, fit)
    _draw_examples(examples, plan, fit)

    left = 0
    for kind, (count, kib) in fit.pieces.items():
        total.barh(0, count * kib, 0.6, left, color=_KINDS[kind], edgecolor=INK, lw=0.7)
        total.text(left + count * kib / 2, 0, kind, ha="center", va="center", size=8)
        left += count * kib
    total.barh(1, fit.available_kib, 0.6, color=IDLE, edgecolor=INK, lw=0.7)
    total.set_yticks([0, 1], [f"needed: {left:,}", f"room: {fit.available_kib:,}"])
    total.set(xlabel="KiB", ylim=(1.5, -0.5))
    trouble = (
        "it does not fit" if left > fit.available_kib else "the total fits, but not each piece"
    )
    total.set_title(f"The whole chip: {trouble if fit.objection else 'no objection'}")
    picture.caption(f"{fit.objection} The total alone takes {fit.fewest_sms} SMs.".strip())
    return picture


def _draw_panels(axes: Axes, plan: Plan, fit: Capacity) -> None:
    """W2 is drawn on its side, so that all four matrices are 128 high."""
    _canvas(axes, 1660, 235)
    axes.set_title("One layer's weights, cut into panels")
    left = 0
    for phase in phases(D1, plan):
        if phase.layer == 0 and phase.op in WEIGHTS:
            turned = phase.op == "W2"
            for (piece,) in phase.panels:
                x, y, width, height = piece.col, piece.row, piece.cols, piece.rows
                area = (left + y, x, height, width) if turned else (left + x, y, width, height)
                _box(axes, area, fill=_KINDS[phase.op], linewidth=0.5)
            rows, cols = WEIGHTS[phase.op]
            name = f"{phase.op}, {rows} × {cols}, drawn on its side" if turned else phase.op
            text = f"{name}\n{len(phase.panels)} × {fit.pieces[phase.op][1]} KiB"
            axes.text(left + max(rows, cols) / 2, 142, text, ha="center", va="top", size=9)
            left += max(rows, cols) + 40


def _draw_examples(axes: Axes, plan: Plan, fit: Capacity) -> None:
    axes.set_title("Two ways to fill one work group's RF")
    labels, widest = [], costs.RF_KIB
    roomy = plan.panel <= 2 * plan.reserve_kib  # wider panels stretch the axis, and shrink the box
    for row, kinds in enumerate([("W1", "W1", "K/V"), ("Wo", "W1", "W2")]):
        parts = [("temporaries" if roomy else "temp.", plan.reserve_kib, IDLE)]
        parts += [(kind, fit.pieces[kind][1], _KINDS[kind]) for kind in kinds]
        left = 0
        for name, kib, fill in parts:
            label = f"{name}\n{kib}" if kib > 3 else ""
            _box(axes, (left, row - 0.42, kib, 0.84), fill=fill)
            plate = {"facecolor": fill, "edgecolor": "none", "pad": 0.5}
            axes.text(left + kib / 2, row, label, ha="center", va="center", size=8, bbox=plate)
            left += kib
        spare = fit.spare_kib(kinds)
        if spare < 0:
            over = (costs.RF_KIB, row - 0.42, -spare, 0.84)
            _box(axes, over, fill="none", edgecolor=WASTED, hatch=WASTED_HATCH)
        labels.append(
            f"{abs(spare)} {'spare' if spare > 0 else 'over'}" if spare else "exactly full"
        )
        widest = max(widest, left)
    axes.axvline(costs.RF_KIB, color=INK, lw=2)
    axes.set_yticks([0, 1], labels)
    axes.set(xlim=(0, widest * 1.02), ylim=(1.55, -0.55), xlabel="KiB")


def job_picture(plan: Plan) -> Picture:
    """How P1's multiplication by W2 is cut into jobs, with the first one picked out."""
    phase = next(each for each in phases(P1, plan) if each.op == "W2")
    rows, (first,) = tile_rows(P1, plan), phase.panels[0]
    picture = Picture(height=3.3)
    axes = _canvas(picture.subplots(), 1500, 560)
    matrices = [
        (
            "A: the hidden values\nM = 64, K = 512",
            _A,
            (110, 220, HIDDEN, P1.rows),
            first.rows,
            rows,
        ),
        ("B: W2", _B, (760, 0, WIDTH, HIDDEN), first.cols, first.rows),
        ("C\nM = 64, N = 128", _C, (1030, 220, WIDTH, P1.rows), first.cols, rows),
    ]
    for name, fill, (left, top, width, height), across, down in matrices:
        for x in range(0, width, across):
            for y in range(0, height, down):
                area = (left + x, top + y, across, down)
                _box(axes, area, fill=fill, linewidth=0.5)
        _box(axes, (left, top, across, down), fill=FOCUS, linewidth=1.8)
        axes.text(left + width / 2, top + height + 12, name, ha="center", va="top", size=9)
    for x, sign in ((690, "@"), (960, "=")):
        axes.text(x, 252, sign, ha="center", va="center", size=14)
    axes.set_title(f"W2 in {len(phase.panels) * plan.split_m} jobs")
    picture.caption("The first job reads the heavy yellow pieces of A and B, and writes that of C.")
    return picture


def rf_grid(plan: Plan) -> Picture:
    """The generator's allocation for P1, and the tile that it computes."""
    rf = allocate(plan, P1)
    picture = Picture(height=4.2)
    grid, tile = (_canvas(axes, 4.05, 4.05) for axes in picture.subplots(1, 2))
    roles = dict.fromkeys(range(rf.available), ("unused", "white"))
    roles |= dict.fromkeys(range(rf.available, costs.PARTITIONS), ("resident\ndata", IDLE))
    for name, fill, copies in (("A", _A, rf.a), ("B", _B, rf.b)):
        for copy, partitions in enumerate(copies):
            for index, n in enumerate(partitions):
                then = "\nthen GELU" if n in rf.temporaries else ""
                roles[n] = (f"{name}{index}, copy {copy + 1}{then}", fill)
    roles |= {n: (f"C{i}{j}", _C) for i, row in enumerate(rf.c) for j, n in enumerate(row)}
    for n, (role, fill) in roles.items():
        row, col = divmod(n, 4)
        _box(grid, (col, row, 1, 1), role, fill)
        grid.text(col + 0.05, row + 0.06, f"r{n}", va="top", size=8, color="#555555")
    grid.set_title(f"The RF: {rf.used} of {rf.available} partitions in use")

    down, across = len(rf.c), len(rf.c[0])
    side, start = 0.76, 0.96
    for j in range(across):
        where = ", ".join(f"r{copy[j]}" for copy in rf.b) or "resident"
        _box(tile, (start + j * side, 0, side, side), f"B{j}\n{where}", _B, size=8)
    for i, row_of_c in enumerate(rf.c):
        top, where = start + i * side, ", ".join(f"r{copy[i]}" for copy in rf.a)
        look: dict[str, Any] = {"linewidth": 0.7 if i else 2.2, "zorder": 1 if i else 2, "size": 8}
        _box(tile, (0, top, side, side), f"A{i}\n{where}", _A if i else FOCUS, **look)
        for j, n in enumerate(row_of_c):
            _box(tile, (start + j * side, top, side, side), f"C{i}{j}\nr{n}", _C, **look)
    arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
    tile.annotate("", (start, start + side / 2), (side, start + side / 2), arrowprops=arrow)
    rows, loaded = down * rf.block_rows, down * rf.block_rows + (plan.panel if rf.b else 0)
    facts = [
        f"One load of A0 serves {across} block{'s' * (across > 1)} of C.",
        f"Each number loaded feeds {rows * plan.panel / loaded:.1f} multiply-adds.",
        f"A has {len(rf.a)} cop{'ies' if rf.a[1:] else 'y'}, and B has {len(rf.b) or 'no buffer'}.",
    ]
    tile.text(0, start + down * side + 0.25, "\n".join(facts), va="top", linespacing=1.7)
    tile.set_title(f"A tile of {rows} × {plan.panel}: Cij += Ai @ Bj")
    picture.caption(
        f"Each square is a partition of 32 × 32 numbers; a block of C takes {rf.block_rows} × "
        f"{rf.block_cols}. The heavy ones share one load."
    )
    return picture
