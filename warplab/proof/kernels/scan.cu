// Running sums within each run of 512 floats.

__global__ void doubling(float* out, const float* x) {
    __shared__ float s[512];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    s[t] = x[i];
    for (int step = 1; step < 512; step *= 2) {
        __syncthreads();
        float left = t >= step ? s[t - step] : 0;
        __syncthreads();
        s[t] += left;
    }
    out[i] = s[t];
}

__global__ void two_buffers(float* out, const float* x) {
    __shared__ float s[2][512];
    int t = threadIdx.x, i = blockIdx.x * 512 + t, from = 0;
    s[0][t] = x[i];
    for (int step = 1; step < 512; step *= 2, from ^= 1) {
        __syncthreads();
        s[from ^ 1][t] = s[from][t] + (t >= step ? s[from][t - step] : 0);
    }
    out[i] = s[from][t];
}

__global__ void up_and_down(float* out, const float* x) {
    __shared__ float s[512];
    int t = threadIdx.x, first = blockIdx.x * 512;
    for (int k = t; k < 512; k += 256) s[k] = x[first + k];
    for (int step = 1; step < 512; step *= 2) {
        __syncthreads();
        int i = (t + 1) * 2 * step - 1;
        if (i < 512) s[i] += s[i - step];
    }
    for (int step = 128; step > 0; step /= 2) {
        __syncthreads();
        int i = (t + 1) * 2 * step - 1;
        if (i + step < 512) s[i + step] += s[i];
    }
    __syncthreads();
    for (int k = t; k < 512; k += 256) out[first + k] = s[k];
}

__global__ void shuffles(float* out, const float* x) {
    __shared__ float totals[16];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    float sum = x[i];
    for (int step = 1; step < 32; step *= 2) {
        float left = __shfl_up_sync(0xffffffff, sum, step);
        if (t % 32 >= step) sum += left;
    }
    if (t % 32 == 31) totals[t / 32] = sum;
    __syncthreads();
    for (int warp = 0; warp < t / 32; warp++) sum += totals[warp];
    out[i] = sum;
}
