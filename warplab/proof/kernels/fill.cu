// out[i] = i, by blocks of different sizes.

__global__ void one_each(int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;
}

__global__ void four_each(int4* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (4 * i < n) out[i] = make_int4(4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3);
}
