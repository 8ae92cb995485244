// Add each of n rows of 32 floats to the row of `out` that its index names.

__global__ void thread_per_row(float* out, const float* x, const int* index, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int c = 0; c < 32; c++) atomicAdd(&out[index[row] * 32 + c], x[row * 32 + c]);
}

__global__ void thread_per_float(float* out, const float* x, const int* index, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&out[index[i / 32] * 32 + i % 32], x[i]);
}

__global__ void four_in_a_row(float* out, const float* x, const int* index, int n) {
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int i = first; i < first + 4; i++) atomicAdd(&out[index[i / 32] * 32 + i % 32], x[i]);
}
