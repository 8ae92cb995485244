#include "../check.h"

int sum_on_host(const int* x, int n) {
    int host[64], sum = 0;
    CHECK(cudaMemcpy(host, x, n * sizeof(int), cudaMemcpyDeviceToHost));
    for (int i = 0; i < n; ++i) sum += host[i];
    return sum;
}
