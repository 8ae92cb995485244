// Device properties, occupancy, and more than 48 KiB of dynamic shared memory.
#include "check.h"

const int BINS = 15000;

extern "C" __global__ void count(unsigned* bins, int n) {
    extern __shared__ unsigned mine[];
    for (int i = threadIdx.x; i < BINS; i += blockDim.x) mine[i] = 0;
    __syncthreads();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&mine[i * i % BINS], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < BINS; i += blockDim.x) atomicAdd(&bins[i], mine[i]);
}

int main() {
    cudaDeviceProp card;
    CHECK(cudaGetDeviceProperties(&card, 0));
    printf("warp %d, block %d (%d %d %d), grid %d, shared %zu, constant %zu, registers %d\n", card.warpSize,
           card.maxThreadsPerBlock, card.maxThreadsDim[0], card.maxThreadsDim[1], card.maxThreadsDim[2],
           card.maxGridSize[0], card.sharedMemPerBlock, card.totalConstMem, card.regsPerBlock);
    printf("%d %d %d\n", card.multiProcessorCount > 0, card.clockRate > 0, card.managedMemory);
    int grid, block, resident;
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, count));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, count, block, 0));
    printf("blocks of %d fill the card: %d\n", block, grid == resident * card.multiProcessorCount);

    static unsigned host[BINS];
    unsigned* bins;
    CHECK(cudaMalloc(&bins, sizeof host));
    CHECK(cudaMemset(bins, 0, sizeof host));
    count<<<4, 1024, sizeof host>>>(bins, 50000);
    SHOW("without asking", cudaGetLastError());
    CHECK(cudaFuncSetAttribute(count, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof host));
    count<<<4, 1024, sizeof host>>>(bins, 50000);
    CHECK(cudaMemcpy(host, bins, sizeof host, cudaMemcpyDeviceToHost));
    printf("%u %u %u %u\n", host[0], host[1], host[2], host[14884]);
}
