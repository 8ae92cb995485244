// C = A @ B in tiles that are cut to fit the problem, so that the last wave is a full one.
// A tile has any multiple of 8 rows, and several blocks can split its K. M, N and K are positive.
#pragma once
#include "fitted_exits.cuh"
#include "fitted_ring.cuh"

// True in one lane of a whole warp. Unlike `lane == 0`, it tells the compiler that there is only one.
__device__ __forceinline__ bool elected() {
    uint32_t chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
    return chosen;
}

// Start sum (+)= all of the stage's A, times one box of its B.
template <class T, int BM, int BN>
__device__ void start_turned(float (&sum)[BM / 2], Stage<T, BM, BN>& stage, int box, bool add) {
    uint64_t a = descriptor(stage.a), b = descriptor(stage.b[box]);
    wgmma_begin();
    #pragma unroll
    for (int k = 0; k < BK; k += 16)
        wgmma_turned<T>(sum, a + k * sizeof(T) / 16, b + k * sizeof(stage.b[0][0]) / 16, add || k > 0);
    wgmma_commit();
}

// Launch F::CONSUMERS + 32 threads, with room for the Barriers and the stages. With LOOP, a tile of C
// comes after them. Without, a block has no more use for its stages when it writes C.
template <class F>
__global__ void __launch_bounds__(F::CONSUMERS + 32, 1) __cluster_dims__(F::CLUSTER, 1, 1)
fitted_hgemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
             const __grid_constant__ CUtensorMap c, float4* parts, int m, int n, int k,
             int stages, int band, int b_is_streamed) {
    extern __shared__ Barriers memory[];
    auto& [full, empty, posted] = memory[0];
    auto ring = (Stage<typename F::T, F::BM, F::BN>*)&memory[1];
    auto trays = (Tray<F>*)&ring[F::LOOP ? stages : 0];

    unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    bool producer = warp == F::CONSUMER_WARPS;
    if (producer && elected()) tma_prefetch(b), tma_prefetch(a);
    if (threadIdx.x < stages) full[threadIdx.x].init(1), empty[threadIdx.x].init(F::CONSUMER_WARPS * F::TEAM);
    if (F::SPLIT > 1 && threadIdx.x == 32) posted.init(1);
    if (F::TEAM > 1) cluster_arrive_relaxed();
    FittedTiles<F> tiles{unsigned(m), unsigned(n), unsigned(band)};
    unsigned number = blockIdx.x / F::CLUSTER;
    auto [first, end] = my_steps<F>(k);
    Corner tile = tiles.moved_in(tiles.on_the_grid(number));
    auto take_another = [&] {
        if (!F::LOOP || (number += gridDim.x / F::CLUSTER) >= tiles.down * tiles.across) return false;
        tile = tiles.moved_in(tiles.on_the_grid(number));
        return true;
    };
    __syncthreads();
    if (F::TEAM > 1) cluster_wait();

    Turn turn;
    if (producer) {
        if (elected()) {
            do {
                for (unsigned step = first; step < end; ++step, turn.advance(stages)) {
                    empty[turn.stage].wait(turn.lap - 1);
                    fill_for_team<F>(ring[turn.stage], full[turn.stage], a, b, tile, m, step * BK,
                                     b_is_streamed ? EVICT_FIRST : EVICT_NORMAL);
                }
            } while (take_another());
            // The block may not leave before the team's last arrivals at its barriers have landed.
            if (F::TEAM > 1)
                for (int i = 0; i < stages; ++i, turn.advance(stages)) empty[turn.stage].wait(turn.lap - 1);
        }
        __syncwarp();
        if (F::SPLIT > 1) cluster_arrive_relaxed(), cluster_wait();
    } else {
        if (!F::SLICED && threadIdx.x == 0) tma_prefetch(c);
        float sum[F::BM / 2];
        do {
            unsigned before = 0;
            for (unsigned step = first; step < end; ++step, before = turn.stage, turn.advance(stages)) {
                full[turn.stage].wait(turn.lap);
                start_turned(sum, ring[turn.stage], warp / 4, step > first);
                wgmma_wait<F::LAG>(sum);
                if (step >= first + F::LAG) release_to_team<F>(empty[F::LAG ? before : turn.stage]);
            }
            if constexpr (F::LAG) wgmma_wait<0>(sum), release_to_team<F>(empty[before]);

            Corner mine{tile.row, tile.col + warp / 4 * 64};
            if constexpr (F::SLICED) {
                leave_part<F>(sum, parts, m);
            } else if constexpr (F::SPLIT > 1) {
                cluster_arrive_relaxed(), cluster_wait();  // every block has done with its stages
                add_in_cluster<F>(sum, *(Inbox<F>*)ring, posted, c, mine);
            } else {
                if (F::LOOP) tma_store_wait<0>(), sync_warpgroup();  // the last tile has left the tray
                else sync_among(F::CONSUMERS, 1);                    // every consumer has done with the stages
                send_whole<F>(sum, trays[warp / 4], c, mine);
            }
        } while (take_another());
    }
    tma_store_wait<0>();  // TMA has read the tray
}

// After a SLICED launch: add up the slices' parts, in order. Launch F::CONSUMERS threads, in a grid
// of that launch's x by F::STRIPS. There are at most MOST slices.
template <class F, int MOST>
__global__ void __launch_bounds__(F::CONSUMERS, 1) add_slices(
        const float4* __restrict__ parts, typename F::T* c, int m, int n, int slices, int band) {
    parts += (blockIdx.x * F::STRIPS + blockIdx.y) * F::CONSUMERS + threadIdx.x;
    float4 all[MOST], total = {};  // every load is under way before the first is needed
    #pragma unroll
    for (int i = 0; i < MOST; ++i) all[i] = i < slices ? parts[i * gridDim.x * F::STRIPS * F::CONSUMERS] : float4{};
    FittedTiles<F> tiles{unsigned(m), unsigned(n), unsigned(band)};
    Corner own = tiles.on_the_grid(blockIdx.x / F::CLUSTER), tile = tiles.moved_in(own);
    #pragma unroll
    for (int i = 0; i < MOST; ++i) total = total + all[i];

    unsigned lane = threadIdx.x % 32;
    float values[] = {total.x, total.y, total.z, total.w};
    #pragma unroll
    for (int i = 0; i < 4; ++i) {
        unsigned row = tile.row + 8 * blockIdx.y + lane % 4 * 2 + i % 2;
        unsigned col = tile.col + threadIdx.x / 32 * 16 + lane / 4 + i / 2 * 8;
        if (own.row <= row && row < m && own.col <= col && col < n) c[size_t(row) * n + col] = values[i];
    }
}
