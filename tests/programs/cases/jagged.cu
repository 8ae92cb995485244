// Pointers inside a struct, inside device memory, and to device functions.
#include "check.h"

struct Rows {
    int count;
    int* lengths;
    float** rows;
};
typedef float (*Combine)(float, float);
__device__ float plus(float a, float b) { return a + b; }
__device__ float larger(float a, float b) { return a > b ? a : b; }
__device__ Combine choices[2] = {plus, larger};

__global__ void fold(Rows matrix, Combine combine, float* results) {
    if (threadIdx.x >= matrix.count) return;
    float *row = matrix.rows[threadIdx.x], result = 0;
    for (int i = 0; i < matrix.lengths[threadIdx.x]; ++i) row[i] = result = combine(result, row[i]);
    results[threadIdx.x] = result;
}

int main() {
    const int count = 5;
    int lengths[count] = {3, 1, 40, 7, 12};
    float *rows[count], values[40], *results;
    for (int i = 0; i < 40; ++i) values[i] = i * 7 % 11 - 4;
    for (int r = 0; r < count; ++r) {
        CHECK(cudaMalloc(&rows[r], lengths[r] * sizeof(float)));
        CHECK(cudaMemcpy(rows[r], values, lengths[r] * sizeof(float), cudaMemcpyHostToDevice));
    }
    Rows matrix = {count};
    CHECK(cudaMalloc(&matrix.lengths, sizeof lengths));
    CHECK(cudaMalloc(&matrix.rows, sizeof rows));
    CHECK(cudaMalloc(&results, count * sizeof(float)));
    CHECK(cudaMemcpy(matrix.lengths, lengths, sizeof lengths, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(matrix.rows, rows, sizeof rows, cudaMemcpyHostToDevice));
    Combine combines[2];
    CHECK(cudaMemcpyFromSymbol(combines, choices, sizeof combines));
    for (Combine combine : combines) {
        void* arguments[] = {&matrix, &combine, &results};
        CHECK(cudaLaunchKernel((void*)fold, 1, 32, arguments));
        CHECK(cudaMemcpy(values, results, count * sizeof(float), cudaMemcpyDeviceToHost));
        for (int r = 0; r < count; ++r) printf("%g%c", values[r], r + 1 < count ? ' ' : '\n');
    }
}
