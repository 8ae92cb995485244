import math
import subprocess
import sys

import pytest
import torch

from helpers import KernelError, LimitError, load, paths, trace
from warplab.lessons.softmax import accuracy, generated
from warplab.lessons.softmax.timings import FIVE_SHAPES

INF, NAN = math.inf, math.nan
LOWEST = torch.finfo(torch.float32).min
# Rows that the log-sum-exp kernel gets wrong, and the ends of float32.
KNOWN_ROWS = [
    ([0, -89], [1, math.exp(-89)]),
    ([0, -INF], [1, 0]),
    ([-INF, 0], [0, 1]),
    ([1e6, 1e6 + 1], [0.268941, 0.731059]),
    ([1e8, 1e8], [0.5, 0.5]),
    ([1e10, -INF], [1, 0]),
    ([LOWEST, LOWEST], [0.5, 0.5]),
    ([LOWEST, -LOWEST], [0, 1]),
    ([-INF, -INF], [NAN, NAN]),
    ([0, INF], [NAN, NAN]),
    ([INF, INF], [NAN, NAN]),
    ([NAN, 0], [NAN, NAN]),
    ([-INF, NAN], [NAN, NAN]),
]


@pytest.fixture
def tl_softmax():
    return load("softmax/solution.py").tl_softmax


@pytest.fixture
def tuned():
    return load("softmax/tuned.py")


def assert_right(result, scores):
    assert result.device == scores.device and result.dtype == torch.float32
    verdict = accuracy.compare(result, scores)
    assert verdict.ok, verdict.summary


def hard_matrix(width, device):
    """The lesson's hard rows, then NaN and +inf at each end."""
    special = torch.randn(4, width)
    special[[0, 1, 2, 3], [0, -1, 0, -1]] = torch.tensor([NAN, NAN, INF, INF])
    return torch.cat([torch.stack(list(accuracy.hard_rows(width).values())), special]).to(device)


@pytest.mark.parametrize("shape", FIVE_SHAPES, ids=str)
def test_five_shapes(tl_softmax, tuned, shape, device):
    x = 5 * torch.randn(shape, device=device)
    assert_right(tl_softmax(x, BLOCK_N=16, BLOCK_M=256), x)
    assert_right(tuned.softmax(x), x)


@pytest.mark.parametrize("blocks", [(16, 256), (1, 4)], ids=str)
def test_solution_on_hard_rows(tl_softmax, blocks, device):
    x = hard_matrix(513, device)
    after_a_tile = torch.cat([torch.zeros(256), torch.full((257,), -84.0)])
    x = torch.cat([x, after_a_tile[None].to(device), torch.full((1, 513), -10.0, device=device)])
    kernel = tl_softmax.compile(N=len(x), M=513, BLOCK_N=blocks[0], BLOCK_M=blocks[1])
    assert_right(kernel(x), x)


@pytest.mark.parametrize("tile", [1, 2, 256, "tuned"])
def test_known_rows(tl_softmax, tuned, tile, device):
    x, expected = (torch.tensor(rows, device=device) for rows in zip(*KNOWN_ROWS, strict=True))
    result = tuned.softmax(x) if tile == "tuned" else tl_softmax(x, BLOCK_N=1, BLOCK_M=tile)
    torch.testing.assert_close(result, expected, rtol=1e-5, atol=0, equal_nan=True)


def test_a_thousand_narrow_tiles_lose_nothing(tl_softmax, device):
    spike = torch.full((4096,), -18.3).index_fill(0, torch.tensor(0), 0)  # sums below half an ulp
    x = torch.stack([spike, torch.linspace(0, 1, 4096)]).to(device)
    assert_right(tl_softmax(x, BLOCK_N=1, BLOCK_M=4, threads=32), x)


@pytest.mark.parametrize("width", [33, 1001, 4100])
def test_tuned_reads_hard_rows_once(tuned, width):
    x = hard_matrix(width, "cpu")
    with trace() as t:
        assert_right(tuned.softmax(x), x)
    assert generated.reads_of(t, x) == 1


def test_rows_of_odd_width_are_stored_in_whole_sectors(tuned):
    x = torch.randn(8, 1001)
    with trace() as t:
        tuned.softmax(x)
    assert t.stores.global_sectors <= x.nbytes / 32 + len(x)  # a row may share its last sector


