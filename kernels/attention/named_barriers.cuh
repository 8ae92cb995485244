// Barriers for a part of a block. It has 16, of which __syncthreads() is number 0.
#pragma once

// Wait until `threads` threads, these included, have come to that barrier.
__device__ __forceinline__ void barrier_wait(unsigned number, unsigned threads) {
    asm volatile("bar.sync %0, %1;" :: "r"(number), "r"(threads) : "memory");
}

// Be counted, and go on.
__device__ __forceinline__ void barrier_arrive(unsigned number, unsigned threads) {
    asm volatile("bar.arrive %0, %1;" :: "r"(number), "r"(threads) : "memory");
}
