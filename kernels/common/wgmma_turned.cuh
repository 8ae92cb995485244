// wgmma turned round, so that its free dimension, any multiple of 8 up to 256, is the rows of C.
// It computes C^T = B^T @ A^T from the same tiles in shared memory. It needs sm_90a.
#pragma once
#include "wgmma.cuh"

// SUM_N(X) lists the N / 2 registers of the sum, which are operands 3 and up of the inline PTX.
#define SUM_8(X) X(3, 4, 5, 6)
#define SUM_16(X) SUM_8(X) X##_MORE(7, 8, 9, 10)
#define SUM_24(X) SUM_16(X) X##_MORE(11, 12, 13, 14)
#define SUM_32(X) SUM_24(X) X##_MORE(15, 16, 17, 18)
#define SUM_40(X) SUM_32(X) X##_MORE(19, 20, 21, 22)
#define SUM_48(X) SUM_40(X) X##_MORE(23, 24, 25, 26)
#define SUM_56(X) SUM_48(X) X##_MORE(27, 28, 29, 30)
#define SUM_64(X) SUM_56(X) X##_MORE(31, 32, 33, 34)
#define SUM_72(X) SUM_64(X) X##_MORE(35, 36, 37, 38)
#define SUM_80(X) SUM_72(X) X##_MORE(39, 40, 41, 42)
#define SUM_88(X) SUM_80(X) X##_MORE(43, 44, 45, 46)
#define SUM_96(X) SUM_88(X) X##_MORE(47, 48, 49, 50)
#define SUM_104(X) SUM_96(X) X##_MORE(51, 52, 53, 54)
#define SUM_112(X) SUM_104(X) X##_MORE(55, 56, 57, 58)
#define SUM_120(X) SUM_112(X) X##_MORE(59, 60, 61, 62)
#define SUM_128(X) SUM_120(X) X##_MORE(63, 64, 65, 66)
#define SUM_136(X) SUM_128(X) X##_MORE(67, 68, 69, 70)
#define SUM_144(X) SUM_136(X) X##_MORE(71, 72, 73, 74)
#define SUM_152(X) SUM_144(X) X##_MORE(75, 76, 77, 78)
#define SUM_160(X) SUM_152(X) X##_MORE(79, 80, 81, 82)
#define SUM_168(X) SUM_160(X) X##_MORE(83, 84, 85, 86)
#define SUM_176(X) SUM_168(X) X##_MORE(87, 88, 89, 90)
#define SUM_184(X) SUM_176(X) X##_MORE(91, 92, 93, 94)
#define SUM_192(X) SUM_184(X) X##_MORE(95, 96, 97, 98)
#define SUM_200(X) SUM_192(X) X##_MORE(99, 100, 101, 102)
#define SUM_208(X) SUM_200(X) X##_MORE(103, 104, 105, 106)
#define SUM_216(X) SUM_208(X) X##_MORE(107, 108, 109, 110)
#define SUM_224(X) SUM_216(X) X##_MORE(111, 112, 113, 114)
#define SUM_232(X) SUM_224(X) X##_MORE(115, 116, 117, 118)
#define SUM_240(X) SUM_232(X) X##_MORE(119, 120, 121, 122)
#define SUM_248(X) SUM_240(X) X##_MORE(123, 124, 125, 126)
#define SUM_256(X) SUM_248(X) X##_MORE(127, 128, 129, 130)
#define SUM_TEXT(a, b, c, e) "%" #a ",%" #b ",%" #c ",%" #e
#define SUM_TEXT_MORE(...) "," SUM_TEXT(__VA_ARGS__)
#define SUM_OPERANDS(a, ...) WGMMA_D4(a - 3)
#define SUM_OPERANDS_MORE(...) , SUM_OPERANDS(__VA_ARGS__)
#define TURNED_OF(N, TYPES) \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %2, 0;" \
                 "  wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPES \
                 "  {" SUM_##N(SUM_TEXT) "}, %0, %1, add, 1, 1, 1, 0; }"  /* 1, 0: B is [K, N] */ \
                 : "+l"(b), "+l"(a), "+r"(add), SUM_##N(SUM_OPERANDS) :: "memory")
#define TURNED(N) \
    if constexpr (2 * REGS == N) { \
        if constexpr (cuda::std::is_same_v<T, half>) TURNED_OF(N, "f16.f16"); \
        else TURNED_OF(N, "bf16.bf16"); \
    }

// Start d (64 x ROWS) = the transpose of a (ROWS x 16) @ b (16 x 64), plus d if `add`.
template <class T, int REGS>
__device__ __forceinline__ void wgmma_turned(float (&d)[REGS], uint64_t a, uint64_t b, int add) {
    static_assert(REGS % 4 == 0 && REGS <= 128, "the rows are a multiple of 8, up to 256");
    TURNED(8) TURNED(16) TURNED(24) TURNED(32) TURNED(40) TURNED(48) TURNED(56) TURNED(64)
    TURNED(72) TURNED(80) TURNED(88) TURNED(96) TURNED(104) TURNED(112) TURNED(120) TURNED(128)
    TURNED(136) TURNED(144) TURNED(152) TURNED(160) TURNED(168) TURNED(176) TURNED(184) TURNED(192)
    TURNED(200) TURNED(208) TURNED(216) TURNED(224) TURNED(232) TURNED(240) TURNED(248) TURNED(256)
}

// Store two 8 x 8 matrices, each transposed. Lane l < 16 gives the address of row l % 8 of matrix l / 8.
__device__ __forceinline__ void stmatrix_turned(void* row, uint32_t first, uint32_t second) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1,%2};"
                 :: "r"(shared_address(row)), "r"(first), "r"(second) : "memory");
}
