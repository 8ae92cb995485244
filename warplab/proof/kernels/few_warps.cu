// out = 2 * x, with few warps on an SM: from a small grid, or from a large request for
// shared memory.

__global__ void one_each(float* out, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}

__global__ void grid_stride(float* out, const float* x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = 2 * x[i];
}

__global__ void eight_in_flight(float* out, const float* x, int n) {
    int first = blockIdx.x * blockDim.x * 8 + threadIdx.x;
    float v[8];
    for (int k = 0; k < 8; k++) v[k] = x[first + k * blockDim.x];
    for (int k = 0; k < 8; k++) out[first + k * blockDim.x] = 2 * v[k];
}
