// What books use and CUDA 13 removed, in terms of its successors.
#pragma once
#include <cuda_runtime.h>

#if CUDART_VERSION >= 13000
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

inline cudaMemLocation warplab_location(int device) {
    cudaMemLocation location = {};
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device == cudaCpuDeviceId ? 0 : device;
    return location;
}
inline cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(start, size, warplab_location(device), 0, stream);
}
inline cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(start, size, advice, warplab_location(device));
}

struct warplab_cudaDeviceProp : cudaDeviceProp {
    int clockRate, memoryClockRate, deviceOverlap, computeMode, kernelExecTimeoutEnabled;
};
inline cudaError_t cudaGetDeviceProperties(warplab_cudaDeviceProp* result, int device) {
    if (cudaError_t code = cudaGetDeviceProperties(static_cast<cudaDeviceProp*>(result), device)) return code;
    cudaDeviceGetAttribute(&result->clockRate, cudaDevAttrClockRate, device);
    cudaDeviceGetAttribute(&result->memoryClockRate, cudaDevAttrMemoryClockRate, device);
    cudaDeviceGetAttribute(&result->deviceOverlap, cudaDevAttrGpuOverlap, device);
    cudaDeviceGetAttribute(&result->computeMode, cudaDevAttrComputeMode, device);
    return cudaDeviceGetAttribute(&result->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout, device);
}
#define cudaDeviceProp warplab_cudaDeviceProp
#endif
