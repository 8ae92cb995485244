// The acceleration of each body by all the others. A body is x, y, z, mass.

template <bool DIVIDE>
__device__ void pull(float3& a, float4 me, float4 other) {
    float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
    float squared = dx * dx + dy * dy + dz * dz + 0.01f;
    float inverse = DIVIDE ? 1 / sqrtf(squared) : rsqrtf(squared);
    float f = other.w * inverse * inverse * inverse;
    a = make_float3(a.x + f * dx, a.y + f * dy, a.z + f * dz);
}

template <bool DIVIDE>
__device__ void from_global(float3* out, const float4* bodies, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = bodies[i];
    float3 a = {0, 0, 0};
    for (int j = 0; j < n; j++) pull<DIVIDE>(a, me, bodies[j]);
    out[i] = a;
}

__global__ void dividing(float3* out, const float4* b, int n) { from_global<true>(out, b, n); }
__global__ void direct(float3* out, const float4* b, int n) { from_global<false>(out, b, n); }

__global__ void tiled(float3* out, const float4* bodies, int n) {
    __shared__ float4 tile[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    float4 me = bodies[i];
    float3 a = {0, 0, 0};
    for (int first = 0; first < n; first += 128) {
        tile[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 128; j++) pull<false>(a, me, tile[j]);
        __syncthreads();
    }
    out[i] = a;
}
