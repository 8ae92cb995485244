// The transpose of an n x n matrix.

__global__ void strided_writes(float* out, const float* in, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) out[x * n + y] = in[y * n + x];
}

__global__ void strided_reads(float* out, const float* in, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) out[y * n + x] = in[x * n + y];
}

template <int PAD>
__device__ void through_tile(float* out, const float* in, int n) {
    __shared__ float tile[32][32 + PAD];
    int x0 = blockIdx.x * 32, y0 = blockIdx.y * 32, t = threadIdx.x;
    for (int r = threadIdx.y; r < 32; r += blockDim.y) tile[r][t] = in[(y0 + r) * n + x0 + t];
    __syncthreads();
    for (int r = threadIdx.y; r < 32; r += blockDim.y) out[(x0 + r) * n + y0 + t] = tile[t][r];
}

__global__ void tiled(float* out, const float* in, int n) { through_tile<0>(out, in, n); }
__global__ void padded(float* out, const float* in, int n) { through_tile<1>(out, in, n); }
