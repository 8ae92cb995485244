// For sides of any length. A row of `out` may then start anywhere in a sector, and a tile's edge would
// leave sectors half written, which costs far more than half reading them. So each row of `out` takes
// its 64 floats from a multiple of 64 bytes on, and the tile has 16 more rows for them to slide in.
constexpr int SIDE = 64, SLACK = 16;

// A block has 32 x 8 threads. The grid covers rows + SLACK - 1 rows.
__global__ void __launch_bounds__(256) skewed(
        float* __restrict__ out, const float* __restrict__ in, int rows, int cols) {
    __shared__ float tile[SLACK + SIDE][SIDE + 1];
    // Tiles are numbered downwards, so that the rows that two of them read are still in the L2 cache.
    unsigned down = (rows + SLACK - 2) / SIDE + 1;
    int top = blockIdx.x % down * SIDE - SLACK, left = blockIdx.x / down * SIDE;

    float held[(SLACK + SIDE) / 4];  // every load is under way before the first store waits for one
    #pragma unroll
    for (int i = 0; i < (SLACK + SIDE) / 4; ++i) {
        int row = top + i / 2 * 8 + threadIdx.y, col = left + i % 2 * 32 + threadIdx.x;
        held[i] = 0 <= row && row < rows && col < cols ? in[row * cols + col] : 0;
    }
    #pragma unroll
    for (int i = 0; i < (SLACK + SIDE) / 4; ++i) tile[i / 2 * 8 + threadIdx.y][i % 2 * 32 + threadIdx.x] = held[i];
    __syncthreads();

    #pragma unroll
    for (int step = 0; step < SIDE; step += 8) {
        int c = step + threadIdx.y;
        if (left + c >= cols) break;
        float* line = out + (left + c) * rows;
        int slide = SLACK - size_t(line) / sizeof(float) % SLACK;
        #pragma unroll
        for (int half = 0; half < SIDE; half += 32) {
            int r = slide + half + threadIdx.x;
            if (0 <= top + r && top + r < rows) line[top + r] = tile[r][c];
        }
    }
}
