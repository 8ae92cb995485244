// Scale each row of 32 floats to length 1.
#include "warp_sum.cuh"

__global__ void warp_per_row(float* out, const float* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i];
    out[i] = v * rsqrtf(warp_sum(v * v));
}

__global__ void lone_thread(float* out, const float* x) {
    int first = blockIdx.x * 32;
    float sum = 0;
    for (int k = 0; k < 32; k++) sum += x[first + k] * x[first + k];
    for (int k = 0; k < 32; k++) out[first + k] = x[first + k] * rsqrtf(sum);
}
