// Sums and scans by a warp or a block. Every thread of it must make the call.
// A block has one dimension, and a multiple of 32 threads.
#pragma once

constexpr unsigned ALL = 0xffffffff;  // a bit for each lane

// Every lane gets the sum of the warp's values.
template <class T>
__device__ T warp_sum(T value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL, value, distance);
    return value;
}

// Every lane gets the sum of its own value and those of the lanes before it.
template <class T>
__device__ T warp_scan(T value) {
    for (int distance = 1; distance < 32; distance *= 2) {
        T earlier = __shfl_up_sync(ALL, value, distance);
        if (threadIdx.x % 32 >= distance) value += earlier;
    }
    return value;
}

// Every thread gets the sum of the block's values. Two calls need a barrier between them.
template <class T>
__device__ T block_sum(T value) {
    __shared__ T of_warp[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    value = warp_sum(value);
    if (lane == 0) of_warp[warp] = value;
    __syncthreads();
    return warp_sum(lane < blockDim.x / 32 ? of_warp[lane] : 0);
}

// As warp_scan, over the block. Two calls need a barrier between them.
template <class T>
__device__ T block_scan(T value) {
    __shared__ T of_warp[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    value = warp_scan(value);
    if (lane == 31) of_warp[warp] = value;
    __syncthreads();
    return warp_sum(lane < warp ? of_warp[lane] : 0) + value;
}

// A bool counts as 0 or 1. Added up as a bool, every sum but 0 would be 1.
__device__ inline int warp_sum(bool value) { return warp_sum<int>(value); }
__device__ inline int warp_scan(bool value) { return warp_scan<int>(value); }
__device__ inline int block_sum(bool value) { return block_sum<int>(value); }
__device__ inline int block_scan(bool value) { return block_scan<int>(value); }
