#include "check.h"

__constant__ float taps[5];
__constant__ struct { int first, step; } rule = {3, 2};
__device__ int table[4] = {10, 20, 30, 40};
__device__ int* chosen = &table[2];
static __device__ unsigned launches;
namespace inner { __device__ const char* word = "taps"; }

__global__ void filter(float* y) {
    float sum = 0;
    for (int k = 0; k < 5; ++k) sum += taps[k] * (rule.first + rule.step * (threadIdx.x + k));
    y[threadIdx.x] = sum + *chosen;
    if (threadIdx.x == 0) printf("%s, launch %u\n", inner::word, ++launches);
}

__global__ void negate(int* x) { x[threadIdx.x] *= -1; }

int main() {
    float host[5] = {1, 0.5f, 0, -0.5f, 2}, *y, result[8];
    CHECK(cudaMalloc(&y, sizeof result));
    CHECK(cudaMemcpyToSymbol(taps, host, sizeof host));
    for (int turn = 0; turn < 2; ++turn) {
        filter<<<1, 8>>>(y);
        CHECK(cudaMemcpy(result, y, sizeof result, cudaMemcpyDeviceToHost));
        printf("%g %g\n", result[0], result[7]);
        CHECK(cudaMemcpyToSymbol(taps, host + 4, sizeof(float), 2 * sizeof(float)));
        int* address;
        CHECK(cudaGetSymbolAddress((void**)&address, table));
        negate<<<1, 3 - turn>>>(address);
    }
    int values[4];
    size_t size;
    CHECK(cudaGetSymbolSize(&size, table));
    CHECK(cudaMemcpyFromSymbol(values, table, size));
    printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}
