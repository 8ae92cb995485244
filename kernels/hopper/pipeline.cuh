// Rungs 3 to 7: C = A @ B with a producer that fetches and consumers that multiply.
// M, N and K are positive. Launch P::THREADS threads, with sizeof(Shared<P>) bytes.
#pragma once
#include "diary.cuh"
#include "outbox.cuh"
#include "ring.cuh"

template <class P>
struct Shared {
    Pipe<P> pipe;
    typename Outbox<P>::Trays trays[P::OVERLAP ? P::CONSUMER_WARPS : 1];
};

// One thread runs ahead, as far as there are empty stages.
template <class P, class Log>
__device__ void produce(Pipe<P>& pipe, const CUtensorMap& a, const CUtensorMap& b,
                        Tiles<P> tiles, int steps, Log diary) {
    unsigned t = 0;
    for (Corner block; tiles.next(block);)
        for (int step = 0; step < steps; ++step, ++t) {
            diary.note(Doing::waiting);
            auto& stage = pipe.wait_empty(t);
            diary.note(Doing::fetching);
            fill<P>(stage, pipe.full[t % P::STAGES], a, b, block, step * BK);
        }
    diary.note(Doing::nothing);
    // No block may leave while another can still arrive at its barriers: await the last releases.
    if (P::CLUSTER > 1) for (int s = 0; s < P::STAGES; ++s) pipe.wait_empty(t++);
}

// A warpgroup computes 64 rows of each tile. `warp` counts the consumer warps.
template <class P, class Log>
__device__ void consume(Pipe<P>& pipe, Outbox<P> outbox, Matrix<typename P::T> c, unsigned warp,
                        Tiles<P> tiles, int steps, Log diary) {
    float sum[P::BN / 2];
    unsigned t = 0;
    for (Corner block; tiles.next(block);) {
        for (int step = 0; step < steps; ++step, ++t) {
            diary.note(Doing::waiting);
            auto& stage = pipe.wait_full(t);
            diary.note(Doing::multiplying);
            start_multiply(sum, stage, warp / 4 * 64, step > 0);
            if (P::OVERLAP && outbox.waiting) outbox.send_one();
            wgmma_wait<P::LAG>(sum);
            if (step >= P::LAG) pipe.release(t - P::LAG);
        }
        if constexpr (P::LAG) wgmma_wait<0>(sum), pipe.release(t - 1);
        diary.note(Doing::writing);
        Corner mine{block.row + 16 * warp, block.col};
        if constexpr (P::OVERLAP) outbox.take(sum, mine);
        else store_pairs(sum, c, mine);
    }
    if constexpr (P::OVERLAP) outbox.flush(), tma_store_wait<0>();
    diary.note(Doing::nothing);
}

template <class P, int DIARY = 0>
__global__ void __launch_bounds__(P::THREADS, 1) __cluster_dims__(P::CLUSTER, 1, 1) pipelined_hgemm(
        const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
        const __grid_constant__ CUtensorMap c_map, typename P::T* c, int m, int n, int k,
        long long* entries) {
    extern __shared__ __align__(1024) char memory[];
    auto& [pipe, trays] = *(Shared<P>*)memory;
    // Taken from lane 0, so that the compiler knows that a warp's lanes agree on it.
    unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    if (threadIdx.x == 0) tma_prefetch(a), tma_prefetch(b);
    if (threadIdx.x == 32) pipe.init();
    if (P::CLUSTER > 1) cluster_arrive_relaxed();
    __syncthreads();
    if (P::CLUSTER > 1) cluster_wait();

    Tiles<P> tiles(m, n);
    int steps = (k - 1) / BK + 1;
    if (warp < 4) {
        if constexpr (P::REBALANCE) give_registers<40>();
        if (threadIdx.x == 0) produce(pipe, a, b, tiles, steps, Diary<DIARY>{entries});
    } else {
        if constexpr (P::REBALANCE) take_registers<232>();
        consume(pipe, {trays[P::OVERLAP ? warp - 4 : 0], c_map}, {c, unsigned(m), unsigned(n)},
                warp - 4, tiles, steps, Diary<DIARY>{entries});
    }
}
