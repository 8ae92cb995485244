// A kernel's fault reaches the host at its next wait, and stays.
#include <assert.h>

#include "check.h"

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

int main() {
    int* x;
    insist<<<1, 8>>>(7);
    SHOW("wait", cudaDeviceSynchronize());
    SHOW("last", cudaGetLastError());
    SHOW("last again", cudaGetLastError());
    SHOW("malloc", cudaMalloc(&x, 4));
    SHOW("wait again", cudaDeviceSynchronize());
    puts(cudaGetErrorString(cudaErrorAssert));
}
