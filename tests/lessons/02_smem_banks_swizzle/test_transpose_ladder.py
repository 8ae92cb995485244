import pytest
import torch

from helpers import LimitError, load, trace

ladder = load("transpose/transpose.py")


@pytest.mark.parametrize("name", ladder.LADDER)
def test_every_rung_takes_any_shape(name, device):
    for rows, cols in [(1, 1), (0, 5), (5, 0), (1, 70), (33, 31), (4, 4), (68, 132), (64, 66)]:
        matrix = torch.randn(rows, cols, device=device)
        out = torch.full((cols, rows), torch.nan, device=device)
        assert torch.equal(ladder.LADDER[name](out, matrix), matrix.T), (rows, cols)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ladder.LADDER)
@pytest.mark.parametrize("shape", [(4_200_000, 4), (3, 4_200_001), (1823, 781)])
def test_a_side_may_have_more_tiles_than_a_grid_has_rows(name, shape):
    matrix = torch.randn(shape, device="cuda")
    out = torch.full(shape[::-1], torch.nan, device="cuda")
    assert torch.equal(ladder.LADDER[name](out, matrix), matrix.T)


def test_wide_takes_a_misaligned_view(device):
    matrix = torch.randn(65, device=device)[1:].view(8, 8)
    assert torch.equal(ladder.wide(torch.empty(8, 8, device=device), matrix), matrix.T)


@pytest.mark.parametrize("rows", [49, 50, 113, 131])
def test_at_odd_sides_only_the_ends_of_a_row_share_a_sector(rows):
    matrix, out = torch.randn(rows, 67), torch.full((67, rows), torch.nan)
    with trace() as t:
        ladder.wide(out, matrix)
    assert torch.equal(out, matrix.T)
    touched = sum((start + rows - 1) // 8 - start // 8 + 1 for start in range(0, 67 * rows, rows))
    assert t.stores.global_sectors == touched


@pytest.mark.parametrize(
    ("name", "sectors", "wavefronts", "requests"),
    [
        ("naive", 512 + 4096, 0, 256),
        ("tiled", 1024, 128 + 4096, 256),
        ("padded", 1024, 256, 256),
        ("swizzled", 1024, 256, 256),
        ("wide", 1024, 256, 64),
    ],
)
def test_each_rung_costs_what_the_lesson_says(name, sectors, wavefronts, requests):
    with trace() as t:
        ladder.LADDER[name](torch.empty(64, 64), torch.randn(64, 64))
    assert (t.global_sectors, t.shared_wavefronts) == (sectors, wavefronts)
    assert t.global_requests == requests


def test_bad_arguments_are_refused_and_nothing_is_written():
    square = torch.ones(8, 8)
    for out, matrix, words in [
        (torch.zeros(4, 8), torch.ones(4, 8), "out must be 8 x 4"),
        (torch.zeros(8, 8), square.double(), "float32"),
        (torch.zeros(8, 8), square.T, "contiguous"),
        (torch.zeros(8), torch.ones(8), "two dimensions"),
        (square, square, "overlap"),
    ]:
        before = out.clone()
        with pytest.raises((TypeError, ValueError), match=words):
            ladder.wide(out, matrix)
        assert torch.equal(out, before)
    huge = torch.empty(50_000, 50_000, device="meta")
    with pytest.raises(LimitError, match="more than the limit"):
        ladder.naive(huge, huge)
    with pytest.raises(LimitError, match="0 to 64"):
        ladder.padded(torch.zeros(8, 8), square, pad=-1)
