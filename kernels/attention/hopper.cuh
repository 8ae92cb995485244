// Attention on TMA and wgmma, with softmax hidden behind the products. The two ways to hide it,
// OVERLAP and TURNS, are FlashAttention-3's (Shah and others, 2024).
#pragma once
#include "ablation/shared_tile.cuh"
#include "hopper/diary.cuh"
#include "named_barriers.cuh"
#include "supply.cuh"

// Start s = q @ keys^T. A descriptor counts in units of 16 bytes.
template <class T, int D, int BN>
__device__ void start_scores(float (&s)[BN / 8][4], const uint32_t (&q)[D / 16][4],
                             const T (&keys)[D / 64][BN][64]) {
    uint64_t b = descriptor(keys);
    wgmma_begin();
    #pragma unroll
    for (int d = 0; d < D / 16; ++d)
        wgmma_held<T, false>(s, q[d], b + (d / 4 * sizeof(keys[0]) + d % 4 * 32) / 16, d > 0);
    wgmma_commit();
}

// Start out += weights @ values.
template <class T, int D, int BN>
__device__ void start_gather(float (&out)[D / 8][4], const uint32_t (&weights)[BN / 16][4],
                             const T (&values)[D / 64][BN][64]) {
    uint64_t b = descriptor(values, sizeof(values[0]));
    pin(out);
    wgmma_begin();
    #pragma unroll
    for (int j = 0; j < BN / 16; ++j)
        wgmma_held<T, true>(out, weights[j], b + 16 * j * sizeof(values[0][0]) / 16, true);
    wgmma_commit();
}

// The consumers take turns to start their products, so one's softmax meets another's wgmma.
template <class P>
struct Turns {
    unsigned me;
    __device__ void take() const { if (P::TURNS) barrier_wait(1 + me, 256); }
    __device__ void pass() const { if (P::TURNS) barrier_arrive(1 + (me + 1) % P::CONSUMERS, 256); }
};

template <class P>
using Tray = typename P::T[P::D / 64][16 * 64];

// A warp's 16 rows leave by stmatrix and TMA, which drops those past the end.
template <class P>
__device__ void send(const float (&out)[P::D / 8][4], Tray<P>& tray, const CUtensorMap& o, int head, int row) {
    unsigned lane = threadIdx.x % 32;
    uint32_t pairs[P::D / 16][4];
    to_fragments<typename P::T>(pairs, out);
    if (lane == 0) tma_store_wait<0>();
    __syncwarp();
    #pragma unroll
    for (int d = 0; d < P::D / 16; ++d) {
        SharedTile<typename P::T, 16, 64, Layout::swizzled> box{tray[d / 4]};
        stmatrix_x4(box.at(lane % 16, d % 4 * 16 + lane / 16 * 8), pairs[d]);
    }
    tma_fence();
    __syncwarp();
    if (lane == 0)
        for (int box = 0; box < P::D / 64; ++box) tma_store(o, head, row, 64 * box, tray[box]);
}

constexpr Doing SOFTMAX = Doing(6);  // one more activity for lesson 6's diary

// One warp's 16 queries, and all that it knows of their results so far. `t` counts the tiles.
template <class P, class Log>
struct Consumer {
    using T = typename P::T;
    static constexpr int D = P::D, BN = P::BN;
    Supply<P>& supply;
    const Jobs<P>& job;
    Turns<P> turn;
    Log& diary;
    int row;
    uint32_t q[D / 16][4], weights[BN / 16][4];
    float s[BN / 8][4], out[D / 8][4] = {};
    Running<D, P::LAZY> running;

    __device__ void softmax(int step, unsigned t) {
        supply.k.release(t);
        diary.note(SOFTMAX);
        job.mask.hide(s, row, step * BN);
        running.follow(s);
        running.weigh(s);
        pin(s);
        // The next keys are awaited here, since this wait is a loop. Without one, the assembler
        // moves the wait for the second product above the exponentials, and they overlap nothing.
        if (step + 1 < job.steps) supply.k.wait(t + 1);
    }

