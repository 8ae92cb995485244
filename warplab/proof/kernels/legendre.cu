// The Legendre polynomial of some degree at each x, in double, by its three-term recurrence.

__global__ void dividing(double* out, const double* x, int degree) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double v = x[i], before = 1, p = v;
    for (int k = 1; k < degree; k++) {
        double next = ((2 * k + 1) * v * p - k * before) / (k + 1);
        before = p;
        p = next;
    }
    out[i] = p;
}

template <int EACH>
__device__ void with_table(double* out, const double* x, int degree) {
    __shared__ double a[256], b[256];
    int t = threadIdx.x, first = blockIdx.x * 256 * EACH + t;
    a[t] = (2.0 * t + 1) / (t + 1);
    b[t] = t / (t + 1.0);
    __syncthreads();
    double v[EACH], before[EACH], p[EACH];
    for (int e = 0; e < EACH; e++) {
        p[e] = v[e] = x[first + 256 * e];
        before[e] = 1;
    }
    for (int k = 1; k < degree; k++)
        for (int e = 0; e < EACH; e++) {
            double next = a[k] * v[e] * p[e] - b[k] * before[e];
            before[e] = p[e];
            p[e] = next;
        }
    for (int e = 0; e < EACH; e++) out[first + 256 * e] = p[e];
}

__global__ void tabled(double* out, const double* x, int degree) { with_table<1>(out, x, degree); }

__global__ void four_each(double* out, const double* x, int degree) {
    with_table<4>(out, x, degree);
}
