// For each of n columns, its 40 largest samples, the largest first. No sample is negative.

__global__ void insertion(float* out, const float* x, int samples, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float best[40] = {};
    for (int s = 0; s < samples; s++) {
        float v = x[s * n + i];
        if (v <= best[39]) continue;
        int k = 39;
        for (; k > 0 && best[k - 1] < v; k--) best[k] = best[k - 1];
        best[k] = v;
    }
    for (int k = 0; k < 40; k++) out[k * n + i] = best[k];
}

__device__ void sift(float* out, const float* x, int samples, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float best[40] = {};
    for (int s = 0; s < samples; s++) {
        float v = x[s * n + i];
#pragma unroll
        for (int k = 0; k < 40; k++) {
            float larger = fmaxf(best[k], v);
            v = fminf(best[k], v);
            best[k] = larger;
        }
    }
#pragma unroll
    for (int k = 0; k < 40; k++) out[k * n + i] = best[k];
}

__global__ void in_registers(float* out, const float* x, int samples, int n) {
    sift(out, x, samples, n);
}

__global__ void __launch_bounds__(256, 8) cap_32(float* out, const float* x, int samples, int n) {
    sift(out, x, samples, n);
}
