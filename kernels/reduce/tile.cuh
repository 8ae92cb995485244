// A block's stretch of an array, in groups of four floats. reduce.py defines THREADS and VECTORS.
#pragma once

constexpr int TILE = THREADS * VECTORS * 4;

// How many elements tile number `tile` has: TILE, but for the last.
__device__ inline int length_of(int tile, long long n) {
    return min(n - (long long)tile * TILE, (long long)TILE);
}

// Groups first, first + step, ... of a tile, with zeros past its end. It may start at any float.
__device__ __forceinline__ void load_groups(
    float4 (&mine)[VECTORS], const float* tile, int length, int first, int step
) {
    if (length == TILE && (size_t)tile % 16 == 0) {
#pragma unroll
        for (int k = 0; k < VECTORS; ++k) mine[k] = ((const float4*)tile)[first + k * step];
        return;
    }
    auto at = [&](int i) { return i < length ? tile[i] : 0.0f; };
#pragma unroll
    for (int k = 0; k < VECTORS; ++k) {
        int i = 4 * (first + k * step);
        mine[k] = {at(i), at(i + 1), at(i + 2), at(i + 3)};
    }
}

// The reverse, to a tile that starts at a multiple of 16 bytes.
__device__ __forceinline__ void store_groups(
    const float4 (&mine)[VECTORS], float* tile, int length, int first, int step
) {
    if (length == TILE) {
#pragma unroll
        for (int k = 0; k < VECTORS; ++k) ((float4*)tile)[first + k * step] = mine[k];
        return;
    }
    auto put = [&](int i, float value) { if (i < length) tile[i] = value; };
#pragma unroll
    for (int k = 0; k < VECTORS; ++k) {
        int i = 4 * (first + k * step);
        put(i, mine[k].x), put(i + 1, mine[k].y), put(i + 2, mine[k].z), put(i + 3, mine[k].w);
    }
}
