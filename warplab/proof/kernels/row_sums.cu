// The sum of each row of an n x n matrix.
#include "warp_sum.cuh"

__global__ void thread_per_row(float* out, const float* a, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int col = 0; col < n; col++) sum += a[row * n + col];
    out[row] = sum;
}

__global__ void thread_per_row_float4(float* out, const float4* a, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int col = 0; col < n / 4; col++) {
        float4 v = a[row * (n / 4) + col];
        sum += v.x + v.y + v.z + v.w;
    }
    out[row] = sum;
}

__global__ void warp_per_row(float* out, const float* a, int n) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (int col = lane; col < n; col += 32) sum += a[row * n + col];
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}

__global__ void lane_per_piece(float* out, const float* a, int n) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    int piece = n / 32;
    float sum = 0;
    for (int k = 0; k < piece; k++) sum += a[row * n + lane * piece + k];
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}
