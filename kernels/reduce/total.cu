#include "collectives.cuh"
#include "tile.cuh"

// sums[block] = the sum of that block's tile, always added in the same order.
__global__ void __launch_bounds__(THREADS) tile_sums(float* sums, const float* x, long long n) {
    float4 mine[VECTORS];
    const float* tile = x + (long long)blockIdx.x * TILE;
    load_groups(mine, tile, length_of(blockIdx.x, n), threadIdx.x, THREADS);
    float sum = 0;
#pragma unroll
    for (float4 v : mine) sum += (v.x + v.y) + (v.z + v.w);
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
