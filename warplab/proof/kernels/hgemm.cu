// c = a @ b, for n x n matrices of halves, with sums in float.
#include <cuda_fp16.h>
#include <mma.h>
#include "mma.cuh"
using namespace nvcuda::wmma;

using Sums = fragment<accumulator, 16, 16, 16, float>;

// One step of 16 along k, for a warp's R x C fragments.
template <int R, int C>
__device__ void step(Sums (&sums)[R][C], const half* a, int a_pitch, const half* b, int b_pitch) {
    fragment<matrix_a, 16, 16, 16, half, row_major> fa;
    fragment<matrix_b, 16, 16, 16, half, row_major> fb[C];
    for (int j = 0; j < C; j++) load_matrix_sync(fb[j], b + 16 * j, b_pitch);
    for (int i = 0; i < R; i++) {
        load_matrix_sync(fa, a + 16 * i * a_pitch, a_pitch);
        for (int j = 0; j < C; j++) mma_sync(sums[i][j], fa, fb[j], sums[i][j]);
    }
}

template <int R, int C>
__device__ void clear(Sums (&sums)[R][C]) {
    for (int i = 0; i < R; i++)
        for (int j = 0; j < C; j++) fill_fragment(sums[i][j], 0.0f);
}

template <int R, int C>
__device__ void store(float* c, Sums (&sums)[R][C], int n) {
    for (int i = 0; i < R; i++)
        for (int j = 0; j < C; j++)
            store_matrix_sync(c + 16 * (i * n + j), sums[i][j], n, mem_row_major);
}

template <int R>
__device__ void from_global(float* c, const half* a, const half* b, int n) {
    int warp = threadIdx.x / 32;
    int row = (blockIdx.y * 2 + warp / 2) * 16 * R, col = (blockIdx.x * 2 + warp % 2) * 16 * R;
    Sums sums[R][R];
    clear(sums);
    for (int k = 0; k < n; k += 16) step(sums, a + row * n + k, n, b + k * n + col, n);
    store(c + row * n + col, sums, n);
}

// 256 threads copy 128 x 32 of a and 32 x 128 of b, 16 bytes at a time.
template <int PAD>
__device__ void stage(half (*as)[32 + PAD], half (*bs)[128 + PAD], const half* a, const half* b,
                      int k0, int n) {
    for (int e = threadIdx.x * 8; e < 4096; e += 2048) {
        *(int4*)&as[e / 32][e % 32] = *(int4*)&a[(blockIdx.y * 128 + e / 32) * n + k0 + e % 32];
        *(int4*)&bs[e / 128][e % 128] = *(int4*)&b[(k0 + e / 128) * n + blockIdx.x * 128 + e % 128];
    }
}

template <int PAD>
__device__ void from_shared(float* c, const half* a, const half* b, int n) {
    __shared__ __align__(32) half as[128][32 + PAD], bs[32][128 + PAD];
    int warp = threadIdx.x / 32, row = warp / 4 * 64, col = warp % 4 * 32;
    Sums sums[4][2];
    clear(sums);
    for (int k0 = 0; k0 < n; k0 += 32) {
        stage<PAD>(as, bs, a, b, k0, n);
        __syncthreads();
        for (int k = 0; k < 32; k += 16) step(sums, &as[row][k], 32 + PAD, &bs[k][col], 128 + PAD);
        __syncthreads();
    }
    store(c + (blockIdx.y * 128 + row) * n + blockIdx.x * 128 + col, sums, n);
}

__global__ void wmma_16(float* c, const half* a, const half* b, int n) {
    from_global<1>(c, a, b, n);
}

__global__ void wmma_64(float* c, const half* a, const half* b, int n) {
    from_global<4>(c, a, b, n);
}

__global__ void wmma_shared(float* c, const half* a, const half* b, int n) {
    from_shared<0>(c, a, b, n);
}

__global__ void wmma_padded(float* c, const half* a, const half* b, int n) {
    from_shared<8>(c, a, b, n);
}

__global__ void mma_ldmatrix(float* c, const half* a, const half* b, int n) {
    __shared__ __align__(16) half as[128][40], bs[32][136];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, row = warp / 4 * 64, col = warp % 4 * 32;
    float sums[4][4][4] = {};
    for (int k0 = 0; k0 < n; k0 += 32) {
        stage<8>(as, bs, a, b, k0, n);
        __syncthreads();
        for (int k = 0; k < 32; k += 16) {
            uint32_t fa[4], fb[4][2];
            for (int j = 0; j < 4; j++) {
                uint32_t at = __cvta_generic_to_shared(&bs[k + lane % 16][col + 8 * j]);
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                             : "=r"(fb[j][0]), "=r"(fb[j][1]) : "r"(at));
            }
            for (int i = 0; i < 4; i++) {
                half* start = &as[row + 16 * i + lane % 16][k + lane / 16 * 8];
                uint32_t at = __cvta_generic_to_shared(start);
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                             : "=r"(fa[0]), "=r"(fa[1]), "=r"(fa[2]), "=r"(fa[3]) : "r"(at));
                for (int j = 0; j < 4; j++) mma(sums[i][j], fa, fb[j][0], fb[j][1]);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * 128 + row) * n + blockIdx.x * 128 + col;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) store_sums(c + 16 * i * n + 8 * j, sums[i][j], n);
}
