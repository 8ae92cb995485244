// Add the number of positive elements to *total.

__global__ void each_thread(int* total, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (x[i] > 0) atomicAdd(total, 1);
}

__global__ void as_float(int* total, const float* x, int n) {
    __shared__ float found;
    if (threadIdx.x == 0) found = 0;
    __syncthreads();
    if (x[blockIdx.x * blockDim.x + threadIdx.x] > 0) atomicAdd(&found, 1.0f);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, (int)found);
}

__global__ void each_block(int* total, const float* x, int n) {
    int found = __syncthreads_count(x[blockIdx.x * blockDim.x + threadIdx.x] > 0);
    if (threadIdx.x == 0) atomicAdd(total, found);
}

__global__ void grid_stride(int* total, const float* x, int n) {
    int found = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        found += x[i] > 0;
    atomicAdd(total, found);
}
