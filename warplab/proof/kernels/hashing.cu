// Rounds of h = (h ^ h >> 15) * 1664525 + round, in 32 bits. `divisor` is 2 to the 15th.

__global__ void plain(unsigned* out, const unsigned* x, int rounds, unsigned divisor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i];
    for (int r = 0; r < rounds; r++) h = (h ^ h >> 15) * 1664525u + r;
    out[i] = h;
}

__global__ void dividing(unsigned* out, const unsigned* x, int rounds, unsigned divisor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h = x[i];
    for (int r = 0; r < rounds; r++) h = (h ^ h / divisor) * 1664525u + r;
    out[i] = h;
}

__global__ void dividing_64(unsigned* out, const unsigned* x, int rounds, uint64_t divisor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint64_t h = x[i];
    for (int r = 0; r < rounds; r++) h = ((h ^ h / divisor) * 1664525 + r) % (divisor << 17);
    out[i] = h;
}

__global__ void four_each(uint4* out, const uint4* x, int rounds, unsigned divisor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned h[4] = {x[i].x, x[i].y, x[i].z, x[i].w};
    for (int r = 0; r < rounds; r++)
        for (int k = 0; k < 4; k++) h[k] = (h[k] ^ h[k] >> 15) * 1664525u + r;
    out[i] = make_uint4(h[0], h[1], h[2], h[3]);
}
