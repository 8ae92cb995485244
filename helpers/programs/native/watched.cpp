// Linked into a program for a GPU: tells Python of each CUDA call that fails.
#include <cuda_runtime_api.h>
#include <string.h>

#include <atomic>

#include "channel.h"

static std::atomic<bool> launched;

extern "C" int warplab_result(const char* name, int code) {
    if (strstr(name, "Launch")) launched = true;
    if (!strcmp(name, "cudaDeviceReset")) launched = false;
    if (code != cudaSuccess && code != cudaErrorNotReady) ask(name, code, cudaGetErrorName((cudaError_t)code));
    return code;
}

extern "C" int __real_main(int, char**, char**);
extern "C" cudaError_t __real_cudaDeviceSynchronize();

// A kernel that nobody waited for may still fault, or print.
extern "C" int __wrap_main(int count, char** arguments, char** environment) {
    int status = __real_main(count, arguments, environment);
    if (launched) warplab_result("exit", __real_cudaDeviceSynchronize());
    return status;
}
