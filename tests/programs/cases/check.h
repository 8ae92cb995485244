#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                            \
    do {                                                                       \
        cudaError_t code = (call);                                             \
        if (code != cudaSuccess) {                                             \
            printf("line %d: %s\n", __LINE__, cudaGetErrorString(code));       \
            exit(1);                                                           \
        }                                                                      \
    } while (0)

#define SHOW(what, call) printf("%s: %s\n", what, cudaGetErrorName(call))
