// c = a @ b, for n x n matrices of floats.

__global__ void naive(float* c, const float* a, const float* b, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

__global__ void swapped(float* c, const float* a, const float* b, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
}

__global__ void tiled(float* c, const float* a, const float* b, int n) {
    __shared__ float as[32][32], bs[32][32];
    int tx = threadIdx.x, ty = threadIdx.y, col = blockIdx.x * 32 + tx, row = blockIdx.y * 32 + ty;
    float sum = 0;
    for (int k0 = 0; k0 < n; k0 += 32) {
        as[ty][tx] = a[row * n + k0 + tx];
        bs[ty][tx] = b[(k0 + ty) * n + col];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += as[ty][k] * bs[k][tx];
        __syncthreads();
    }
    c[row * n + col] = sum;
}

// Each of 256 threads keeps R x R sums.
template <int R>
__device__ void in_registers(float* c, const float* a, const float* b, int n) {
    constexpr int SIDE = 16 * R;
    __shared__ float as[SIDE][8], bs[8][SIDE];
    int t = threadIdx.x, row0 = blockIdx.y * SIDE, col0 = blockIdx.x * SIDE;
    int row = t / 16 * R, col = t % 16 * R;
    float sums[R][R] = {};
    for (int k0 = 0; k0 < n; k0 += 8) {
        for (int e = t; e < SIDE * 8; e += 256) {
            as[e / 8][e % 8] = a[(row0 + e / 8) * n + k0 + e % 8];
            bs[e / SIDE][e % SIDE] = b[(k0 + e / SIDE) * n + col0 + e % SIDE];
        }
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < R; i++)
                for (int j = 0; j < R; j++) sums[i][j] += as[row + i][k] * bs[k][col + j];
        __syncthreads();
    }
    for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) c[(row0 + row + i) * n + col0 + col + j] = sums[i][j];
}

__global__ void four_by_four(float* c, const float* a, const float* b, int n) {
    in_registers<4>(c, a, b, n);
}

__global__ void eight_by_eight(float* c, const float* a, const float* b, int n) {
    in_registers<8>(c, a, b, n);
}
