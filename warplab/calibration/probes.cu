// Micro-benchmarks. Each keeps one part of the card busy, or waits for it, and does little else.
// A result is stored only if it equals NEVER: that keeps the compiler from dropping the work.

constexpr unsigned NEVER = 0x9e3779b1u;
constexpr int ROUND = 32;  // operations in one turn of a loop

__device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned fold(unsigned v) { return v; }
__device__ unsigned fold(uint4 v) { return v.x ^ v.y ^ v.z ^ v.w; }

__device__ unsigned scramble(unsigned x) {
    x *= NEVER;
    return (x ^ x >> 15) * 0x85ebca6bu >> 4;
}

// ---- Starting and ending ----

__global__ void nothing() {}

__global__ void barriers(int turns) {
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int k = 0; k < ROUND; k++) __syncthreads();
    }
}

__global__ void branches(unsigned* out, unsigned x, int turns) {
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) asm volatile("xor.b32 %0, %0, %1;" : "+r"(x) : "r"(turn));
    if (x == NEVER) *out = x;
}

// ---- Arithmetic: with one chain, an operation's latency; with eight, its pipe's rate ----

struct Chain { float f[4]; double d[2]; unsigned u[4]; };

enum Op { fp32, fp16, fp64, multiply, logic, special, shuffle, tensor, tensor_fp64 };

template <Op OP> __device__ void step(Chain& c, const Chain& in) {
    if (OP == fp32) asm volatile("fma.rn.f32 %0, %0, %1, 0f3F000000;" : "+f"(c.f[0]) : "f"(in.f[0]));
    if (OP == fp16) asm volatile("fma.rn.f16x2 %0, %0, %1, %1;" : "+r"(c.u[0]) : "r"(in.u[0]));
    if (OP == fp64) asm volatile("fma.rn.f64 %0, %0, %1, %1;" : "+d"(c.d[0]) : "d"(in.d[0]));
    if (OP == multiply) asm volatile("mad.lo.u32 %0, %0, %0, %1;" : "+r"(c.u[0]) : "r"(in.u[0]));
    if (OP == logic) asm volatile("shf.l.wrap.b32 %0, %0, %0, %1;" : "+r"(c.u[0]) : "r"(in.u[0]));
    if (OP == special) asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(c.f[0]));
    if (OP == shuffle) c.u[0] = __shfl_xor_sync(~0u, c.u[0], 1);
#if __CUDA_ARCH__ >= 800
    if (OP == tensor)
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%6,%7}, {%0,%1,%2,%3};"
                     : "+f"(c.f[0]), "+f"(c.f[1]), "+f"(c.f[2]), "+f"(c.f[3])
                     : "r"(in.u[0]), "r"(in.u[1]), "r"(in.u[2]), "r"(in.u[3]));
    if (OP == tensor_fp64)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+d"(c.d[0]), "+d"(c.d[1]) : "d"(in.d[0]), "d"(in.d[1]));
#else  // Turing has half of the first shape, and not the second
    if (OP >= tensor)
        for (int half = 0; half < 2; half++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                         : "+f"(c.f[0]), "+f"(c.f[1]), "+f"(c.f[2]), "+f"(c.f[3])
                         : "r"(in.u[0]), "r"(in.u[1]), "r"(in.u[2]));
#endif
}

template <Op OP, int CHAINS> __global__ void pipe(unsigned* out, const void* data, int turns) {
    const Chain* values = (const Chain*)data + threadIdx.x;
    Chain in = values[0], chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) chains[c] = values[c + 1];
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int k = 0; k < 4 * ROUND; k++) step<OP>(chains[k % CHAINS], in);
    }
    unsigned all = 0;
    for (Chain& c : chains) {
        if (OP == fp64 || OP == tensor_fp64) all ^= __double2hiint(c.d[0]) ^ __double2hiint(c.d[1]);
        else for (int k = 0; k < (OP >= tensor ? 4 : 1); k++) all ^= c.u[k] ^ __float_as_uint(c.f[k]);
    }
    if (all == NEVER) *out = all;
}

// Counts the cycles that pass while the tensor cores work, which can lower the clock's rate.
__global__ void tensor_cycles(unsigned* out, const void* data, int turns) {
    const Chain* values = (const Chain*)data + threadIdx.x;
    Chain in = values[0], chain = values[1];
    long long start = clock64();
    for (int turn = 0; turn < turns; turn++) step<tensor>(chain, in);
    if (thread_number() == 0 || __float_as_uint(chain.f[0]) == NEVER) *out = clock64() - start;
}

