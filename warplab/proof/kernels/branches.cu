// Element i goes through one of four iterations, chosen by i % 4.

__device__ float iterate(float v, int kind, int steps) {
    if (kind == 0) for (int s = 0; s < steps; s++) v = 0.99f * v + 0.01f;
    else if (kind == 1) for (int s = 0; s < steps; s++) v = v - 0.01f * v * v;
    else if (kind == 2) for (int s = 0; s < steps; s++) v = v * (1.01f - 0.01f * v);
    else for (int s = 0; s < steps; s++) v = 0.1f - 0.99f * v;
    return v;
}

__global__ void in_order(float* out, const float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = iterate(x[i], i % 4, steps);
}

__global__ void two_kinds_a_warp(float* out, const float* x, int steps) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    int i = t / 64 * 64 + t % 16 * 4 + t / 16 % 4;
    out[i] = iterate(x[i], i % 4, steps);
}

__global__ void one_kind_a_warp(float* out, const float* x, int steps) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    int i = t / 128 * 128 + t % 32 * 4 + t / 32 % 4;
    out[i] = iterate(x[i], i % 4, steps);
}

__global__ void all_four(float4* out, const float4* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 v = x[i];
    out[i] = make_float4(iterate(v.x, 0, steps), iterate(v.y, 1, steps), iterate(v.z, 2, steps),
                         iterate(v.w, 3, steps));
}
