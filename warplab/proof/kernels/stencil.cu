// The seven-point Laplacian. The output is n x n x n, and the input has a border of 1.

__device__ float laplacian(const float* u, int x, int y, int z, int n) {
    int row = n + 2, plane = row * row, i = (z + 1) * plane + (y + 1) * row + x + 1;
    return u[i - 1] + u[i + 1] + u[i - row] + u[i + row] + u[i - plane] + u[i + plane] - 6 * u[i];
}

__global__ void direct(float* out, const float* u, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * n + y) * n + x] = laplacian(u, x, y, z, n);
}

__global__ void z_first(float* out, const float* u, int n) {
    int z = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int x = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * n + y) * n + x] = laplacian(u, x, y, z, n);
}

__global__ void marching(float* out, const float* u, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int row = n + 2, plane = row * row, i = plane + (y + 1) * row + x + 1;
    float below = u[i - plane], here = u[i];
    for (int z = 0; z < n; z++, i += plane) {
        float above = u[i + plane];
        float around = u[i - 1] + u[i + 1] + u[i - row] + u[i + row];
        out[(z * n + y) * n + x] = around + below + above - 6 * here;
        below = here;
        here = above;
    }
}
