"""Hopper's mistakes, each made in a kernel that is first shown to be right."""

# ruff: noqa: E501  (the mistakes name the kernels' lines)

import pytest
import torch

from helpers import KernelError, KernelWarning, TensorMap, diff, load, trace

RING = """#include "hopper/stage.cuh"
__global__ void ring(float* out, const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, int steps) {
    __shared__ Stage<half, 64, 64> stages[2];
    __shared__ Barrier full[2], empty[2];
    if (threadIdx.x == 0) for (int s = 0; s < 2; ++s) full[s].init(1), empty[s].init(4);
    __syncthreads();
    if (threadIdx.x == 128) {
        for (int t = 0; t < steps; ++t) {
            empty[t % 2].wait(t / 2 - 1);
            full[t % 2].arrive_and_expect(sizeof(stages[0]));
            tma_load(stages[t % 2].a, a, 0, 64 * t, full[t % 2]);
            tma_load(stages[t % 2].b, b, 64 * t, 0, full[t % 2]);
        }
    } else if (threadIdx.x < 128) {
        float sum[32];
        for (int t = 0; t < steps; ++t) {
            full[t % 2].wait(t / 2);
            auto& stage = stages[t % 2];
            wgmma_begin();
            for (int k = 0; k < 4; ++k)
                wgmma<half>(sum, descriptor(stage.a) + 2 * k, descriptor(stage.b) + 128 * k, t + k);
            wgmma_commit();
            wgmma_wait<0>(sum);
            if (threadIdx.x % 32 == 0) empty[t % 2].arrive();
        }
        int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, col = threadIdx.x % 4 * 2;
        for (int i = 0; i < 32; ++i) out[(row + i / 2 % 2 * 8) * 64 + col + i / 4 * 8 + i % 2] = sum[i];
    }
}"""

STORE = """#include "common/tma.cuh"
__global__ void store(const __grid_constant__ CUtensorMap out) {
    __shared__ __align__(1024) float tile[2][32];
    for (int turn = 0; turn < 2; ++turn) {
        tile[threadIdx.x / 32][threadIdx.x % 32] = 64 * turn + threadIdx.x;
        tma_fence();
        __syncthreads();
        if (threadIdx.x == 0) tma_store(out, 2 * turn, 0, tile);
        if (threadIdx.x == 0) tma_store_wait<0>();
        __syncthreads();
    }
}"""

SWAP = """#include <cooperative_groups.h>
__global__ void __cluster_dims__(2, 1, 1) swap(float* out) {
    auto cluster = cooperative_groups::this_cluster();
    __shared__ float mine[64];
    mine[threadIdx.x] = 64 * blockIdx.x + threadIdx.x;
    cluster.sync();  // written
    float* theirs = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1);
    out[64 * blockIdx.x + threadIdx.x] = theirs[threadIdx.x];
    cluster.sync();  // read
}"""


def run_ring(source, steps=5, threads=160):
    a, b = torch.randn(64, 64 * steps).half(), torch.randn(64 * steps, 64).half()
    out, maps = torch.zeros(64, 64), (TensorMap(x, (64, 64)) for x in (a, b))
    load(source, arch="sm_90a").ring[1, threads](out, *maps, steps)
    return diff(out, a.float() @ b.float(), atol=1e-3)


def run_store(source):
    out = torch.zeros(4, 32)
    load(source, arch="sm_90a").store[1, 64](TensorMap(out, (2, 32), 0))
    return diff(out.flatten(), torch.arange(128.0))


def run_swap(source):
    out = torch.zeros(256)
    load(source, arch="sm_90a").swap[4, 64](out)
    return diff(out, (torch.arange(256) ^ 64).float())


RUN = {RING: run_ring, STORE: run_store, SWAP: run_swap}
WAIT, ARRIVE = "wgmma_wait<0>(sum);", "if (threadIdx.x % 32 == 0) empty[t % 2].arrive();"

