// At each x, the sum of sin(k x) / k for k from 1 to `count`.

template <class Term>
__device__ void add_terms(float* out, const float* x, int count, Term term) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i], sum = 0;
    for (int k = 1; k <= count; k++) sum += term(v, k);
    out[i] = sum;
}

__global__ void with_sinf(float* out, const float* x, int count) {
    add_terms(out, x, count, [](float v, int k) { return sinf(k * v) / k; });
}

__global__ void with_sinpif(float* out, const float* x, int count) {
    add_terms(out, x, count, [](float v, int k) { return sinpif(k * v * 0.31830989f) / k; });
}

__global__ void fast_sine(float* out, const float* x, int count) {
    add_terms(out, x, count, [](float v, int k) { return __sinf(k * v) / k; });
}

__global__ void fast_both(float* out, const float* x, int count) {
    add_terms(out, x, count, [](float v, int k) { return __fdividef(__sinf(k * v), k); });
}
