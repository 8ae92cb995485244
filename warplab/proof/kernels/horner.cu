// A polynomial of 256 coefficients, the highest first, at each x.

__global__ void rolled(float* out, const float* x, const float* c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i], sum = 0;
#pragma unroll 1
    for (int k = 0; k < 256; k++) sum = sum * v + c[k];
    out[i] = sum;
}

__global__ void plain(float* out, const float* x, const float* c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i], sum = 0;
    for (int k = 0; k < 256; k++) sum = sum * v + c[k];
    out[i] = sum;
}

template <int EACH>
__device__ void from_shared(float* out, const float* x, const float* c) {
    __shared__ float cs[256];
    cs[threadIdx.x] = c[threadIdx.x];
    __syncthreads();
    int first = blockIdx.x * 256 * EACH + threadIdx.x;
    float v[EACH], sum[EACH] = {};
    for (int e = 0; e < EACH; e++) v[e] = x[first + 256 * e];
    for (int k = 0; k < 256; k++)
        for (int e = 0; e < EACH; e++) sum[e] = sum[e] * v[e] + cs[k];
    for (int e = 0; e < EACH; e++) out[first + 256 * e] = sum[e];
}

__global__ void staged(float* out, const float* x, const float* c) { from_shared<1>(out, x, c); }

__global__ void eight_each(float* out, const float* x, const float* c) {
    from_shared<8>(out, x, c);
}