@pytest.mark.parametrize(("width", "parts"), [(1028, 3), (1101, 35)])
def test_rows_split_among_blocks(tuned, width, parts, device):
    x = hard_matrix(width, device)
    assert_right(tuned.split_rows(x, tuned.Plan(width, lanes=32, parts=parts))[0], x)


def test_a_row_too_wide_for_a_block(tuned, device):
    x = torch.randn(1, tuned.WIDEST_IN_A_BLOCK + 4, device=device)
    assert_right(tuned.softmax(x), x)


@pytest.mark.gpu
@pytest.mark.parametrize("width", [32768, 32769, 50257, 2**18, 2**18 + 1])
def test_wide_hard_rows(tuned, width):
    x = hard_matrix(width, "cuda").repeat(20, 1)
    assert_right(tuned.softmax(x), x)


@pytest.mark.gpu
def test_more_than_two_billion_elements(tl_softmax, tuned):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    x = torch.randn(2**19 + 16, 4096, device="cuda")
    for kernel in (tl_softmax, tuned.softmax):
        assert_right(kernel(x)[-32:].clone(), x[-32:])


@pytest.mark.parametrize("clusters", [False, True])
def test_every_plan_covers_its_row_and_fits_its_registers(tuned, clusters):
    edges = [2**k + d for k in range(11, 25) for d in (-1, 0, 1)]
    for width in [*range(1, 1100), *edges, 40_000, 40_001, 51_199, 51_200, 51_201]:
        plan = tuned.choose(width, clusters)
        threads = plan.rows * plan.lanes
        assert plan.parts * plan.width >= width + (31 if plan.aligned else 0)
        assert threads % 32 == 0 and threads <= 512 and plan.width / plan.lanes <= 101
        assert not plan.cluster or (clusters and plan.parts <= 8)


def test_tuned_takes_any_view(tuned, device):
    base = torch.randn(512, 256, device=device)
    misaligned = base.flatten()[1 : 1 + 16 * 256].view(16, 256)
    with_gradient = base[:3].clone().requires_grad_()
    for x in (base[:256, :9].T, base.view(-1, 512)[:5, ::2], base[0].expand(3, 256), misaligned):
        assert_right(tuned.softmax(x), x)
    assert_right(tuned.softmax(with_gradient), with_gradient.detach())


@pytest.mark.parametrize("shape", [(0, 7), (3, 0), (0, 0)], ids=str)
def test_empty(tl_softmax, tuned, shape, device):
    x = torch.empty(shape, device=device)
    assert tl_softmax(x).shape == tuned.softmax(x).shape == shape


def test_refusals(tl_softmax, tuned, device):
    x = torch.randn(16, 256, device=device)
    for wrong, words in [(x.half(), "float32, not torch.float16"), (x.tolist(), "not (a )?list")]:
        for kernel in (tl_softmax, tuned.softmax):
            with pytest.raises(TypeError, match=words):
                kernel(wrong)
    for wrong in (x[0], x[None]):
        for kernel in (tl_softmax, tuned.softmax):
            with pytest.raises((TypeError, ValueError), match=r"of shape \[(1, 16, )?256\]"):
                kernel(wrong)
    with pytest.raises(TypeError, match=r"contiguous\(\)"):
        tl_softmax(x.T.contiguous().T)
    with pytest.raises(KernelError) as fault:
        tl_softmax(torch.randn(4097, device=device)[1:].view(16, 256))
    assert fault.value.kind == "misaligned"
    with pytest.raises(LimitError, match="BLOCK_M=0"):
        tl_softmax(x, BLOCK_M=0)
    with pytest.raises(ValueError, match="takes up to"):
        tuned.softmax(x[0, 0].expand(1, 2**24 + 1))


@pytest.mark.gpu
def test_the_files_stand_alone(tmp_path):
    script = """
import sys, torch
from solution import tl_softmax
from tuned import softmax
x = torch.randn(17, 513, device="cuda")
for kernel in (tl_softmax.compile(N=len(x), M=513, BLOCK_N=16, BLOCK_M=256), softmax):
    torch.testing.assert_close(kernel(x), x.softmax(1), rtol=1e-5, atol=0)
assert tl_softmax(x[:0]).shape == (0, 513)
assert "helpers" not in sys.modules
"""
    for name in ("solution.py", "tuned.py"):
        (tmp_path / name).write_text(paths.find("kernels", f"softmax/{name}").read_text())
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