# The kernel, an edit, the fault's kind and line, and what it says.
MISTAKES = [
    (RING, "init(4)", "init(5)", "barrier", 9, "phase 0 .* lacks 1 of its 5 arrivals.* line 17"),
    (RING, "sizeof(stages[0])", "sizeof(stages)", "barrier", 17, "lacks 16,384 bytes"),
    (RING, "sizeof(stages[0])", "64", "barrier", 17, "16,320 more bytes than were announced"),
    (
        RING,
        "t / 2 - 1",
        "t / 2",
        "barrier",
        17,
        "line 9 for phase 0 .* Nobody has begun that phase",
    ),
    (RING, "s < 2;", "s < 1;", "barrier", 9, "has not been initialised"),
    (RING, "full[t % 2].wait(t / 2);", "", "race", 9, "used a tile before it was filled"),
    (
        RING,
        "full[t % 2].wait(t / 2);",
        "if (t != 1) full[t % 2].wait(t / 2);",
        "race",
        21,
        "copy .* may still be writing",
    ),
    (
        RING,
        "full[t % 2].wait(t / 2)",
        "full[t % 2].wait(0)",
        "barrier",
        17,
        "phase 2 .* lacks its one arrival",
    ),
    (RING, "empty[t % 2].wait(t / 2 - 1);", "", "race", 11, "may still be"),
    (RING, f"{WAIT}\n            {ARRIVE}", f"{ARRIVE}\n{WAIT}", "race", 11, "wgmma .* line 21"),
    (RING, WAIT, "if (t < steps - 1) " + WAIT, "race", 27, "sum of the wgmma at line 21"),
    (RING, "wgmma_commit();", "", "race", None, "wgmma.commit_group"),
    (RING, "128 * k", "12800 * k", "out-of-bounds", 21, "descriptor starts at byte"),
    (RING, "a, 0, 64 * t", "a, 0, 64 * t + 1", "misaligned", 11, "multiple of 16 bytes"),
    (STORE, "tma_fence();", "", "race", 8, "stored at line 5, with no proxy fence"),
    (STORE, "__syncthreads();\n        if", "\n        if", "race", None, "in no set order"),
    (STORE, "0) tma_store_wait<0>", "0) tma_store_wait<1>", "race", 5, "may still be reading"),
    (STORE, "0) tma_store_wait", "0 && !turn) tma_store_wait", "race", 8, "can leave before"),
    (STORE, "0, tile);", "0, tile[1]);", "out-of-bounds", 8, "bytes 128 to 383 of `tile`"),
    (STORE, "0, tile);", "0, tile[0] + 4);", "misaligned", 8, "16 bytes past a multiple of 128"),
    (SWAP, "cluster.sync();  // read", "", "race", 8, "can leave before"),
    (SWAP, "cluster.sync();  // written", "__syncthreads();", "race", 8, "may not have started"),
    (SWAP, "float* theirs", "mine[63 - threadIdx.x] = 0; float* theirs", "race", 8, "no set order"),
    (SWAP, "^ 1", "+ 1", "out-of-bounds", 8, "block 2 of its cluster, whose ranks end at 1"),
    (SWAP, "cluster.sync();  // read", "cluster.barrier_wait();", "barrier", 9, "never complete"),
]


@pytest.mark.parametrize("source", RUN, ids=["ring", "store", "swap"])
def test_the_kernel_is_right_as_it_stands(source):
    assert RUN[source](source)


@pytest.mark.parametrize(
    ("source", "old", "new", "kind", "line", "words"),
    MISTAKES,
    ids=[m[2] or m[1] for m in MISTAKES],
)
def test_a_mistake_is_named_with_its_line(source, old, new, kind, line, words):
    assert old in source
    with pytest.raises(KernelError, match=words) as caught:
        RUN[source](source.replace(old, new))
    assert caught.value.kind == kind and caught.value.line == (line or caught.value.line)


def test_a_sum_that_was_never_set_and_a_tile_half_written_are_undefined():
    with pytest.warns(KernelWarning, match="never given a value"):
        run_ring(RING.replace("t + k);", "steps);"))
    with pytest.warns(KernelWarning, match="byte 128, which no thread has written.* bulk copy"):
        run_store(STORE.replace("        tile[", "if (threadIdx.x < 32) tile["))


def test_a_race_can_be_a_warning():
    with pytest.warns(KernelWarning, match="proxy fence"), trace(races="warn"):
        assert run_store(STORE.replace("tma_fence();", ""))


def test_a_block_of_a_cluster_is_replayed_with_the_rest():
    with trace() as t:
        run_swap(SWAP)
    request = t.where(space="shared", kind="load")[0].request(block=3)
    assert request.block == (3, 0, 0) and request.cost == 1
