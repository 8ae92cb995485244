// For each of n columns, the sums of the first 64 powers of its samples.

template <int UNROLL>
__device__ void add_powers(float* out, const float* x, int samples, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sums[64] = {};
    for (int s = 0; s < samples; s++) {
        float v = x[s * n + i], power = 1;
#pragma unroll UNROLL
        for (int k = 0; k < 64; k++) {
            power *= v;
            sums[k] += power;
        }
    }
#pragma unroll
    for (int k = 0; k < 64; k++) out[k * n + i] = sums[k];
}

__global__ void in_registers(float* out, const float* x, int samples, int n) {
    add_powers<64>(out, x, samples, n);
}

__global__ void __launch_bounds__(256, 4) cap_64(float* out, const float* x, int samples, int n) {
    add_powers<64>(out, x, samples, n);
}

__global__ void __launch_bounds__(256, 8) cap_32(float* out, const float* x, int samples, int n) {
    add_powers<64>(out, x, samples, n);
}

__global__ void local_array(float* out, const float* x, int samples, int n) {
    add_powers<1>(out, x, samples, n);
}
