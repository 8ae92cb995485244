// For each query, how many of n sorted keys are smaller. n is a power of two.

__device__ int bisect(const int* keys, int query, int low, int high) {
    while (low < high) {
        int middle = (low + high) / 2;
        if (keys[middle] < query) low = middle + 1;
        else high = middle;
    }
    return low;
}

__global__ void one_each(int* out, const int* keys, const int* queries, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = bisect(keys, queries[i], 0, n);
}

__global__ void eight_in_turn(int* out, const int* keys, const int* queries, int n) {
    int first = blockIdx.x * blockDim.x * 8 + threadIdx.x;
    for (int k = 0; k < 8; k++) {
        int i = first + k * blockDim.x;
        out[i] = bisect(keys, queries[i], 0, n);
    }
}

__global__ void top_in_shared(int* out, const int* keys, const int* queries, int n) {
    __shared__ int lasts[256];
    int i = blockIdx.x * 256 + threadIdx.x, piece = n / 256;
    lasts[threadIdx.x] = keys[(threadIdx.x + 1) * piece - 1];
    __syncthreads();
    int low = bisect(lasts, queries[i], 0, 256) * piece;
    out[i] = bisect(keys, queries[i], low, min(low + piece, n));
}
