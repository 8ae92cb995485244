#include "check.h"

__global__ void add(float* sum, const float* a, const float* b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}

int main(int argc, char** argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1234567;
    size_t bytes = n * sizeof(float);
    float *a = (float*)malloc(bytes), *b = new float[n], *d_a, *d_b, *d_sum;
    for (int i = 0; i < n; ++i) a[i] = i % 1000 * 0.25f, b[i] = i % 7;
    CHECK(cudaMalloc((void**)&d_a, bytes));
    CHECK(cudaMalloc(&d_b, bytes));
    CHECK(cudaMalloc(&d_sum, bytes));
    CHECK(cudaMemcpy(d_a, a, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(d_b, b, bytes, cudaMemcpyDefault));
    add<<<(n + 255) / 256, 256>>>(d_sum, d_a, d_b, n);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(a, d_sum, bytes, cudaMemcpyDeviceToHost));
    double total = 0;
    for (int i = 0; i < n; ++i) total += a[i];
    printf("%d sums, the last %g, in all %.2f\n", n, a[n - 1], total);
    CHECK(cudaFree(d_a));
    CHECK(cudaFree(d_b));
    CHECK(cudaFree(d_sum));
    free(a);
    delete[] b;
}
