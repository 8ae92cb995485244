// Templates, the C++ library, and a timed loop that repeats one launch.
#include <iomanip>
#include <iostream>
#include <numeric>
#include <vector>

#include "check.h"

template <class T, int TILE>
__global__ void product(T* c, const T* a, const T* b, int n) {
    __shared__ T left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    T sum = 0;
    for (int k = 0; k < n; k += TILE) {
        left[y][x] = a[row * n + k + x];
        right[y][x] = b[(k + y) * n + column];
        __syncthreads();
        for (int j = 0; j < TILE; ++j) sum += left[y][j] * right[j][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

template <class T, int TILE>
void multiply(int n) {
    std::vector<T> host(n * n);
    for (int i = 0; i < n * n; ++i) host[i] = T(i % 13 - 6) / 3;
    T* all;
    CHECK(cudaMalloc(&all, 3 * n * n * sizeof(T)));
    for (int i : {1, 2}) CHECK(cudaMemcpy(all + i * n * n, host.data(), n * n * sizeof(T), cudaMemcpyHostToDevice));
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    for (int turn = 0; turn < 50; ++turn)
        product<T, TILE><<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(all, all + n * n, all + 2 * n * n, n);
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    CHECK(cudaMemcpy(host.data(), all, n * n * sizeof(T), cudaMemcpyDeviceToHost));
    std::cout << std::setprecision(17) << host[n + 1] << " " << std::accumulate(host.begin(), host.end(), 0.0)
              << (ms > 0 ? " took time" : " took none") << std::endl;
    CHECK(cudaFree(all));
}

int main() {
    multiply<float, 16>(64);
    multiply<double, 8>(40);
}
