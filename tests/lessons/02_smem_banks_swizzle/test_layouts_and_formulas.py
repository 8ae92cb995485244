import re

import pytest
import torch

from helpers import LimitError, load
from warplab.lessons.banks.formulas import typed_positions
from warplab.lessons.banks.layout_picture import layout_picture
from warplab.lessons.banks.layouts import READS, Layout


def costs(layout):
    return [layout.obstacle(read) or layout.worst(read).cost for read in READS]


@pytest.mark.parametrize(
    ("formula", "shape", "size", "bijection", "expected"),
    [
        ("row * COLS + col", (32, 32), 4, True, [1, 32, 32]),
        ("row * 33 + col", (32, 32), 4, False, [1, 1, "a chunk is misaligned"]),
        ("row * 36 + col", (32, 32), 4, False, [1, 4, 4]),
        ("row * COLS + (col ^ row);", (32, 32), 4, True, [1, 1, "a chunk is out of order"]),
        ("col * ROWS + row", (32, 32), 4, True, [32, 1, "a chunk is out of order"]),
        ("row * COLS + (col ^ row % 8 * 8)", (32, 64), 2, True, [1, 4, 4]),
        ("row * COLS + (col ^ row % 8)", (8, 8), 16, True, [4, 4, 4]),
        ("row * COLS + col", (8, 8), 2, True, [1, 1, 4]),
        ("row * COLS + (col | row)", (32, 32), 4, False, ["elements are lost"] * 3),
    ],
)
def test_costs_of_typed_layouts(formula, shape, size, bijection, expected):
    layout = Layout(typed_positions(formula, *shape), size)
    assert layout.is_bijection == bijection
    assert costs(layout) == expected


def test_a_formula_means_what_it_means_in_c():
    formula = "row * 16 + col ^ row >> 1 & ~1 | 0x100 - -col * 2"
    in_c = load(
        "__global__ void f(int* p) { int row = blockIdx.x, col = threadIdx.x; "
        f"p[row * 16 + col] = {formula}; }}"
    )
    expected = torch.empty(8, 16, dtype=torch.int32)
    in_c.f[8, 16](expected)
    assert torch.equal(typed_positions(formula, 8, 16), expected)


def test_a_collision_is_named_in_the_picture():
    layout = Layout(typed_positions("row * COLS + (col | row)", 32, 32), 4)
    assert layout.collision == ((1, 0), (1, 1))
    texts = [text.get_text() for axes in layout_picture(layout, "f").axes for text in axes.texts]
    assert "(1, 0) and (1, 1) share position 33" in texts


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("  ", "Type a formula"),
        ("row +" * 100 + "1", "at most 200"),
        ("row * （col）", "'（'"),
        ("row # col", "'#'"),
        ("row\0", "character"),
        ("(row + col", "brackets do not pair"),
        ("row +", "cannot be read"),
        ("row ? 1 : 0", "cannot be read"),
        ("row // 2", "write `/`"),
        ("r * 32 + c", "`r` is not a name"),
        ("print(row)", "`print(row)` cannot be"),
        ("9 ** 9 ** 9", "cannot be in a formula"),
        ("row * 1.5", "`1.5` cannot be"),
        ("row + True", "`True` cannot be"),
        ("99999999999", "does not fit"),
        ("col / row", "At row 0, col 0, the formula divides by zero"),
        ("(col - row) % COLS", "At row 1, col 0, the formula works out -1 % 8"),
        ("1 << 99", "shifts by 99"),
        ("row << 30", "At row 2, col 0, the formula reaches"),
        ("col - 1", "Row 0, col 0 would go to position -1"),
        ("row * 100000", "Row 1, col 0 would go to position 100,000"),
    ],
)
def test_a_bad_formula_gets_a_plain_message(formula, words):
    with pytest.raises(LimitError, match=re.escape(words)):
        Layout(typed_positions(formula, 8, 8), 4)


@pytest.mark.parametrize(("cols", "verdict"), [(32, "✓ a bijection"), (16, "! outgrows the tile")])
def test_a_formula_that_leaves_the_tile_gets_no_tick(cols, verdict):
    formula = "row * COLS + (col ^ row)"
    picture = layout_picture(Layout(typed_positions(formula, 32, cols), 4), formula)
    assert verdict in [text.get_text() for text in picture.axes[-1].texts]
    assert ("position 527, outside an array of 32 × 16" in picture.captions[0]) == (cols == 16)
