// Euler's method for y' = -y * y, over one unit of time.

__global__ void dividing(float* out, const float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double y = x[i];
    for (int s = 0; s < steps; s++) y -= y * y / steps;
    out[i] = y;
}

__global__ void in_double(float* out, const float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double y = x[i], dt = 1.0 / steps;
    for (int s = 0; s < steps; s++) y -= dt * y * y;
    out[i] = y;
}

__global__ void mixed(float* out, const float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float y = x[i];
    for (int s = 0; s < steps; s++) y -= 1.0 / steps * y * y;
    out[i] = y;
}

__global__ void in_float(float* out, const float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float y = x[i], dt = 1.0f / steps;
    for (int s = 0; s < steps; s++) y -= dt * y * y;
    out[i] = y;
}
