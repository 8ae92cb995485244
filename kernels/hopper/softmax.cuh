// Softmax of rows too wide for one SM. A cluster holds one row in its registers and shared memory.
#pragma once
#include <math.h>
#include "common/async_copy.cuh"
#include "common/cluster.cuh"

template <int N>
struct alignas(4 * N) Floats {
    float at[N];
};

__device__ float warp_max(float x) {
    for (int gap = 16; gap; gap /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, gap));
    return x;
}

__device__ float warp_sum(float x) {
    for (int gap = 16; gap; gap /= 2) x += __shfl_xor_sync(~0u, x, gap);
    return x;
}

// Each warp gives its maximum, and its sum of exp(x - maximum). It gets those of the whole row.
template <int CLUSTER, int WARPS>
__device__ float2 across_the_cluster(float2 mine) {
    __shared__ float2 parts[CLUSTER * WARPS];
    int lane = threadIdx.x % 32, me = blockIdx.x % CLUSTER * WARPS + threadIdx.x / 32;
    cluster_wait();                                        // every block has started
    if (lane < CLUSTER) store_in(lane, &parts[me], mine);  // one copy for each block
    cluster_sync();                                        // every copy has landed

    float peak = -INFINITY, sum = 0;
    for (int i = lane; i < CLUSTER * WARPS; i += 32) peak = fmaxf(peak, parts[i].x);
    peak = warp_max(peak);
    for (int i = lane; i < CLUSTER * WARPS; i += 32) sum += parts[i].y * expf(parts[i].x - peak);
    return {peak, warp_sum(sum)};
}

// One thread's part of a row: LOADS vectors of N floats in registers, and any more that the row needs
// in shared memory. The vectors start at a cache line, whatever the width. Each of the few floats
// before and after them is the `stray` of one thread.
template <int CLUSTER, int THREADS, int LOADS, int N>
struct Part {
    Floats<N> held[LOADS];
    float stray;
    int vectors, first, end, stray_at;

    __device__ Floats<N>& kept(int i) {
        extern __shared__ float4 spare[];
        return ((Floats<N>*)spare)[(i - LOADS) * THREADS + threadIdx.x];
    }
    __device__ int column(int i) const { return first + i * THREADS * N; }
    __device__ bool is_kept(int i) const { return i < vectors && column(i) < end; }

    __device__ Part(const float* row, int width) {
        int head = min(int(-size_t(row) / 4 % 32), width), rank = blockIdx.x % CLUSTER;
        vectors = max(LOADS, (width - 1) / (CLUSTER * THREADS * N) + 1);
        first = head + (rank * vectors * THREADS + threadIdx.x) * N, end = width - (width - head) % N;
        stray_at = rank * THREADS + threadIdx.x;
        if (stray_at >= head) stray_at += end - head;

        if constexpr (N == 4)
            for (int i = LOADS; is_kept(i); ++i) cp_async_16(&kept(i), &row[column(i)]);
        cp_async_commit();
        #pragma unroll
        for (int i = 0; i < LOADS; ++i)
            if (column(i) < end) held[i] = *(const Floats<N>*)&row[column(i)];
            else for (float& value : held[i].at) value = -INFINITY;
        stray = stray_at < width ? row[stray_at] : -INFINITY;
        cp_async_wait<0>();
    }

    // Replace each value by f(value).
    template <class F>
    __device__ void apply(F f) {
        #pragma unroll
        for (int i = 0; i < LOADS * N; ++i) held[i / N].at[i % N] = f(held[i / N].at[i % N]);
        stray = f(stray);
        #pragma unroll 1
        for (int i = LOADS; is_kept(i); ++i) {
            Floats<N> values = kept(i);
            for (float& value : values.at) value = f(value);
            kept(i) = values;
        }
    }

    __device__ void write(float* row, int width, float scale) {
        auto put = [&](int i, Floats<N> values) {
            for (float& value : values.at) value *= scale;
            *(Floats<N>*)&row[column(i)] = values;
        };
        if (stray_at < width) row[stray_at] = stray * scale;
        #pragma unroll
        for (int i = 0; i < LOADS; ++i)
            if (column(i) < end) put(i, held[i]);
        for (int i = LOADS; is_kept(i); ++i) put(i, kept(i));
    }
};

// Launch CLUSTER blocks for each row. x and y lie equally far past a multiple of N floats.
template <int CLUSTER, int THREADS, int LOADS, int N>
__global__ void __launch_bounds__(THREADS, 65536 / THREADS / (LOADS * N + 32))
__cluster_dims__(CLUSTER, 1, 1) cluster_softmax(const float* __restrict__ x, float* __restrict__ y, int width) {
    cluster_arrive_relaxed();
    size_t row = size_t(blockIdx.x / CLUSTER) * width;
    Part<CLUSTER, THREADS, LOADS, N> part(x + row, width);

    float peak = -INFINITY, sum = 0;
    part.apply([&](float value) { return peak = fmaxf(peak, value), value; });
    peak = warp_max(peak);
    float shift = peak == -INFINITY ? 0 : peak;  // a part that is all masked adds 0, and not NaN
    part.apply([&](float value) { return value = expf(value - shift), sum += value, value; });

    float2 whole = across_the_cluster<CLUSTER, THREADS / 32>({peak, warp_sum(sum)});
    part.write(y + row, width, expf(peak - whole.x) / whole.y);
}
