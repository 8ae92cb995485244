// Move each particle for one step. A particle is x, y, z, mass, vx, vy, vz, charge.

__device__ void move_one(float* to, const float* from, float dt) {
    for (int k = 0; k < 3; k++) to[k] = from[k] + dt * from[k + 4];
    for (int k = 3; k < 8; k++) to[k] = from[k];
}

__global__ void field_by_field(float* out, const float* in, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    move_one(out + 8 * i, in + 8 * i, dt);
}

__global__ void two_float4(float4* out, const float4* in, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 p = in[2 * i], v = in[2 * i + 1];
    out[2 * i] = make_float4(p.x + dt * v.x, p.y + dt * v.y, p.z + dt * v.z, p.w);
    out[2 * i + 1] = v;
}

__global__ void thread_per_field(float* out, const float* in, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = i % 8 < 3 ? in[i] + dt * in[i + 4] : in[i];
}

__global__ void four_particles(float* out, const float* in, float dt) {
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    for (int i = first; i < first + 4; i++) move_one(out + 8 * i, in + 8 * i, dt);
}
