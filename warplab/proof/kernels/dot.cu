// Add the dot product of x and y to *total.
#include "warp_sum.cuh"

__global__ void each_thread(float* total, const float* x, const float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(total, x[i] * y[i]);
}

__global__ void each_warp(float* total, const float* x, const float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = warp_sum(x[i] * y[i]);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void each_block(float* total, const float* x, const float* y, int n) {
    __shared__ float block_total;
    if (threadIdx.x == 0) block_total = 0;
    __syncthreads();
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        sum += x[i] * y[i];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) atomicAdd(&block_total, sum);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, block_total);
}
