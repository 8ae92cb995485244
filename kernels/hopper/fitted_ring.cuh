// The fitted kernel's stages. It is ring.cuh's ring, for clusters that may share both A and B.
#pragma once
#include "fitted_tiles.cuh"

constexpr int MOST_STAGES = 16;

struct alignas(1024) Barriers {
    Barrier full[MOST_STAGES], empty[MOST_STAGES], posted;
};

// A place in the ring, which the producer and each consumer keep for themselves.
struct Turn {
    unsigned stage = 0, lap = 0;
    __device__ void advance(unsigned stages) {
        if (++stage == stages) stage = 0, ++lap;
    }
};

// tma_load, delivered to each block of the cluster whose bit is set in `ranks`. `policy` is for the L2.
template <bool MULTICAST>
__device__ __forceinline__ void tma_load_for(uint16_t ranks, void* shared, const CUtensorMap& map, int row,
                                             int col, Barrier& arrived, uint64_t policy) {
    if constexpr (MULTICAST)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;"
                     :: "r"(shared_address(shared)), "l"(&map), "r"(col), "r"(row),
                        "r"(shared_address(&arrived)), "h"(ranks), "l"(policy) : "memory");
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;"
                     :: "r"(shared_address(shared)), "l"(&map), "r"(col), "r"(row),
                        "r"(shared_address(&arrived)), "l"(policy) : "memory");
}

constexpr uint64_t EVICT_NORMAL = 0x10ull << 56, EVICT_FIRST = 0x12f0ull << 48;  // as createpolicy gives them

// A block fetches its share of A for its row of the team, and its share of B for its column.
// The box of A has no more rows than A has.
template <class F, class T>
__device__ void fill_for_team(Stage<T, F::BM, F::BN>& stage, Barrier& full, const CUtensorMap& a,
                              const CUtensorMap& b, Corner tile, int m, int k, uint64_t b_policy) {
    Seat<F> seat;
    full.arrive_and_expect(sizeof(stage.b) + (F::ACROSS > 1 ? F::BM : min(m, F::BM)) * sizeof(stage.a[0]));
    int rows = seat.across * (F::BM / F::ACROSS), depth = seat.down * (BK / F::DOWN);
    #pragma unroll
    for (int box = 0; box < F::BN / 64; ++box)
        tma_load_for<(F::DOWN > 1)>(seat.my_column(), stage.b[box][depth], b, k + depth, tile.col + 64 * box, full, b_policy);
    tma_load_for<(F::ACROSS > 1)>(seat.my_row(), stage.a[rows], a, tile.row + rows, k, full, EVICT_NORMAL);
}

// Every producer of the team writes to this stage, so every one must be told.
template <class F>
__device__ void release_to_team(Barrier& empty) {
    unsigned lane = threadIdx.x % 32;
    if (F::TEAM == 1 && lane == 0) empty.arrive();
    if (F::TEAM > 1 && lane < F::TEAM) empty.arrive_in(Seat<F>().part * F::TEAM + lane);
}
