// The sum of each column of an n x n matrix.

__global__ void rolled(float* out, const float* a, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
#pragma unroll 1
    for (int row = 0; row < n; row++) sum += a[row * n + col];
    out[col] = sum;
}

__global__ void unrolled(float* out, const float* a, int n) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
#pragma unroll 16
    for (int row = 0; row < n; row++) sum += a[row * n + col];
    out[col] = sum;
}

__global__ void shared_columns(float* out, const float* a, int n) {
    __shared__ float parts[32][32];
    int col = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
    for (int row = threadIdx.y; row < n; row += blockDim.y) sum += a[row * n + col];
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0) return;
    for (int k = 1; k < blockDim.y; k++) sum += parts[k][threadIdx.x];
    out[col] = sum;
}
