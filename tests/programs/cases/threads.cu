// Host threads, and a program of three files. Two of them have a kernel of one name.
#include <thread>
#include <vector>

#include "check.h"

void double_all(int* x, int n);
int sum_on_host(const int* x, int n);

static __global__ void step(int* x) { x[threadIdx.x] = threadIdx.x; }

int main() {
    int sums[4];
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; ++t)
        threads.emplace_back([&sums, t] {
            int *x, n = 10 * (t + 1);
            CHECK(cudaMalloc(&x, n * sizeof(int)));
            step<<<1, n>>>(x);
            for (int turn = 0; turn < t; ++turn) double_all(x, n);
            sums[t] = sum_on_host(x, n);
            CHECK(cudaFree(x));
        });
    for (auto& thread : threads) thread.join();
    printf("%d %d %d %d\n", sums[0], sums[1], sums[2], sums[3]);
}
