// At each x, the sum of exp(-(x - k / 16)^2) for k below `count`.

template <class Bump>
__device__ void add_bumps(float* out, const float* x, int count, Bump bump) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i], sum = 0;
    for (int k = 0; k < count; k++) sum += bump(v - k * 0.0625f);
    out[i] = sum;
}

__global__ void with_powf(float* out, const float* x, int count) {
    add_bumps(out, x, count, [](float d) { return powf(2.7182818f, -d * d); });
}

__global__ void with_exp(float* out, const float* x, int count) {
    add_bumps(out, x, count, [](float d) { return exp(-1.0 * d * d); });
}

__global__ void with_expf(float* out, const float* x, int count) {
    add_bumps(out, x, count, [](float d) { return expf(-d * d); });
}

__global__ void intrinsic(float* out, const float* x, int count) {
    add_bumps(out, x, count, [](float d) { return __expf(-d * d); });
}
