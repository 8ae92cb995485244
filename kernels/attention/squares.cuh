// One warp's 16 x 16 matrices, straight from global memory: for lesson 9's first steps in CUDA.
#pragma once
#include "common/tensor_core.cuh"

// Where this lane's two neighbours lie in a quarter. The quarters go down, and then across.
__device__ __forceinline__ int pair_in(int quarter) {
    int row = quarter % 2 * 8 + threadIdx.x / 4, col = quarter / 2 * 8 + threadIdx.x % 4 * 2;
    return 16 * row + col;
}

__device__ __forceinline__ void load_a(uint32_t (&a)[4], const half* from) {
    for (int i = 0; i < 4; ++i) a[i] = *(const uint32_t*)&from[pair_in(i)];
}

// c += a @ bt.T, by one mma for each 8 columns of c.
__device__ __forceinline__ void multiply(float (&c)[2][4], const uint32_t (&a)[4], const half* bt) {
    uint32_t b[4];
    load_a(b, bt);
    for (int j = 0; j < 2; ++j) mma_16x8x16<half>(c[j], a, b[j], b[j + 2]);
}

__device__ __forceinline__ void load_c(float (&c)[2][4], const float* from) {
    for (int i = 0; i < 8; ++i) c[i / 4][i % 4] = from[pair_in(i / 2) + i % 2];
}

__device__ __forceinline__ void store_c(float* to, const float (&c)[2][4]) {
    for (int i = 0; i < 8; ++i) to[pair_in(i / 2) + i % 2] = c[i / 4][i % 4];
}
