// The ways in which the fitted kernel's sums reach C.
// A sum is turned, and we cut it into strips of 8 rows. Of strip s a thread holds a quad,
// sum[4 * s + i]: row lane % 4 * 2 + i % 2, and column lane / 4 + i / 2 * 8 of its warp's 16.
#pragma once
#include "common/wgmma_turned.cuh"
#include "fitted_tiles.cuh"

// A barrier for some of a block's threads. __syncthreads() is number 0.
__device__ __forceinline__ void sync_among(unsigned threads, unsigned number) {
    asm volatile("bar.sync %0, %1;" :: "r"(number), "r"(threads) : "memory");
}

__device__ __forceinline__ void sync_warpgroup() { sync_among(128, 2 + threadIdx.x / 128); }

// Store into block `rank` of the cluster, and count the bytes off at its barrier.
__device__ __forceinline__ void post_to(unsigned rank, float4* place, float4 v, Barrier& arrived) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
                 :: "r"(address_in(rank, place)), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w),
                    "r"(address_in(rank, &arrived)) : "memory");
}

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

template <int REGS>
__device__ float4 quad_of(const float (&sum)[REGS], int strip) {
    return {sum[4 * strip], sum[4 * strip + 1], sum[4 * strip + 2], sum[4 * strip + 3]};
}

// Round a warpgroup's strip, and turn it back: 8 rows of 64 columns, swizzled for TMA.
template <class T>
__device__ void put_strip(T (&strip)[8][64], float4 quad) {
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
    SharedTile<T, 8, 64, Layout::swizzled> tray{strip[0]};
    stmatrix_turned(tray.at(lane % 8, 16 * warp + lane / 8 % 2 * 8), pack<T>(quad.x, quad.y), pack<T>(quad.z, quad.w));
}

// A warpgroup's 64 columns of a tile, on their way to C.
template <class F>
using Tray = typename F::T[F::STRIPS][8][64];

// A whole sum goes out through the tray, as one box. `to` is the warpgroup's corner.
template <class F>
__device__ void send_whole(const float (&sum)[F::BM / 2], Tray<F>& tray, const CUtensorMap& c, Corner to) {
    #pragma unroll
    for (int strip = 0; strip < F::STRIPS; ++strip) put_strip(tray[strip], quad_of(sum, strip));
    tma_fence();
    sync_warpgroup();
    if (threadIdx.x % 128 == 0) tma_store(c, to.row, to.col, tray);
}

// What the other blocks of a split tile send to this one.
template <class F>
struct Inbox {
    static constexpr int OWNED = (F::STRIPS - 1) / F::SPLIT + 1;
    typename F::T trays[F::BN / 64][OWNED][8][64];
    float4 quads[OWNED][F::SPLIT - 1][F::CONSUMERS];
};

// Each block of the cluster holds a part of the whole tile's sum. Strip s belongs to block s % SPLIT.
template <class F>
__device__ void add_in_cluster(const float (&sum)[F::BM / 2], Inbox<F>& inbox, Barrier& arrived,
                               const CUtensorMap& c, Corner to) {
    Seat<F> seat;
    unsigned me = seat.part, thread = threadIdx.x;
    #pragma unroll
    for (int strip = 0; strip < F::STRIPS; ++strip)
        if (unsigned owner = strip % F::SPLIT; owner != me)
            post_to(seat.twin(owner), &inbox.quads[strip / F::SPLIT][me - (me > owner)][thread], quad_of(sum, strip), arrived);
    unsigned mine = (F::STRIPS + F::SPLIT - 1 - me) / F::SPLIT;
    if (thread == 0) arrived.arrive_and_expect(mine * sizeof(inbox.quads[0]));
    arrived.wait(0);

    auto& tray = inbox.trays[thread / 128];
    #pragma unroll
    for (int strip = 0; strip < F::STRIPS; ++strip)
        if (strip % F::SPLIT == me) {
            // Always in the order of K, whichever part came first, and whoever the owner is: two
            // tiles that overlap must agree to the bit.
            float4 total = {};
            #pragma unroll
            for (int part = 0, owner = strip % F::SPLIT; part < F::SPLIT; ++part)
                total = total + (part == owner ? quad_of(sum, strip)
                                               : inbox.quads[strip / F::SPLIT][part - (part > owner)][thread]);
            put_strip(tray[strip / F::SPLIT], total);
        }
    tma_fence();
    sync_warpgroup();
    if (thread % 32 == 0)
        for (unsigned i = thread / 32 % 4; i < mine; i += 4)
            tma_store(c, to.row + 8 * (i * F::SPLIT + me), to.col, tray[i]);
}

// More parts than a cluster has blocks go to global memory, as they lie in the registers.
template <class F>
__device__ void leave_part(float (&sum)[F::BM / 2], float4* parts, int m) {
    if (m < F::BM)  // nothing was loaded into the stages' last rows
        #pragma unroll
        for (int i = 0; i < F::BM / 2; ++i)
            if (i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2 >= m) sum[i] = 0;
    parts += size_t(blockIdx.y * gridDim.x + blockIdx.x) * F::STRIPS * F::CONSUMERS + threadIdx.x;
    #pragma unroll
    for (int strip = 0; strip < F::STRIPS; ++strip) parts[strip * F::CONSUMERS] = quad_of(sum, strip);
}