// ---- The latency of a load: each gives the address of the next ----

enum Place { in_l1, in_l2, in_shared, in_constant };
__constant__ unsigned constants[1024];

template <Place PLACE> __global__ void chase(unsigned* out, const char* zeros, int turns) {
    __shared__ unsigned tile[32];
    tile[threadIdx.x] = *(const unsigned*)zeros;
    __syncthreads();
    unsigned at = tile[31 - threadIdx.x];
#pragma unroll 8
    for (int turn = 0; turn < turns; turn++) {
        if (PLACE == in_l1) at = __ldca((const unsigned*)(zeros + at));
        if (PLACE == in_l2) at += 128 + __ldcg((const unsigned*)(zeros + at));
        if (PLACE == in_shared) at = *(volatile unsigned*)((char*)tile + at);
        if (PLACE == in_constant) at = *(const unsigned*)((const char*)constants + at);
    }
    if (at == NEVER) *out = at;
}

// ---- What one request costs in the SM. Lane n is at byte `offsets[n]`; `zero` is 0 ----

enum Request { load_l1, load_constant, add_float_shared };

template <Request WHAT>
__global__ void request(unsigned* out, const char* data, const int* offsets, int per_warp, int zero, int turns) {
    __shared__ uint4 tile[2560];
    for (int i = threadIdx.x; i < 2560; i += blockDim.x) tile[i] = {};
    __syncthreads();
    int at = offsets[threadIdx.x % 32] + threadIdx.x / 32 * per_warp;
    unsigned all = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, at += zero) {
#pragma unroll
        for (int k = 0; k < 8; k++) {
            if (WHAT == load_l1) all ^= __ldca((const unsigned*)(data + at + 128 * k));
            if (WHAT == load_constant) all ^= constants[at / 4 + 32 * k];
            if (WHAT == add_float_shared) atomicAdd((float*)tile + at / 4 + 32 * k, 1.0f);
        }
    }
    if (all == NEVER) *out = all + tile[zero].x;
}

// ---- Streams through the caches and DRAM ----
// Item i is in run i / 2^run. Runs start `step` runs apart, or anywhere if `step` is 0.

enum Flow { read, write, copy };

template <Flow FLOW, class T, int AT_ONCE>
__global__ void stream(void* out, const void* in, unsigned count, int run, unsigned step, unsigned mask) {
    const unsigned threads = gridDim.x * blockDim.x;
    unsigned all = 0;
#pragma unroll 1
    for (unsigned first = thread_number(); first < count; first += AT_ONCE * threads) {
        T values[AT_ONCE] = {};
        unsigned at[AT_ONCE];
        for (int k = 0; k < AT_ONCE; k++) {
            unsigned i = first + k * threads, number = i >> run;
            at[k] = ((step ? number * step : scramble(number)) << run | i & (1 << run) - 1) & mask;
            const T* from = (const T*)in + at[k];
            if (FLOW != write) values[k] = __ldcg(from);
            else *(unsigned*)&values[k] = i;
        }
        for (int k = 0; k < AT_ONCE; k++) {
            if (FLOW >= write) ((T*)out)[at[k]] = values[k];
            else all ^= fold(values[k]);
        }
    }
    if (all == NEVER) *(unsigned*)out = all;
}

// Each SM reads the first `items` again and again.
__global__ void reread(unsigned* out, const void* in, unsigned items, int spacing, int turns) {
    unsigned all = 0;
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < items; i += blockDim.x)
            all ^= fold(__ldca((const uint4*)in + i * spacing));
        if (__syncthreads_or(all == NEVER)) *out = all;
    }
}

// One block waits for a load by each of its threads, and then goes on to fresh memory: the next
// items, or any up to `scatter`.
template <class T> __global__ void together(unsigned* out, const void* in, unsigned scatter, int turns) {
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        unsigned i = turn * 1056 + threadIdx.x;
        if (__syncthreads_or(fold(__ldcg((const T*)in + (scatter ? scramble(i) & scatter : i))) == NEVER)) return;
    }
    *out = 0;
}

// ---- Atomics in global memory, by the first `lanes` of each warp, on `mask` + 1 counters ----

template <class T> __global__ void atomics(void* counters, unsigned mask, int lanes, int turns) {
    if (threadIdx.x % 32 >= lanes) return;
    unsigned i = thread_number();
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, i += gridDim.x * blockDim.x)
        atomicAdd((T*)counters + (scramble(i) & mask), T(1));
}
