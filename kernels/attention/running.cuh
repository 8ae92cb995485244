// Online softmax on 16 rows of scores, where mma and wgmma leave them: in the warp's registers.
// Of each 16 x 8 piece, lane l has row l / 4 in [0] and [1], and the row 8 below in [2] and [3].
#pragma once
#include <math.h>
#include "common/tensor_core.cuh"

__device__ __forceinline__ float quick_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Four neighbouring lanes, a quad, share each row.
__device__ __forceinline__ float quad_max(float x) {
    x = fmaxf(x, __shfl_xor_sync(~0u, x, 1));
    return fmaxf(x, __shfl_xor_sync(~0u, x, 2));
}

__device__ __forceinline__ float quad_sum(float x) {
    x += __shfl_xor_sync(~0u, x, 1);
    return x + __shfl_xor_sync(~0u, x, 2);
}

// Which keys a query sees. Every query sees key 0, so no row's maximum stays at -inf.
struct Mask {
    int length;
    bool causal;

    __device__ int last_key(int row) const { return causal ? min(row, length - 1) : length - 1; }

    // `row` and `key` are the corner of the scores. Most tiles have nothing to hide.
    template <int PIECES>
    __device__ void hide(float (&s)[PIECES][4], int row, int key) const {
        if (key + 8 * PIECES - 1 <= last_key(row)) return;
        int lane = threadIdx.x % 32;
        #pragma unroll
        for (int r = 0; r < 2; ++r) {
            int last = last_key(row + lane / 4 + 8 * r) - key - lane % 4 * 2;
            #pragma unroll
            for (int i = 0; i < 2 * PIECES; ++i)
                if (i / 2 * 8 + i % 2 > last) s[i / 2][2 * r + i % 2] = -INFINITY;
        }
    }
};

// A thread's two rows. For each tile of scores call follow, then weigh and rescale in either order.
// With LAZY, `peak` may lag behind the true maximum until a weight would pass 2^8, which spares
// nearly every rescaling. That idea is from FlashAttention-4 (Zadouri and others).
template <int D, bool LAZY>
struct Running {
    static_assert(D == 64 || D == 128);
    static constexpr float SCALE = D == 64 ? 0.18033688f : 0.12751743f;  // log2(e) / sqrt(D)
    static constexpr float SLACK = 8 / SCALE;
    // s * SCALE - peak * SCALE is one instruction, but a vast peak's product is rounded too coarsely.
    static constexpr float VAST = 65536;

    float peak[2] = {-INFINITY, -INFINITY};
    float sum[2] = {};  // of this lane's columns only, until the end
    float factor[2];
    bool moved;

    template <int PIECES>
    __device__ void follow(float (&s)[PIECES][4]) {
        float top[2];
        bool calm = true;
        #pragma unroll
        for (int r = 0; r < 2; ++r) {
            float even = s[0][2 * r], odd = s[0][2 * r + 1];
            #pragma unroll
            for (int j = 1; j < PIECES; ++j)
                even = fmaxf(even, s[j][2 * r]), odd = fmaxf(odd, s[j][2 * r + 1]);
            top[r] = fmaxf(even, odd);
            calm &= top[r] <= peak[r] + SLACK & fabsf(peak[r]) < VAST;
        }
        moved = !LAZY || !__all_sync(~0u, calm);
        if (!moved) return;
        #pragma unroll
        for (int r = 0; r < 2; ++r) {
            top[r] = fmaxf(peak[r], quad_max(top[r]));
            factor[r] = quick_exp2((peak[r] - top[r]) * SCALE);
            peak[r] = top[r], sum[r] *= factor[r];
        }
        if (fmaxf(fabsf(peak[0]), fabsf(peak[1])) < VAST) return;
        #pragma unroll
        for (int i = 0; i < 4 * PIECES; ++i) s[i / 4][i % 4] -= vast(i % 4 / 2) ? peak[i % 4 / 2] : 0;
    }

    __device__ bool vast(int r) const { return fabsf(peak[r]) >= VAST; }

    // Turn the scores into weights.
    template <int PIECES>
    __device__ void weigh(float (&s)[PIECES][4]) {
        float shift[2] = {vast(0) ? 0 : -peak[0] * SCALE, vast(1) ? 0 : -peak[1] * SCALE};
        #pragma unroll
        for (int i = 0; i < 4 * PIECES; ++i) {
            float& x = s[i / 4][i % 4];
            x = quick_exp2(fmaf(x, SCALE, shift[i % 4 / 2]));
            sum[i % 4 / 2] += x;
        }
    }

    __device__ void rescale(float (&out)[D / 8][4]) const {
        if (!moved) return;
        #pragma unroll
        for (int i = 0; i < D / 2; ++i) out[i / 4][i % 4] *= factor[i % 4 / 2];
    }

    __device__ void finish(float (&out)[D / 8][4]) const {
        float share[2] = {__fdividef(1, quad_sum(sum[0])), __fdividef(1, quad_sum(sum[1]))};
        #pragma unroll
        for (int i = 0; i < D / 2; ++i) out[i / 4][i % 4] *= share[i % 4 / 2];
    }
};

// Two 16 x 8 pieces of a result, rounded, are one 16 x 16 fragment of A. No value changes lanes.
template <class T, int PIECES>
__device__ void to_fragments(uint32_t (&a)[PIECES / 2][4], const float (&c)[PIECES][4]) {
    #pragma unroll
    for (int i = 0; i < 2 * PIECES; ++i)
        a[i / 4][i % 4] = pack<T>(c[i / 2][i % 2 * 2], c[i / 2][i % 2 * 2 + 1]);
}
