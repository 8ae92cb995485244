// A 5 x 5 filter. The output is n x n, and the image has a border of 2 all round.

__device__ float filter_at(const float* corner, int pitch, const float* w) {
    float sum = 0;
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++) sum += w[i * 5 + j] * corner[i * pitch + j];
    return sum;
}

__global__ void direct(float* out, const float* image, const float* w, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * n + x] = filter_at(image + y * (n + 4) + x, n + 4, w);
}

__global__ void tiled(float* out, const float* image, const float* w, int n) {
    __shared__ float tile[20 * 20], weights[25];
    int x0 = blockIdx.x * 16, y0 = blockIdx.y * 16, t = threadIdx.y * 16 + threadIdx.x;
    for (int k = t; k < 400; k += 256) tile[k] = image[(y0 + k / 20) * (n + 4) + x0 + k % 20];
    if (t < 25) weights[t] = w[t];
    __syncthreads();
    float sum = filter_at(tile + threadIdx.y * 20 + threadIdx.x, 20, weights);
    out[(y0 + threadIdx.y) * n + x0 + threadIdx.x] = sum;
}

__global__ void four_rows(float* __restrict__ out, const float* __restrict__ image,
                          const float* __restrict__ w, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = 4 * (blockIdx.y * blockDim.y + threadIdx.y);
    float sums[4];
#pragma unroll
    for (int r = 0; r < 4; r++) sums[r] = filter_at(image + (y + r) * (n + 4) + x, n + 4, w);
    for (int r = 0; r < 4; r++) out[(y + r) * n + x] = sums[r];
}
