// A list that the host builds and kernels walk, in managed memory.
#include "check.h"

struct Node {
    Node* next;
    int value;
};
__managed__ int visits = 100;
__managed__ float scales[3] = {1, 2, 3};

__global__ void walk(Node** heads, float* sums) {
    float sum = 0;
    for (Node* node = heads[threadIdx.x]; node; node = node->next) {
        sum += scales[threadIdx.x % 3] * node->value++;
        atomicAdd(&visits, 1);
    }
    sums[threadIdx.x] = sum;
}

int main() {
    const int lists = 20;
    Node** heads;
    float* sums;
    CHECK(cudaMallocManaged(&heads, lists * sizeof(Node*)));
    CHECK(cudaMallocManaged(&sums, lists * sizeof(float)));
    for (int i = 0; i < lists; ++i) {
        heads[i] = nullptr;
        for (int j = 0; j < i; ++j) {
            Node* node;
            CHECK(cudaMallocManaged(&node, sizeof(Node)));
            *node = {heads[i], i * j};
            heads[i] = node;
        }
    }
    CHECK(cudaMemPrefetchAsync(sums, lists * sizeof(float), 0));
    for (int turn = 0; turn < 2; ++turn) {
        walk<<<1, lists>>>(heads, sums);
        CHECK(cudaThreadSynchronize());
        printf("%d visits; %g %g %g; %d\n", visits, sums[0], sums[7], sums[19], heads[19]->next->value);
        scales[1] = -0.5f;
    }
}
