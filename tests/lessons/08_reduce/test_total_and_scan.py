import pytest
import torch

from helpers import diff, load, trace
from warplab.checking import quarters
from warplab.lessons.reduce import few_at_a_time

reduce = load("reduce/reduce.py")
TILE, TOTAL_TILE = (4 * of["THREADS"] * of["VECTORS"] for of in (reduce.SCAN, reduce.TOTAL))


def assert_exact(x):
    """For data whose sums no order rounds."""
    before = x.clone()
    for size in (len(x), 1):
        torch.full([size], torch.nan, device=x.device)  # for the allocator to hand out again
    assert torch.equal(reduce.scan(x), x.double().cumsum(0).float()), len(x)
    assert torch.equal(reduce.total(x), x.double().sum().float()), len(x)
    assert torch.equal(x, before)


def test_any_length(device):
    for n in {0, 1, 5, 129, TILE - 1, TILE, TILE + 1, TOTAL_TILE + 1, 3 * TILE + 77}:
        assert_exact(quarters(n, most=8).to(device))


def test_more_tiles_than_one_look_back_sees(device):
    assert_exact(quarters(131 * TILE + 3, most=1).to(device))


def test_a_view_gives_the_bits_of_its_copy(device):
    x = torch.randn(2 * TILE + 9, device=device)
    for view in (x[1:], x[2:], x[3:], x[::2], x[:1].expand(70)):
        assert torch.equal(reduce.scan(view), reduce.scan(view.clone()))
        assert torch.equal(reduce.total(view), reduce.total(view.clone()))
        assert diff(reduce.scan(view), view.double().cumsum(0).float(), atol=1e-3)


def test_total_takes_any_shape(device):
    x = quarters(3, 50, 7, most=8).to(device)
    for view in (x, x.mT, x[0, 0, 0], x[:0]):
        assert torch.equal(reduce.total(view), view.sum())


@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
def test_an_infinity_or_nan_spoils_nothing_before_it(bad, device):
    x = quarters(2 * TILE + 5, most=8).to(device)
    x[TILE + 301] = bad
    assert diff(reduce.scan(x), x.cumsum(0), rtol=0, atol=0, equal_nan=True)
    assert diff(reduce.total(x), x.sum(), equal_nan=True)


def test_the_bits_of_a_scan_do_not_depend_on_which_notes_a_block_finds():
    x = torch.randn(9 * TILE) * 100 ** torch.rand(9).repeat_interleave(TILE)
    together = reduce.scan(x)
    for at_once in (1, 4):
        with few_at_a_time(at_once):
            assert torch.equal(reduce.scan(x), together)


def test_a_scan_moves_each_element_once_each_way():
    x = torch.ones(2 * TILE)
    with trace() as t:
        reduce.scan(x)
    assert t.where(array="x").global_sectors == x.nbytes // 32
    assert t.where(array="out").global_sectors == x.nbytes // 32


def test_the_collectives_count_bools(device):
    lib = load("""#include "reduce/collectives.cuh"
    __global__ void count(int4* out) {
        bool odd = threadIdx.x % 2;
        out[threadIdx.x] = {warp_sum(odd), warp_scan(odd), block_sum(odd), block_scan(odd)};
    }""")
    out = torch.zeros(64, 4, dtype=torch.int32, device=device)
    lib.count[1, 64](out)
    assert out[41].tolist() == [16, 5, 32, 21]


def test_bad_arguments_are_refused():
    for function in (reduce.total, reduce.scan):
        for x, words in [(torch.ones(4).half(), "not torch.float16"), ([1.0], "not list")]:
            with pytest.raises(TypeError, match=words):
                function(x)
    with pytest.raises(ValueError, match="one dimension, and x has 2"):
        reduce.scan(torch.ones(2, 2))


@pytest.mark.gpu
def test_fractions_are_close_and_every_run_gives_the_same_bits():
    x = torch.rand(2**26 + 3, device="cuda")
    exact, scanned, summed = x.double().cumsum(0), reduce.scan(x), reduce.total(x)
    assert ((scanned - exact).abs() <= 1e-5 * exact).all()
    assert (summed - exact[-1]).abs() <= 1e-6 * exact[-1]
    for _ in range(100):
        assert torch.equal(reduce.scan(x), scanned) and torch.equal(reduce.total(x), summed)


@pytest.mark.gpu
@pytest.mark.parametrize("skipped", [0, 1])
def test_beyond_32_bits_of_index(skipped):
    n = 2**32 + TILE + 5
    if torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() < 10 * n:
        pytest.skip("needs 43 GB of GPU memory")
    x = torch.zeros(skipped + n, device="cuda")[skipped:]
    marks = [0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, n - 1]
    for mark in marks:
        x[mark] = 1
    assert reduce.total(x) == len(marks)
    out = reduce.scan(x)
    for count, (first, end) in enumerate(zip(marks, [*marks[1:], n], strict=True), 1):
        assert out[first:end].min() == count == out[first:end].max()


@pytest.mark.gpu
def test_a_graph_is_replayed_on_new_values():
    x, graph = torch.zeros(300 * TILE + 1, device="cuda"), torch.cuda.CUDAGraph()
    assert_exact(x)
    with torch.cuda.graph(graph):
        scanned, summed = reduce.scan(x), reduce.total(x)
    for _ in range(3):
        x.copy_(quarters(len(x), most=1))
        graph.replay()
        assert torch.equal(scanned, x.cumsum(0)) and torch.equal(summed, x.sum())


@pytest.mark.gpu
def test_scans_on_several_streams_do_not_meet():
    inputs, outputs = quarters(4, 2**23, most=1).cuda(), []
    torch.cuda.synchronize()
    for x in inputs:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**7)  # so that all four are queued before any starts
            outputs.append(reduce.scan(x))
    torch.cuda.synchronize()
    assert torch.equal(torch.stack(outputs), inputs.cumsum(1))


@pytest.mark.gpu
def test_clean_under_compute_sanitizer(sanitize):
    report = sanitize(f"""
import torch
from helpers import load
reduce = load("reduce/reduce.py")
for n in (1, {TILE}, {3 * TILE + 7}):
    x = torch.ones(n + 1).cuda()
    for view in (x[1:], torch.ones(n).cuda()):
        assert reduce.total(view).item() == reduce.scan(view)[-1].item() == n
""")
    assert " 0 errors" in report, report
