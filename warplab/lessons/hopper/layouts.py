"""Where TMA puts a box, and which block takes which tile: both from real launches."""

import numpy as np
import torch
from matplotlib.colors import to_rgb

from helpers.pictures.style import FOCUS, IDLE, INK, TINTS, USEFUL, Picture
from helpers.pictures.timings import absent
from helpers.timing.measurement import Measurement

CHUNK = 8  # 16-bit elements in 16 bytes
MATRIX_COLUMNS = 64


def box_picture(landed: Measurement) -> Picture:
    """`landed` is shared memory after a box of arange(...).view(-1, 64) was copied to it."""
    if landed.value is None:
        return absent(landed)
    first = np.array(landed.value[::CHUNK]).reshape(-1, 8)[:8]
    rows, chunks = first // MATRIX_COLUMNS, first % MATRIX_COLUMNS // CHUNK
    one_matrix = (chunks == 0) & (rows < 8)  # only these are read in one phase
    colours = np.where(one_matrix[..., None], to_rgb(FOCUS), to_rgb(IDLE))
    picture = Picture(height=0.9 + 0.3 * len(first))
    axes = picture.subplots()
    axes.pcolormesh(colours, edgecolors="white", linewidth=2)
    for (y, x), row in np.ndenumerate(rows):
        text = f"row {row}: {chunks[y, x]}"
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=9, in_layout=False)
    axes.set_xticks(np.arange(8) + 0.5, [f"{4 * x}–{4 * x + 3}" for x in range(8)])
    axes.set_yticks(np.arange(len(first)) + 0.5, [str(128 * y) for y in range(len(first))])
    axes.set(xlabel="banks", ylabel="byte", ylim=(len(first), 0), title="The box as TMA left it")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    picture.caption(
        'Each cell is 16 bytes of shared memory; "row 3: 1" holds chunk 1 of the box\'s row 3. '
        "Yellow is chunk 0 of rows 0 to 7, which ldmatrix reads together. "
        "Two of them in one column would conflict."
    )
    return picture


def order_picture(waves: torch.Tensor, bm: int, bn: int, k: int) -> Picture:
    """`waves[row, col]` says as which of its tiles a block took that tile of C."""
    numbers = waves.cpu().numpy()
    down, across = numbers.shape
    rows, columns = (numbers == 0).any(1), (numbers == 0).any(0)
    picture = Picture(height=4.2)
    axes = picture.subplots()
    tints = np.array([to_rgb(tint) for tint in TINTS])
    axes.pcolormesh(
        tints[numbers % len(tints)], edgecolors="white", linewidth=0.2, antialiased=True
    )
    for wave in range(numbers.max() + 1):
        places = np.argwhere(numbers == wave)
        y, x = places[np.abs(places - np.median(places, axis=0)).sum(1).argmin()] + 0.5
        axes.text(x, y, f"wave {wave + 1}", ha="center", va="center", color=INK, fontweight="bold")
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
