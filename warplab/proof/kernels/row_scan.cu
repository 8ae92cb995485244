// Running sums along rows of 32. A block stages 128 rows, and each thread walks one of them.

template <int PITCH, bool SWIZZLE>
__device__ int place(int row, int col) {
    return row * PITCH + (SWIZZLE ? col ^ (row % 32) : col);
}

template <int PITCH, bool SWIZZLE>
__device__ void scan_rows(float* out, const float* in) {
    __shared__ float tile[128 * PITCH];
    int t = threadIdx.x, first = blockIdx.x * 4096;
    for (int e = t; e < 4096; e += 128) tile[place<PITCH, SWIZZLE>(e / 32, e % 32)] = in[first + e];
    __syncthreads();
    float sum = 0;
    for (int col = 0; col < 32; col++) {
        sum += tile[place<PITCH, SWIZZLE>(t, col)];
        tile[place<PITCH, SWIZZLE>(t, col)] = sum;
    }
    __syncthreads();
    for (int e = t; e < 4096; e += 128)
        out[first + e] = tile[place<PITCH, SWIZZLE>(e / 32, e % 32)];
}

__global__ void plain(float* out, const float* in) { scan_rows<32, false>(out, in); }
__global__ void pad_16(float* out, const float* in) { scan_rows<48, false>(out, in); }
__global__ void pad_1(float* out, const float* in) { scan_rows<33, false>(out, in); }
__global__ void swizzled(float* out, const float* in) { scan_rows<32, true>(out, in); }
