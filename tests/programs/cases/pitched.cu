#include <string.h>

#include "check.h"

__global__ void ramp(char* image, size_t pitch, int width) {
    int* row = (int*)(image + blockIdx.x * pitch);
    if (threadIdx.x < width) row[threadIdx.x] += 100 * blockIdx.x + threadIdx.x;
}

__global__ void deepen(cudaPitchedPtr box) {
    char* row = (char*)box.ptr + (threadIdx.z * box.ysize + threadIdx.y) * box.pitch;
    row[threadIdx.x] += threadIdx.z * 10 + threadIdx.y;
}

int main() {
    int host[4][7];
    for (int i = 0; i < 28; ++i) host[i / 7][i % 7] = -i;
    char* image;
    size_t pitch;
    CHECK(cudaMallocPitch(&image, &pitch, 5 * sizeof(int), 4));
    CHECK(cudaMemcpy2D(image, pitch, host, sizeof host[0], 5 * sizeof(int), 4, cudaMemcpyHostToDevice));
    CHECK(cudaMemset2D(image + pitch, pitch, 0, 2 * sizeof(int), 2));
    ramp<<<4, 32>>>(image, pitch, 5);
    CHECK(cudaMemcpy2D(&host[0][1], sizeof host[0], image, pitch, 5 * sizeof(int), 4, cudaMemcpyDeviceToHost));
    printf("pitch %zu\n", pitch);
    for (int i = 0; i < 28; ++i) printf("%d%c", host[i / 7][i % 7], i % 7 == 6 ? '\n' : ' ');

    cudaExtent size = make_cudaExtent(6, 3, 2);
    cudaPitchedPtr box;
    CHECK(cudaMalloc3D(&box, size));
    CHECK(cudaMemset3D(box, 1, size));
    deepen<<<1, dim3(6, 3, 2)>>>(box);
    char cells[2][3][6];
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = box, copy.dstPtr = make_cudaPitchedPtr(cells, 6, 6, 3);
    copy.extent = size, copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    printf("%d %d %d\n", cells[0][0][0], cells[0][2][5], cells[1][1][3]);
}
