"""Where TMA puts a box, and which block takes which tile: both from real launches."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba_array

from helpers.pictures.style import FOCUS, IDLE, INK, TINTS, USEFUL, USEFUL_PALE, Picture
from helpers.pictures.timings import absent
from helpers.timing.measurement import Measurement

CHUNK = 8  # 16-bit elements in 16 bytes
MATRIX_COLUMNS = 64


def landing_picture(matrix: torch.Tensor, landed: torch.Tensor) -> Picture:
    """`matrix` is numbered from 1, and `landed` is shared memory after a box of it was copied."""
    height, width = matrix.shape
    firsts = landed[::CHUNK].cpu().numpy().astype(int).reshape(-1, 8) - 1
    known = (firsts >= 0) & (firsts < matrix.numel())
    rows, chunks = firsts // width, firsts % width // CHUNK
    leftmost = known & (chunks == chunks[known].min(initial=width))
    picture = Picture(height=3.3)
    whole, shared = picture.subplots(1, 2, width_ratios=[2, 5])
    colours = np.full((height, width // CHUNK, 3), to_rgb(IDLE))
    colours[rows[known], chunks[known]] = to_rgb(USEFUL_PALE)
    colours[rows[leftmost], chunks[leftmost]] = to_rgb(FOCUS)
    whole.pcolormesh(colours, edgecolors="white", linewidth=1)
    for axis, count in ((whole.xaxis, width // CHUNK), (whole.yaxis, height)):
        axis.set_ticks(np.arange(0, count, 2) + 0.5, [str(n) for n in range(0, count, 2)])
    whole.set(xlabel="chunk", ylabel="row", ylim=(height, 0), title="What came, of the matrix")
    whole.tick_params(length=0)
    whole.spines[:].set_visible(False)
    texts = np.where(firsts == -1, "zeros", "?").astype(object)
    texts[known] = [f"row {r}: {c}" for r, c in zip(rows[known], chunks[known], strict=True)]
    _draw_shared(shared, texts, np.where(leftmost, FOCUS, np.where(known, USEFUL_PALE, IDLE)))
    shared.set_ylim(max(len(texts), 8), 0)
    picture.caption(
        'Each cell is 16 bytes; "row 3: 1" holds chunk 1 of the matrix\'s row 3. Yellow is the '
        "box's first chunk of each row, which ldmatrix would read together. On the right, two of "
        "them in one column would conflict."
    )
    return picture


def box_picture(landed: Measurement) -> Picture:
    """For earlier copies of the lesson, which record a box of arange(...).view(-1, 64)."""
    if landed.value is None:
        return absent(landed)
    first = np.array(landed.value[::CHUNK]).reshape(-1, 8)[:8]
    rows, chunks = first // MATRIX_COLUMNS, first % MATRIX_COLUMNS // CHUNK
    one_matrix = (chunks == 0) & (rows < 8)  # only these are read in one phase
    picture = Picture(height=0.9 + 0.3 * len(first))
    texts = np.vectorize("row {}: {}".format)(rows, chunks)
    _draw_shared(picture.subplots(), texts, np.where(one_matrix, FOCUS, IDLE))
    picture.caption(
        'Each cell is 16 bytes of shared memory; "row 3: 1" holds chunk 1 of the box\'s row 3. '
        "Yellow is chunk 0 of rows 0 to 7, which ldmatrix reads together. "
        "Two of them in one column would conflict."
    )
    return picture


def _draw_shared(axes: Axes, texts: np.ndarray, colours: np.ndarray) -> None:
    """Shared memory as lines of eight chunks."""
    fills = to_rgba_array(colours.ravel()).reshape(*colours.shape, 4)
    axes.pcolormesh(fills, edgecolors="white", linewidth=2)
    for (y, x), text in np.ndenumerate(texts):
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=8.5, in_layout=False)
    axes.set_xticks(np.arange(8) + 0.5, [f"{4 * x}–{4 * x + 3}" for x in range(8)])
    axes.set_yticks(np.arange(len(texts)) + 0.5, [str(128 * y) for y in range(len(texts))])
    axes.set(xlabel="banks", ylabel="byte", ylim=(len(texts), 0), title="The box as TMA left it")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def order_picture(waves: torch.Tensor, bm: int, bn: int, k: int) -> Picture:
    """`waves[row, col]` says as which of its tiles a block took that tile of C."""
    numbers = waves.cpu().numpy()
    down, across = numbers.shape
    rows, columns = (numbers == 0).any(1), (numbers == 0).any(0)
    picture = Picture(height=4.2)
    axes = picture.subplots()
    tints = np.array([to_rgb(tint) for tint in TINTS])
    shades = (numbers + numbers // len(tints)) % len(tints)  # wave 9 may lie just below wave 1
    axes.pcolormesh(tints[shades], edgecolors="white", linewidth=0.2, antialiased=True)
    for wave in range(numbers.max() + 1):
        places = np.argwhere(numbers == wave)
        y, x = places[np.abs(places - np.median(places, axis=0)).sum(1).argmin()] + 0.5
        narrow = np.ptp(places[:, 1]) + 1 < across / 4
        if narrow:
            x = places[:, 1].mean() + 0.5
        look: dict[str, Any] = {"color": INK, "fontweight": "bold", "rotation": 90 * narrow}
        axes.text(x, y, f"wave {wave + 1}", ha="center", va="center", **look)
    axes.barh(np.flatnonzero(rows) + 0.5, 0.6, 1, -1, color=USEFUL)
    axes.bar(np.flatnonzero(columns) + 0.5, 1.2, 1, -2, color=USEFUL)
    megabytes = 2 * k * (rows.sum() * bm + columns.sum() * bn) / 2**20
    axes.set(xlim=(-1, across), ylim=(down, -2), aspect=bm / bn)
    axes.set_title(f"The first wave reads {megabytes:.0f} MiB of A and B", loc="center")
    axes.set_axis_off()
    picture.caption(
        "Each cell is a tile of C. The blue bars mark the strips of A (left) and of B (top) that "
        "the first wave needs."
    )
    return picture
