// Walker i starts at node i and follows `next` for some steps.

__global__ void one_each(int* out, const int* next, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, at = i;
    for (int s = 0; s < steps; s++) at = next[at];
    out[i] = at;
}

__global__ void four_in_turn(int* out, const int* next, int steps) {
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int i = first; i < first + 4; i++) {
        int at = i;
        for (int s = 0; s < steps; s++) at = next[at];
        out[i] = at;
    }
}

__global__ void four_at_once(int* out, const int* next, int steps) {
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    int at[4] = {first, first + 1, first + 2, first + 3};
    for (int s = 0; s < steps; s++)
        for (int k = 0; k < 4; k++) at[k] = next[at[k]];
    for (int k = 0; k < 4; k++) out[first + k] = at[k];
}
