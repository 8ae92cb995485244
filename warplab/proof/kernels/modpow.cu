// x to the power e, modulo m = 40009, by repeated squaring.

template <class T>
__device__ T power(T base, unsigned e, T m) {
    T result = 1;
    for (; e > 0; e /= 2) {
        if (e % 2) result = result * base % m;
        base = base * base % m;
    }
    return result;
}

__global__ void in_64_bits(unsigned* out, const unsigned* x, unsigned e, unsigned m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = power<uint64_t>(x[i], e, m);
}

__global__ void in_32_bits(unsigned* out, const unsigned* x, unsigned e, unsigned m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = power<unsigned>(x[i], e, m);
}

__global__ void constant_64(unsigned* out, const unsigned* x, unsigned e, unsigned m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = power<uint64_t>(x[i], e, 40009);
}

__global__ void constant_32(unsigned* out, const unsigned* x, unsigned e, unsigned m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = power<unsigned>(x[i], e, 40009);
}
