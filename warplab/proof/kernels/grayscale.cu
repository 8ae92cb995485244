// Pixels of three bytes to pixels of one.

__device__ unsigned gray(unsigned r, unsigned g, unsigned b) {
    return (77 * r + 150 * g + 29 * b) >> 8;
}

__global__ void one_each(uint8_t* out, const uint8_t* rgb, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = gray(rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]);
}

__global__ void grid_stride(uint8_t* out, const uint8_t* rgb, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = gray(rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]);
}

__global__ void four_each(uchar4* out, const uchar4* rgb, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n / 4) return;
    uchar4 a = rgb[3 * i], b = rgb[3 * i + 1], c = rgb[3 * i + 2];
    out[i] = make_uchar4(gray(a.x, a.y, a.z), gray(a.w, b.x, b.y), gray(b.z, b.w, c.x),
                         gray(c.y, c.z, c.w));
}

__global__ void staged(uint8_t* out, const uint8_t* rgb, int n) {
    __shared__ uint8_t bytes[768];
    int t = threadIdx.x;
    for (int k = t; k < 768; k += 256) bytes[k] = rgb[blockIdx.x * 768 + k];
    __syncthreads();
    out[blockIdx.x * 256 + t] = gray(bytes[3 * t], bytes[3 * t + 1], bytes[3 * t + 2]);
}
