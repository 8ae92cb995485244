// Every direction of cudaMemcpy, between every two kinds of memory.
#include "check.h"

int main() {
    const char* names[] = {"host", "pinned", "device", "managed"};
    char* memory[4] = {(char*)calloc(64, 1)};
    CHECK(cudaMallocHost(&memory[1], 64));
    CHECK(cudaMalloc(&memory[2], 64));
    CHECK(cudaMallocManaged(&memory[3], 64));
    for (int from = 0; from < 4; ++from)
        for (int to = 0; to < 4; ++to) {
            printf("%s to %s:", names[from], names[to]);
            for (int kind = 0; kind < 5; ++kind)
                printf(" %d", cudaMemcpy(memory[to], memory[from] + 32, 16, (cudaMemcpyKind)kind));
            puts("");
        }
}
