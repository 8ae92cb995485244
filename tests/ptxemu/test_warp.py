import numpy as np
import pytest

from ptxemu import KernelWarning
from tests.ptxemu.harness import fault_of, run_cuda

SOURCES = {
    "__shfl_sync": lambda lane, n, width: lane // width * width + n % width,
    "__shfl_up_sync": lambda lane, n, width: lane - n if lane % width >= n else lane,
    "__shfl_down_sync": lambda lane, n, width: lane + n if lane % width + n < width else lane,
    "__shfl_xor_sync": lambda lane, n, width: (
        lane ^ n if (lane ^ n) // width <= lane // width else lane
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_shuffles_for_every_distance_and_width(name):
    out = run_cuda(f"out[i] = {name}(~0u, i, blockIdx.x, 1 << warp);", grid=32, block=192)
    wanted = [
        i - i % 32 + SOURCES[name](i % 32, i // 192, 1 << i % 192 // 32) for i in range(len(out))
    ]
    assert out == wanted


def test_votes_count_only_the_lanes_in_the_mask():
    out = run_cuda("out[t] = __ballot_sync(lane < 16 ? 0xffff : 0xffff0000, lane % 3 == 0);")
    ayes = sum(1 << lane for lane in range(0, 32, 3))
    assert out == [ayes & 0xFFFF] * 16 + [ayes & 0xFFFF0000] * 16


def test_a_partial_warp_does_not_wait_for_lanes_that_were_never_launched():
    assert run_cuda("out[t] = __reduce_add_sync(~0u, 1);", block=40) == [32] * 32 + [8] * 8


def test_a_lane_that_has_exited_gives_poison():
    body = "if (t >= 30) return; out[t] = isnan(__shfl_down_sync(~0u, 1.0f, 4));"
    with pytest.warns(KernelWarning, match="lane 30, which has left the kernel"):
        assert run_cuda(body) == [0] * 26 + [1, 1] + [0] * 4


def test_match_groups_equal_values():
    out = np.int32(run_cuda("out[t] = __match_any_sync(~0u, lane % 4);")).view(np.uint32)
    assert out.tolist() == [0x11111111 << lane % 4 for lane in range(32)]


def test_lanes_meet_at_shuffles_in_the_two_arms_of_a_branch():
    body = """int got;
    if (lane % 2) {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(got) : "r"(t));
        out[t] = got;
    } else {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(got) : "r"(-t));
        atomicAdd(out + t, got);
    }"""
    assert run_cuda(body) == [1 - t if t % 2 else t + 1 for t in range(32)]


def test_a_shuffle_waits_for_lanes_that_loop_longer():
    body = """int sum = 0;
    for (volatile int n = 0; n < lane; ++n) sum += 2;
    out[t] = __shfl_sync(~0u, sum, 31);"""
    assert run_cuda(body) == [62] * 32


def test_a_full_mask_with_half_the_lanes_at_a_barrier_never_completes():
    body = """if (lane < 16) out[t] = __shfl_down_sync(~0u, t, 1);  // here
    __syncthreads();"""
    assert "Thread 16 waits elsewhere" in str(fault_of("barrier", body))


def test_a_lane_must_be_in_its_own_mask():
    error = fault_of("barrier", "out[t] = __shfl_sync(0xffff, t, 0);  // here")
    assert error.thread == (16, 0, 0)


def test_cooperative_groups():
    before = """#include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    namespace cg = cooperative_groups;"""
    body = """auto block = cg::this_thread_block();
    int sum = cg::reduce(cg::tiled_partition<8>(block), t, cg::plus<int>());
    if (t % 3 == 0) sum += 1000 * cg::coalesced_threads().size();
    block.sync();
    sum += 100000 * cg::reduce(cg::tiled_partition<64>(block), 1, cg::plus<int>());
    out[t] = sum;"""
    wanted = [6400000 + t // 8 * 64 + 28 + 11000 * (t % 3 == 0) for t in range(64)]
    assert run_cuda(body, 1, 64, before) == wanted


def test_lanes_in_two_arms_do_not_meet_with_different_masks():
    body = """if (lane == 0) { asm volatile("bar.warp.sync 3; // first"); out[t] = 1; }  // here
    else if (lane < 3) { asm volatile("bar.warp.sync 7;"); atomicAdd(out + t, 1); }  // here"""
    assert "never come" in str(fault_of("barrier", body))
