// Streams and events, with pinned, mapped and registered memory.
#include <initializer_list>

#include "check.h"

__global__ void affine(int* x, int times, int plus) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = x[i] * times + plus;
}

void CUDART_CB announce(void* data) { printf("callback sees %d\n", *(int*)data); }

int main() {
    const int chunk = 512, count = 3;
    int *host, *device;
    CHECK(cudaMallocHost(&host, count * chunk * sizeof(int)));
    CHECK(cudaMalloc(&device, count * chunk * sizeof(int)));
    cudaStream_t streams[count];
    cudaEvent_t done;
    CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    for (int s = 0; s < count; ++s) {
        int *here = host + s * chunk, *there = device + s * chunk;
        for (int i = 0; i < chunk; ++i) here[i] = s * chunk + i;
        CHECK(cudaStreamCreateWithFlags(&streams[s], cudaStreamNonBlocking));
        CHECK(cudaMemcpyAsync(there, here, chunk * sizeof(int), cudaMemcpyHostToDevice, streams[s]));
        affine<<<2, 256, 0, streams[s]>>>(there, s + 2, 1);
        CHECK(cudaMemcpyAsync(here, there, chunk * sizeof(int), cudaMemcpyDeviceToHost, streams[s]));
    }
    CHECK(cudaEventRecord(done, streams[2]));
    CHECK(cudaStreamWaitEvent(streams[0], done));
    CHECK(cudaLaunchHostFunc(streams[0], announce, host + 2 * chunk));
    CHECK(cudaDeviceSynchronize());
    SHOW("query", cudaEventQuery(done));
    printf("%d %d %d\n", host[5], host[chunk + 5], host[3 * chunk - 1]);

    int *mapped, *alias;
    CHECK(cudaHostAlloc(&mapped, 32 * sizeof(int), cudaHostAllocMapped));
    int* plain = (int*)aligned_alloc(4096, 4096);
    CHECK(cudaHostRegister(plain, 4096, cudaHostRegisterMapped));
    for (int* memory : {mapped, plain}) {
        CHECK(cudaHostGetDevicePointer(&alias, memory, 0));
        for (int i = 0; i < 32; ++i) memory[i] = i;
        affine<<<1, 32, 0, streams[1]>>>(alias, -3, 7);
        CHECK(cudaStreamSynchronize(streams[1]));
        printf("%d\n", memory[31]);
    }
    for (void* pointer : {(void*)device, (void*)mapped, (void*)plain, (void*)&alias}) {
        cudaPointerAttributes about;
        CHECK(cudaPointerGetAttributes(&about, pointer));
        printf("type %d\n", about.type);
    }
    CHECK(cudaHostUnregister(plain));
    CHECK(cudaFreeHost(host));
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
}
