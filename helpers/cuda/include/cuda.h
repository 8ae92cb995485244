#pragma once
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
// The driver's API is for host code. Kernels need only these types. For TMA, declare a
// `const __grid_constant__ CUtensorMap map`, and pass a TensorMap.
typedef struct alignas(128) CUtensorMap_st {
    unsigned long long opaque[16];
} CUtensorMap;
typedef unsigned long long CUdeviceptr, CUtexObject, CUsurfObject;
