static __global__ void step(int* x) { x[threadIdx.x] *= 2; }

void double_all(int* x, int n) { step<<<1, n>>>(x); }
