// c = a @ b.T, for n x n matrices, through square tiles.

template <int T, int PAD, bool TURN>
__device__ void by_tiles(float* c, const float* a, const float* b, int n) {
    __shared__ float as[T][T], bs[T][T + PAD];
    int tx = threadIdx.x, ty = threadIdx.y, row0 = blockIdx.y * T, col0 = blockIdx.x * T;
    float sum = 0;
    for (int k0 = 0; k0 < n; k0 += T) {
        as[ty][tx] = a[(row0 + ty) * n + k0 + tx];
        (TURN ? bs[tx][ty] : bs[ty][tx]) = b[(col0 + ty) * n + k0 + tx];
        __syncthreads();
        for (int k = 0; k < T; k++) sum += as[ty][k] * (TURN ? bs[k][tx] : bs[tx][k]);
        __syncthreads();
    }
    c[(row0 + ty) * n + col0 + tx] = sum;
}

__global__ void plain(float* c, const float* a, const float* b, int n) {
    by_tiles<32, 0, false>(c, a, b, n);
}

__global__ void small_tile(float* c, const float* a, const float* b, int n) {
    by_tiles<16, 0, false>(c, a, b, n);
}

__global__ void turned(float* c, const float* a, const float* b, int n) {
    by_tiles<32, 0, true>(c, a, b, n);
}

__global__ void padded(float* c, const float* a, const float* b, int n) {
    by_tiles<32, 1, false>(c, a, b, n);
}
