import pytest
import torch

from helpers import KernelError, load

SOURCE = """#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#define START int t = threadIdx.x; auto block = cooperative_groups::this_thread_block()

__global__ void with_barrier(int* sums, const int* rows, bool waits) {
    START;
    __shared__ int tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (t == 0) init(&barrier, 128);
    block.sync();
    for (int n = 0; n < 3; ++n) {
        cuda::memcpy_async(block, tile, rows + 128 * n, sizeof tile, barrier);
        if (waits) barrier.arrive_and_wait();
        atomicAdd(sums + t, tile[127 - t]);
        barrier.arrive_and_wait();
    }
}

__global__ void with_pipeline(int* sums, const int* rows, bool waits) {
    START;
    __shared__ int tiles[2][128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int n = 0, next = 0; n < 3; ++n) {
        for (; next < 3 && next < n + 2; ++next) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, tiles[next % 2], rows + 128 * next, 512, pipeline);
            pipeline.producer_commit();
        }
        if (waits) pipeline.consumer_wait();
        atomicAdd(sums + t, tiles[n % 2][127 - t]);
        pipeline.consumer_release();
    }
}

// Bit w of `waiters` says whether warp w waits for the copies.
__global__ void tied(int* out, const int* in, int waiters, bool barrier_after) {
    START;
    __shared__ int tile[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (t == 0) init(&barrier, 64);
    block.sync();
    cuda::memcpy_async(tile + t, in + t, cuda::aligned_size_t<4>(4), barrier);
    auto token = barrier.arrive();
    block.sync();
    if (waiters >> t / 32 & 1) barrier.wait(cuda::std::move(token));
    __syncwarp();
    if (barrier_after) block.sync();
    out[t] = tile[63 - t];
}"""


@pytest.mark.parametrize("name", ["with_barrier", "with_pipeline"])
def test_copies_that_an_mbarrier_orders(name):
    kernel = getattr(load(SOURCE), name)
    sums, rows = torch.zeros(128, dtype=torch.int32), torch.arange(384, dtype=torch.int32)
    kernel[2, 128](sums, rows, True)
    assert sums.tolist() == (2 * rows.view(3, 128).sum(0).flip(0)).tolist()
    with pytest.raises(KernelError) as caught:
        kernel[2, 128](sums, rows, False)
    assert caught.value.kind == "race"


def test_a_copy_that_is_tied_to_an_mbarrier_needs_a_wait_on_it():
    tied, (out, values) = load(SOURCE).tied[1, 64], torch.arange(128, dtype=torch.int32).view(2, 64)
    for waiters, barrier_after in [(3, False), (1, True)]:
        tied(out.zero_(), values, waiters, barrier_after)
        assert out.tolist() == values.flip(0).tolist()
    with pytest.raises(KernelError, match="Wait on the mbarrier"):
        tied(out, values, 0, True)
    with pytest.raises(KernelError, match=r"Thread 32 .* filled with the cp\.async"):
        tied(out, values, 1, False)
