// Each output row is the sum of 8 rows of a table, picked by index. A row is 16 floats.

__global__ void thread_per_row(float* out, const float* table, const int* picks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int c = 0; c < 16; c++) {
        float sum = 0;
        for (int k = 0; k < 8; k++) sum += table[picks[i * 8 + k] * 16 + c];
        out[i * 16 + c] = sum;
    }
}

__global__ void thread_per_float(float* out, const float* table, const int* picks) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 8; k++) sum += table[picks[t / 16 * 8 + k] * 16 + t % 16];
    out[t] = sum;
}

__global__ void thread_per_float4(float4* out, const float4* table, const int* picks) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    float4 sum = make_float4(0, 0, 0, 0);
    for (int k = 0; k < 8; k++) {
        float4 v = table[picks[t / 4 * 8 + k] * 4 + t % 4];
        sum = make_float4(sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w);
    }
    out[t] = sum;
}
