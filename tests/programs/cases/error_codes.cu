// A program that checks its codes sees CUDA's own.
#include "check.h"

__constant__ int taps[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}

#define LAUNCH(what, ...) __VA_ARGS__, SHOW(what, cudaGetLastError())

int main() {
    static char host[4096];
    char *device, *other, *pinned, *none = (char*)8;
    size_t pitch;
    CHECK(cudaMalloc(&device, 1000));
    CHECK(cudaMalloc(&other, 1000));
    CHECK(cudaMallocHost(&pinned, 1000));

    LAUNCH("1025 threads", nothing<<<1, 1025>>>());
    LAUNCH("33 x 32 threads", nothing<<<1, dim3(33, 32)>>>());
    LAUNCH("no blocks", nothing<<<0, 32>>>());
    LAUNCH("tall grid", nothing<<<dim3(1, 65536), 32>>>());
    LAUNCH("much shared", nothing<<<1, 32, 49153>>>());
    LAUNCH("beyond bounds", bounded<<<1, 65>>>());
    nothing<<<1, 0>>>();
    SHOW("wait after a failed launch", cudaDeviceSynchronize());
    SHOW("peek", cudaPeekAtLastError());
    SHOW("get", cudaGetLastError());
    SHOW("get again", cudaGetLastError());

    SHOW("no bytes", cudaMalloc(&none, 0));
    printf("gives null: %d\n", none == nullptr);
    SHOW("a petabyte", cudaMalloc(&none, 1ull << 50));
    SHOW("nowhere to store", cudaMalloc((void**)nullptr, 4));
    SHOW("long upload", cudaMemcpy(device, host, 1001, cudaMemcpyHostToDevice));
    SHOW("long download", cudaMemcpy(host, device + 500, 4000, cudaMemcpyDeviceToHost));
    SHOW("long memset", cudaMemset(device, 0, 4000));
    SHOW("memset on the host", cudaMemset(host, 0, 4));
    SHOW("null source", cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW("empty copy", cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW("no such direction", cudaMemcpy(device, host, 4, (cudaMemcpyKind)9));
    SHOW("upload called download", cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    SHOW("download called upload", cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
    SHOW("narrow pitch", cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
    SHOW("long symbol", cudaMemcpyToSymbol(taps, host, 20));
    SHOW("no symbol", cudaMemcpyToSymbol(host, host, 4));
    SHOW("symbol's direction", cudaMemcpyToSymbol(taps, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW("symbol size", cudaGetSymbolSize(&pitch, host));

    SHOW("free null", cudaFree(nullptr));
    SHOW("free host", cudaFree(host));
    SHOW("free the middle", cudaFree(device + 512));
    SHOW("free device as pinned", cudaFreeHost(device));
    SHOW("free", cudaFree(device));
    SHOW("free twice", cudaFree(device));
    SHOW("copy to freed", cudaMemcpy(device, host, 4, cudaMemcpyHostToDevice));
    SHOW("unregister", cudaHostUnregister(host));
    SHOW("map plain memory", cudaHostGetDevicePointer(&none, host, 0));
    SHOW("free pinned as device", cudaFree(pinned));

    cudaEvent_t start, stop;
    float ms;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    SHOW("unrecorded", cudaEventElapsedTime(&ms, start, stop));
    SHOW("null event", cudaEventRecord(nullptr));
    SHOW("device 99", cudaSetDevice(99));
    SHOW("too much shared", cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    puts(cudaGetErrorString(cudaErrorInvalidConfiguration));
    puts(cudaGetErrorString((cudaError_t)12345));
}
