// A barrier in shared memory that counts arrivals and bytes. It needs sm_90.
// When both counts reach zero a phase is complete, and the barrier resets itself for the next.
#pragma once
#include "cluster.cuh"

struct Barrier {
    uint64_t state;

    // One thread calls this, before a __syncthreads() or cluster_sync().
    __device__ void init(unsigned arrivals) {
        if (arrivals == 0) __trap();  // a phase needs an arrival, and a constant 0 crashes ptxas
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                     :: "r"(shared_address(this)), "r"(arrivals) : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
                     :: "r"(shared_address(this)) : "memory");
    }

    // Arrive at this barrier's twin in another block of the cluster.
    __device__ void arrive_in(unsigned rank) {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];"
                     :: "r"(address_in(rank, this)) : "memory");
    }

    // Arrive, and keep the phase open until TMA has delivered this many bytes.
    __device__ void arrive_and_expect(unsigned bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(shared_address(this)), "r"(bytes) : "memory");
    }

    // Wait until phase 0, 1, 2... is complete. Only the number's lowest bit is compared, and a new
    // barrier counts phase -1 as complete.
    __device__ void wait(unsigned phase) {
        uint32_t done;
        do {
            asm volatile("{ .reg .pred p;"
                         "  mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                         "  selp.b32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(shared_address(this)), "r"(phase % 2) : "memory");
        } while (!done);
    }
};
