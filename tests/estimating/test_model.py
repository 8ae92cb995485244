"""Each mechanism of the model, on kernels whose counts can be worked out by hand."""

from functools import partial

import numpy as np
import pytest
import torch

from helpers import estimate, load
from helpers.estimating import cards
from ptxemu.model import waves
from ptxemu.model.sampling import choose_blocks

pytestmark = pytest.mark.heavy

CARD = cards.find("H100")
MIB = 1 << 20
SOURCE = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void copy(float* y, const float* x, int step) { y[I] = x[I * step]; }
__global__ void spread(float* y, int step) { y[I * step] = 1; }
__global__ void banks(float* y, int step, int turns) {
    __shared__ volatile float tile[1024];
    tile[threadIdx.x * step % 1024] = 1;
    float sum = 0;
    for (int k = 0; k < turns; k++) sum += tile[threadIdx.x * step % 1024];
    y[I] = sum;
}
template <class T> __global__ void chain(float* y, int turns) {
    T v = y[I];
    for (int k = 0; k < turns; k++) v = v * v + T(0.25);
    y[I] = v;
}
__global__ void triangle(float* y, int turns) {
    float v = y[I];
    for (int i = 0; i < turns; i++)
        for (int j = 0; j < i; j++) v = v * v + 0.25f;
    y[I] = v;
}
__noinline__ __device__ float square(float v, int turns) {
    for (int k = 0; k < turns; k++) v = v * v + 0.25f;
    return v;
}
__global__ void calls(float* y, int turns) { y[I] = square(y[I], turns); }
__global__ void merged(float* y) {
    __shared__ float tile[256];
    tile[threadIdx.x] = y[I];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 256; k++) sum += tile[k];
    y[I] = sum;
}
__global__ void twice(float* y, const float* x, int width) {
    x += (size_t)blockIdx.x * width;
    float sum = 0;
    for (int k = threadIdx.x; k < width; k += blockDim.x) sum += x[k];
    __syncthreads();
    for (int k = threadIdx.x; k < width; k += blockDim.x) sum *= x[k];
    y[I] = sum;
}
__global__ void wraps(float* y, const float* x, int size, int turns) {
    float sum = 0;
    for (int k = 0, at = 0; k < turns; k++) {
        sum += x[at];
        if (++at == size) at = 0;
    }
    y[I] = sum;
}
__global__ void add(float* y, int mask) { atomicAdd(y + (I & mask), 1.0f); }
__global__ void nothing() {}
__global__ void doubles(float* y) {
    double a = y[I], b = a + 1, c = a + 2;
    for (int k = 0; k < 999; k++) a = a * b + c, b = b * c + a, c = c * a + b;
    y[I] = c;
}
__global__ void fill(float4* y) { y[I] = float4{}; }
__global__ void pairs(float* y, const float* x) { y[I] = x[2 * I] + x[2 * I + 1]; }
__global__ void rewrites(volatile float* y) { for (int k = 0; k < 99; k++) y[I] = k; }
__global__ void rereads(float* y, const float* x) {
    float sum = 0;
    for (int k = 0; k < 4096; k++) sum += x[k * 256 + threadIdx.x];
    y[I] = sum;
}
"""


@pytest.fixture(scope="module")
def lib():
    return load(SOURCE)


@pytest.fixture(scope="module")
def big():
    return torch.empty(2, 64 * MIB)


def step_of(call):
    return estimate({"it": call}, card="H100").longest("it")


def instructions(step, unit, cost):
    """How many of them each warp ran, when each scheduler has one warp."""
    return step.prediction.busy[unit] / cost


def test_a_copy_moves_its_bytes_once_at_the_rate_of_dram(lib, big):
    step = step_of(lambda: lib.copy[64 * MIB // 256, 256](*big, 1))
    traffic = step.prediction.traffic
    assert (traffic.read, traffic.written) == (256 * MIB, 256 * MIB)
    assert step.limit == "DRAM"


def test_dram_moves_64_bytes_for_a_lone_word(lib, big):
    step = step_of(lambda: lib.copy[MIB // 256, 256](*big, 64))
    assert step.prediction.traffic.read == 64 * MIB
    assert "times the sectors" in step.advice


def test_a_sector_that_is_partly_written_is_read_too(lib, big):
    whole, part = (step_of(lambda n=n: lib.spread[MIB // 8, 256](big[0], n)) for n in (1, 2))
    assert whole.prediction.traffic.read == 0
    assert part.prediction.traffic.read == 256 * MIB


@pytest.mark.parametrize(("width", "least", "most"), [(1024, 1, 1), (65536, 1.7, 2)])
def test_a_second_pass_is_free_only_if_the_caches_hold_the_first(lib, big, width, least, most):
    step = step_of(lambda: lib.twice[64 * MIB // width, 256](*big, width))
    assert least <= round(step.prediction.traffic.read / (256 * MIB), 2) <= most


def test_bank_conflicts_multiply_the_time_of_l1(lib, big):
    free, worst = (step_of(lambda n=n: lib.banks[4096, 256](big[0], n, 500)) for n in (1, 32))
    assert worst.ms / free.ms == pytest.approx(32, rel=0.15)
    assert worst.limit == "L1 and shared memory"
    assert "Bank conflicts" in worst.advice
    assert next(iter(worst.lines)).text.startswith("for (int k = 0; k < turns; k++) sum +=")


def test_shared_loads_count_as_the_assembler_merged_them(lib, big):
    step = step_of(lambda: lib.merged[CARD.sms, 256](big[0]))
    wavefronts = step.prediction.busy["L1 and shared memory"] / 8
    assert wavefronts == pytest.approx(256 / 4 * 2, rel=0.05)  # 16 bytes for all, in two


@pytest.mark.parametrize("turns", [3, 21, 100, 1003, 10**8])
def test_every_turn_of_a_loop_counts_however_it_is_unrolled_or_skipped(lib, big, turns):
    step = step_of(lambda: lib["chain<double>"][1, 128](big[0], turns))
    assert instructions(step, "FP64", CARD.pipe_cost["fp64"]) == pytest.approx(turns, rel=1e-3)


def test_an_inner_loop_that_grows_is_counted(lib, big):
    step = step_of(lambda: lib.triangle[1, 128](big[0], 3000))
    expected = 3000 * 2999 / 2
    assert instructions(step, "FP32", CARD.pipe_cost["fp32"]) == pytest.approx(expected, rel=0.02)


def test_a_function_that_is_not_inlined_is_counted(lib, big):
    step = step_of(lambda: lib.calls[1, 128](big[0], 1000))
    assert instructions(step, "FP32", CARD.pipe_cost["fp32"]) == pytest.approx(1000, rel=0.01)


def test_a_skip_that_leaves_a_tensor_is_taken_back(lib, big):
    x = torch.zeros(1000)
    step = step_of(lambda: lib.wraps[1, 128](big[0], x, 1000, 4000))
    assert instructions(step, "FP32", CARD.pipe_cost["fp32"]) == pytest.approx(4000, rel=0.01)


def test_one_warp_waits_for_each_result_and_many_do_not(lib, big):
    few, many = (
        step_of(lambda s=s: lib["chain<float>"][s](big[0], 10**5)) for s in [(132, 32), (264, 1024)]
    )
    assert few.limit == "latency" and "independent chains" in few.advice
    assert 4 < few.prediction.cycles / 10**5 < 6
    assert many.limit == "issue"


def test_a_last_wave_of_one_block_costs_a_whole_block(lib, big):
    full, over = (
        step_of(lambda n=n: lib["chain<float>"][n, 1024](big[0], 10**5)) for n in (132, 133)
    )
    assert over.ms / full.ms == pytest.approx(2, rel=0.1)


def test_atomics_on_one_address_take_turns(lib, big):
    one, apart = (step_of(lambda m=m: lib.add[4096, 256](big[0], m)) for m in (0, MIB - 1))
    assert one.prediction.busy["atomics"] == pytest.approx(MIB * CARD.atomic_float)
    assert one.limit == "atomics"
    assert apart.ms < one.ms / 100


@pytest.mark.parametrize(
    ("kernel", "blocks", "tensors", "words"),
    [
        ("fill", MIB // 16, 1, "only fewer bytes"),
        ("pairs", MIB // 8, 2, "only fewer bytes"),
        ("rewrites", 4096, 1, "written again and again"),
        ("rereads", 4096, 2, "from L2 again and again"),
    ],
)
def test_advice_on_memory_names_only_a_waste_that_there_is(
    lib, big, kernel, blocks, tensors, words
):
    e = estimate({"it": lambda: lib[kernel][blocks, 256](*big[:tensors])}, card="H200")
    assert words in e.advice("it") and e.limit("it") == ("DRAM" if kernel == "pairs" else "L2")


def test_doubles_are_named_when_their_operands_are_the_limit(lib, big):
    step = step_of(lambda: lib.doubles[4096, 256](big[0]))
    assert step.limit == "register reads" and "double precision" in step.advice


def test_empty_kernels_are_bound_by_the_launch_or_by_starting_blocks(lib):
    assert step_of(lib.nothing[1, 32]).limit == "launch"
    assert step_of(lib.nothing[2**31 - 1, 32]).limit == "starting blocks"


def test_blocks_hide_each_others_waits_until_a_unit_is_full():
    assert waves.round_time(1000, [10], 1) == 1000
    assert waves.round_time(1000, [10], 8) == pytest.approx(1000, rel=0.01)
    assert waves.round_time(1000, [900], 8) == pytest.approx(7200, rel=0.01)


@pytest.mark.parametrize("grid", [(1, 1, 1), (9, 1, 1), (1000, 1, 1), (1, 70, 1), (64, 64, 3)])
def test_the_sample_is_spread_over_the_grid(grid):
    blocks, spread, neighbours = choose_blocks(grid, 8)
    total = int(np.prod(grid))
    assert len(set(blocks)) == len(blocks) and all(0 <= block < total for block in blocks)
    assert np.mean(blocks[:spread]) == pytest.approx((total - 1) / 2, abs=0.15 * total)
    assert all(abs(blocks[place] - blocks[0]) == away for place, away in neighbours.items())


def test_atomics_that_blocks_deal_out_still_queue():
    add = load("""__global__ void add(float* sums, int ways) {
        atomicAdd(&sums[blockIdx.x % ways * 256], 1.0f); }""").add[2**14, 256]
    e = estimate({str(n): partial(add, torch.zeros(256 * n), n) for n in (1, 8, 32)})
    assert [e.speedup("8"), e.speedup("32")] == pytest.approx([8, 32], rel=0.1)


def test_blocks_with_a_place_each_do_not_queue_on_any_grid():
    add = load("__global__ void add(float* sums) { atomicAdd(&sums[blockIdx.x * 128], 1.0f); }").add
    e = estimate({str(n): partial(add[n, 1024], torch.zeros(128 * n)) for n in (256, 257)})
    assert e.speedup("257") == pytest.approx(1, rel=0.1)
