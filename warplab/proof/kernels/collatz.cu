// How many steps of "halve if even, else triple and add one" take each number to 1.

__global__ void plain(int* out, const unsigned* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
    for (unsigned v = x[i]; v != 1; steps++) v = v % 2 ? 3 * v + 1 : v / 2;
    out[i] = steps;
}

__global__ void nested(int* out, const unsigned* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
    unsigned v = x[i];
    while (true) {
        for (; v % 2 == 0; steps++) v /= 2;
        if (v == 1) break;
        v = 3 * v + 1;
        steps++;
    }
    out[i] = steps;
}

__global__ void skip_zeros(int* out, const unsigned* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
    for (unsigned v = x[i];; v = 3 * v + 1, steps++) {
        int zeros = __ffs(v) - 1;
        v >>= zeros;
        steps += zeros;
        if (v == 1) break;
    }
    out[i] = steps;
}
