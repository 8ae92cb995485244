// y = x @ w.T, for n x n matrices of halves, with sums in float. A block is 2 x 2 warps.
#include <cuda_fp16.h>
#include <mma.h>
#include "mma.cuh"
using namespace nvcuda;

__global__ void wmma_direct(float* y, const half* x, const half* w, int n) {
    int warp = threadIdx.x / 32;
    int row = blockIdx.y * 32 + warp / 2 * 16, col = blockIdx.x * 32 + warp % 2 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> fx;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> fw;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    for (int k = 0; k < n; k += 16) {
        wmma::load_matrix_sync(fx, x + row * n + k, n);
        wmma::load_matrix_sync(fw, w + col * n + k, n);
        wmma::mma_sync(sums, fx, fw, sums);
    }
    wmma::store_matrix_sync(y + row * n + col, sums, n, wmma::mem_row_major);
}

__device__ uint32_t pair_at(const half* p) { return *(const uint32_t*)p; }

// One step of 16 along k, for a warp's square of 16 R.
template <int R>
__device__ void step(float (&sums)[R][2 * R][4], const half* x, const half* w, int pitch) {
    int lane = threadIdx.x % 32, mine = lane / 4 * pitch + lane % 4 * 2;
    uint32_t fw[2 * R][2];
    for (int j = 0; j < 2 * R; j++)
        for (int h = 0; h < 2; h++) fw[j][h] = pair_at(w + 8 * j * pitch + mine + 8 * h);
    for (int i = 0; i < R; i++) {
        const half *top = x + 16 * i * pitch + mine, *bottom = top + 8 * pitch;
        uint32_t fx[4] = {pair_at(top), pair_at(bottom), pair_at(top + 8), pair_at(bottom + 8)};
        for (int j = 0; j < 2 * R; j++) mma(sums[i][j], fx, fw[j][0], fw[j][1]);
    }
}

// A PITCH of 0 reads global memory directly.
template <int R, int PITCH>
__device__ void by_mma(float* y, const half* x, const half* w, int n) {
    int warp = threadIdx.x / 32, row = warp / 2 * 16 * R, col = warp % 2 * 16 * R;
    x += blockIdx.y * 32 * R * n;
    w += blockIdx.x * 32 * R * n;
    float sums[R][2 * R][4] = {};
    if constexpr (PITCH == 0) {
        for (int k = 0; k < n; k += 16) step<R>(sums, x + row * n + k, w + col * n + k, n);
    } else {
        __shared__ __align__(16) half xs[32 * R][PITCH], ws[32 * R][PITCH];
        for (int k0 = 0; k0 < n; k0 += 64) {
            for (int r = threadIdx.x / 8, k = threadIdx.x % 8 * 8; r < 32 * R; r += 16) {
                *(int4*)&xs[r][k] = *(int4*)&x[r * n + k0 + k];
                *(int4*)&ws[r][k] = *(int4*)&w[r * n + k0 + k];
            }
            __syncthreads();
            for (int k = 0; k < 64; k += 16) step<R>(sums, &xs[row][k], &ws[col][k], PITCH);
            __syncthreads();
        }
    }
    y += (blockIdx.y * 32 * R + row) * n + blockIdx.x * 32 * R + col;
    for (int i = 0; i < R; i++)
        for (int j = 0; j < 2 * R; j++) store_sums(y + 16 * i * n + 8 * j, sums[i][j], n);
}

__global__ void mma_direct(float* y, const half* x, const half* w, int n) {
    by_mma<2, 0>(y, x, w, n);
}

__global__ void mma_shared(float* y, const half* x, const half* w, int n) {
    by_mma<2, 64>(y, x, w, n);
}

__global__ void mma_padded(float* y, const half* x, const half* w, int n) {
    by_mma<2, 72>(y, x, w, n);
}

__global__ void mma_large(float* y, const half* x, const half* w, int n) {
    by_mma<4, 72>(y, x, w, n);
}
