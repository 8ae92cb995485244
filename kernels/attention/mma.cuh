// Attention on mma.sync, for sm_75 and later. The scheme is FlashAttention-2's (Dao, 2023): a warp
// owns whole rows, so its scores never leave its registers.
#pragma once
#include "ablation/fragments.cuh"
#include "running.cuh"

// A block takes BM queries, WM to each warp, and walks along the keys in steps of BN.
template <class T_, int D_, int BM_, int BN_, int WM_, int STAGES_, int GROUP_, bool LAZY_, Layout LAYOUT>
struct Tiling {
    using T = T_;
    static constexpr int D = D_, BM = BM_, BN = BN_, WM = WM_, STAGES = STAGES_, GROUP = GROUP_;
    static constexpr bool LAZY = LAZY_;
    static constexpr int SLABS = WM / 16, THREADS = 32 * BM / WM;
    static constexpr bool HOLD_Q = WM * D <= 16 * 128;  // in registers, if 32 of them are enough
    static constexpr Copy COPY = __CUDA_ARCH__ >= 800 ? Copy::cp_async : Copy::st_shared;
    using Queries = SharedTile<T, BM, D, LAYOUT>;
    using Keys = SharedTile<T, BN, D, LAYOUT>;  // or values
    static_assert(STAGES == 1 || STAGES == 2);
};

// One warp's queries, and all that it knows of their results so far.
template <class P>
struct WarpRows {
    using T = typename P::T;
    typename P::Queries queries;
    int first_row;
    uint32_t q[P::D / 16][P::SLABS][4];
    float s[P::SLABS][P::BN / 8][4], out[P::SLABS][P::D / 8][4] = {};
    Running<P::D, P::LAZY> running[P::SLABS];

    __device__ void read_queries(int d) {
        #pragma unroll
        for (int i = 0; i < P::SLABS; ++i)
            read_square<Read::ldmatrix, true, false>(q[d][i], queries, 16 * i, 16 * d);
    }

    __device__ void score(typename P::Keys keys, int first_key, Mask mask) {
        for (auto& slab : s)
            for (auto& piece : slab) piece[0] = piece[1] = piece[2] = piece[3] = 0;
        #pragma unroll
        for (int d = 0; d < P::D / 16; ++d) {
            if (!P::HOLD_Q) read_queries(d);
            #pragma unroll
            for (int j = 0; j < P::BN / 16; ++j) {
                uint32_t b[4];
                read_square<Read::ldmatrix, false, false>(b, keys, 16 * j, 16 * d);
                #pragma unroll
                for (int i = 0; i < P::SLABS; ++i) {
                    mma_16x8x16<T>(s[i][2 * j], q[d][i], b[0], b[1]);
                    mma_16x8x16<T>(s[i][2 * j + 1], q[d][i], b[2], b[3]);
                }
            }
        }
        #pragma unroll
        for (int i = 0; i < P::SLABS; ++i) {
            mask.hide(s[i], first_row + 16 * i, first_key);
            running[i].follow(s[i]);
            running[i].rescale(out[i]);
        }
    }

    // The exponentials are here, past the barrier, so that the compiler can mix them with the mmas.
    __device__ void gather(typename P::Keys values) {
        uint32_t weights[P::SLABS][P::BN / 16][4];
        #pragma unroll
        for (int i = 0; i < P::SLABS; ++i) running[i].weigh(s[i]), to_fragments<T>(weights[i], s[i]);
        #pragma unroll
        for (int j = 0; j < P::BN / 16; ++j)
            #pragma unroll
            for (int d = 0; d < P::D / 16; ++d) {
                uint32_t b[4];
                read_square<Read::ldmatrix, true, true>(b, values, 16 * j, 16 * d);
                #pragma unroll
                for (int i = 0; i < P::SLABS; ++i) {
                    mma_16x8x16<T>(out[i][2 * d], weights[i][j], b[0], b[1]);
                    mma_16x8x16<T>(out[i][2 * d + 1], weights[i][j], b[2], b[3]);
                }
            }
    }

    __device__ void write(Matrix<T> o) {
        unsigned lane = threadIdx.x % 32;
        #pragma unroll
        for (int i = 0; i < P::SLABS; ++i) {
            running[i].finish(out[i]);
            #pragma unroll
            for (int j = 0; j < P::D / 4; ++j) {
                unsigned row = first_row + 16 * i + j % 2 * 8 + lane / 4, col = j / 2 * 8 + lane % 4 * 2;
                const float* pair = &out[i][j / 2][j % 2 * 2];
                if (row < o.rows) *(uint32_t*)o.at(row, col) = pack<T>(pair[0], pair[1]);
            }
        }
    }
};

// Launch a block for each BM queries of each head, with room for Q's tile and the stages.
template <class P, class T = typename P::T>
__global__ void __launch_bounds__(P::THREADS) mma_attention(
        T* o, const T* q, const T* k, const T* v, int heads, int length, bool causal) {
    extern __shared__ __align__(128) char shared[];
    // Under a causal mask the last queries have the most work, so they start first. GROUP heads
    // are in work at a time: few enough for their keys and values to stay in the L2 cache.
    unsigned tiles = (length - 1) / P::BM + 1, place = blockIdx.x % (P::GROUP * tiles);
    unsigned first_head = blockIdx.x / (P::GROUP * tiles) * P::GROUP;
    unsigned width = min(heads - first_head, unsigned(P::GROUP));
    unsigned top = (tiles - 1 - place / width) * P::BM;
    size_t head = size_t(first_head + place % width) * length * P::D;

    auto fetch = [&](typename P::Keys tile, const T* from, unsigned row) {
        copy_tile<P>(tile, Matrix<const T>{from + head, unsigned(length), P::D}, {row, 0}, 0, 1);
    };
    auto arrived = [] {  // all that was fetched is here, and all have finished with what came before
        if constexpr (P::COPY == Copy::cp_async) cp_async_commit(), cp_async_wait<0>();
        __syncthreads();
    };
    auto slot = [&](unsigned n) {
        return typename P::Keys{(T*)(shared + P::Queries::BYTES + n % (2 * P::STAGES) * P::Keys::BYTES)};
    };

    typename P::Queries queries{(T*)shared};
    unsigned above = __shfl_sync(~0u, threadIdx.x / 32, 0) * P::WM;
    WarpRows<P> rows{queries.below(above), int(top + above)};
    Mask mask{length, causal};
    unsigned steps = mask.last_key(top + P::BM - 1) / P::BN + 1;

    copy_tile<P>(queries, Matrix<const T>{q + head, unsigned(length), P::D}, {top, 0}, 0, 1);
    fetch(slot(0), k, 0);
    if (P::STAGES == 2) fetch(slot(1), v, 0);
    arrived();
    #pragma unroll
    for (int d = 0; d < P::D / 16; ++d)
        if (P::HOLD_Q) rows.read_queries(d);

    // With one stage, values arrive while keys are in use, and the next keys while values are.
    for (unsigned step = 0; step < steps; ++step) {
        unsigned key = step * P::BN;
        bool more = step + 1 < steps;
        if (P::STAGES == 1) fetch(slot(1), v, key);
        else if (more) fetch(slot(2 * step + 2), k, key + P::BN), fetch(slot(2 * step + 3), v, key + P::BN);
        rows.score(slot(2 * step), key, mask);
        if (P::STAGES == 1) {
            arrived();
            if (more) fetch(slot(0), k, key + P::BN);
        }
        rows.gather(slot(2 * step + 1));
        arrived();
    }
    rows.write({o + head, unsigned(length), P::D});
}