    __device__ void first_step(unsigned t) {
        unsigned lane = threadIdx.x % 32;
        auto& queries = supply.q.wait(job.done - 1);
        #pragma unroll
        for (int d = 0; d < D / 16; ++d) {
            SharedTile<T, 16, 64, Layout::swizzled> box{queries[d / 4][row - job.top]};
            ldmatrix_x4(q[d], box.at(lane % 16, d % 4 * 16 + lane / 16 * 8));
        }
        supply.k.wait(t);
        turn.take();
        start_scores<T, D, BN>(s, q, supply.k.tile(t));
        turn.pass();
        wgmma_wait_for<0>(s);
        supply.q.release(job.done - 1);
        softmax(0, t);
        to_fragments<T>(weights, s);
    }

    __device__ void next_step(int step, unsigned t) {
        diary.note(Doing::multiplying);
        turn.take();
        start_scores<T, D, BN>(s, q, supply.k.tile(t));              // this step's first product
        start_gather<T, D, BN>(out, weights, supply.v.wait(t - 1));  // the last step's second
        turn.pass();
        wgmma_wait_for<P::OVERLAP ? 1 : 0>(s);                       // with OVERLAP, the second runs on
        softmax(step, t);
        wgmma_wait_for<0>(out);
        supply.v.release(t - 1);
        running.rescale(out);
        to_fragments<T>(weights, s);
    }

    __device__ void finish(unsigned t) {
        diary.note(Doing::nothing);
        start_gather<T, D, BN>(out, weights, supply.v.wait(t - 1));
        wgmma_wait_for<0>(out);
        supply.v.release(t - 1);
        running.finish(out);
    }
};

// `warp` counts the consumer warps.
template <class P, class Log>
__device__ void consume(Supply<P>& supply, Tray<P>& tray, const CUtensorMap& o, unsigned warp,
                        Jobs<P> job, Log diary) {
    Turns<P> turn{warp / 4};
    if (turn.me == P::CONSUMERS - 1) turn.pass();
    for (unsigned t = 0; job.next();) {
        Consumer<P, Log> rows{supply, job, turn, diary, int(job.top + 16 * warp)};
        rows.first_step(t++);
        for (int step = 1; step < job.steps; ++step) rows.next_step(step, t++);
        rows.finish(t);
        send<P>(rows.out, tray, o, job.head, rows.row);
    }
    if (turn.me == 0) turn.take();  // the turn that was passed last
    tma_store_wait<0>();
}

template <class P>
struct Room {
    Supply<P> supply;
    Tray<P> trays[4 * P::CONSUMERS];
};

// Launch any number of blocks, of P::THREADS threads and sizeof(Room<P>) bytes.
template <class P, int DIARY = 0>
__global__ void __launch_bounds__(P::THREADS, 1) hopper_attention(
        const __grid_constant__ CUtensorMap o, const __grid_constant__ CUtensorMap q,
        const __grid_constant__ CUtensorMap k, const __grid_constant__ CUtensorMap v,
        unsigned heads, int length, bool causal, unsigned run, long long* entries) {
    extern __shared__ __align__(1024) char memory[];
    auto& [supply, trays] = *(Room<P>*)memory;
    unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    if (threadIdx.x == 0) tma_prefetch(q), tma_prefetch(k), tma_prefetch(v);
    if (threadIdx.x == 32) supply.q.init(), supply.k.init(), supply.v.init();
    __syncthreads();

    Jobs<P> jobs{heads, run, {length, causal}};
    if (warp < 4) {
        give_registers<P::CONSUMERS == 2 ? 40 : 32>();
        if (threadIdx.x == 0) produce(supply, q, k, v, jobs);
    } else {
        take_registers<P::CONSUMERS == 2 ? 232 : 160>();
        consume(supply, trays[warp - 4], o, warp - 4, jobs, Diary<DIARY>{entries});
    }
}
