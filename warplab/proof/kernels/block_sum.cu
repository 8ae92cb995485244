// The sum of each run of 1,024 floats.
#include "warp_sum.cuh"

__global__ void interleaved(float* out, const float* x) {
    __shared__ float s[1024];
    int t = threadIdx.x;
    s[t] = x[blockIdx.x * 1024 + t];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        if (t % (2 * step) == 0) s[t] += s[t + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}

__global__ void packed(float* out, const float* x) {
    __shared__ float s[1024];
    int t = threadIdx.x;
    s[t] = x[blockIdx.x * 1024 + t];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int i = 2 * step * t;
        if (i < blockDim.x) s[i] += s[i + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}

__global__ void halving(float* out, const float* x) {
    __shared__ float s[1024];
    int t = threadIdx.x;
    float sum = 0;
    for (int k = t; k < 1024; k += blockDim.x) sum += x[blockIdx.x * 1024 + k];
    s[t] = sum;
    __syncthreads();
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        if (t < step) s[t] += s[t + step];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}

__global__ void shuffles(float* out, const float* x) {
    __shared__ float s[32];
    int t = threadIdx.x;
    float sum = warp_sum(x[blockIdx.x * 1024 + t]);
    if (t % 32 == 0) s[t / 32] = sum;
    __syncthreads();
    if (t >= 32) return;
    sum = warp_sum(s[t]);
    if (t == 0) out[blockIdx.x] = sum;
}
