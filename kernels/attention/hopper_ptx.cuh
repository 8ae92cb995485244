// The forms of Hopper's instructions that attention needs and a GEMM does not. They need sm_90a.
#pragma once
#include "common/tma.cuh"
#include "common/wgmma.cuh"

// tma_load and tma_store for [heads, length, D]. A box ends with its head: it never reaches the next.
__device__ __forceinline__ void tma_load(
        void* shared, const CUtensorMap& map, int head, int row, int col, Barrier& arrived) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];"
                 :: "r"(shared_address(shared)), "l"(&map), "r"(col), "r"(row), "r"(head),
                    "r"(shared_address(&arrived)) : "memory");
}

__device__ __forceinline__ void tma_store(
        const CUtensorMap& map, int head, int row, int col, const void* shared) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
                 :: "l"(&map), "r"(col), "r"(row), "r"(head), "r"(shared_address(shared)) : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

#define WGMMA_HELD_OF(TYPES, N, SUM, A_B, ADD, B_IS_KN_, ...) \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, " ADD ", 0;" \
                 "  wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPES \
                 "  {" SUM "}, " A_B ", add, 1, 1, " B_IS_KN_ "; }" \
                 : __VA_ARGS__ : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(add)), \
                   "n"(int(B_IS_KN)) : "memory")
#define WGMMA_HELD(N, ...) \
    if constexpr (8 * PIECES == N && cuda::std::is_same_v<T, half>) WGMMA_HELD_OF("f16.f16", N, __VA_ARGS__); \
    else if constexpr (8 * PIECES == N) WGMMA_HELD_OF("bf16.bf16", N, __VA_ARGS__)

// wgmma with A held in registers: each warp has 16 rows, as for mma. B is [K, N], or else [N, K].
// `a` must not change until the wait.
template <class T, bool B_IS_KN, int PIECES>
__device__ __forceinline__ void wgmma_held(
        float (&sum)[PIECES][4], const uint32_t (&a)[4], uint64_t b, bool add) {
    static_assert(PIECES == 8 || PIECES == 16, "N is 64 or 128");
    float* d = sum[0];
    WGMMA_HELD(64, WGMMA_0, "{%32, %33, %34, %35}, %36", "%37", "%38", WGMMA_D(0));
    WGMMA_HELD(128, WGMMA_0 "," WGMMA_32, "{%64, %65, %66, %67}, %68", "%69", "%70",
               WGMMA_D(0), WGMMA_D(32));
}

// Keep the compiler from moving a use of these registers across this point.
template <int PIECES>
__device__ __forceinline__ void pin(float (&sum)[PIECES][4]) {
    #pragma unroll
    for (int i = 0; i < 4 * PIECES; ++i) asm volatile("" : "+f"(sum[i / 4][i % 4]) :: "memory");
}

// Wait for the batch that writes `sum`, though the PENDING newer ones may still be under way.
template <int PENDING, int PIECES>
__device__ __forceinline__ void wgmma_wait_for(float (&sum)[PIECES][4]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory");
    pin(sum);
}
