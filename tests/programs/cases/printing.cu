// The host's lines and the kernels' come in the order that a GPU gives them.
#include <iostream>

#include "check.h"

__global__ void greet(int turn) { printf("kernel %d, thread %d, %.2f é\n", turn, threadIdx.x, turn / 3.0f); }

struct Farewell {
    ~Farewell() { puts("destroyed"); }
} farewell;

int main() {
    printf("before, with no newline; ");
    greet<<<1, 3>>>(1);
    std::cout << "launched" << std::endl;
    cudaDeviceSynchronize();
    puts("waited");
    int *x, value;
    cudaMalloc(&x, sizeof(int));
    greet<<<1, 1>>>(2);
    cudaMemcpy(&value, x, sizeof(int), cudaMemcpyDeviceToHost);
    puts("copied");
    greet<<<1, 1>>>(3);
    cudaDeviceReset();
    exit(3);
}
