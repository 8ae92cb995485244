#pragma once

// d (16 x 8) += a (16 x 16) @ b (16 x 8). Each register of a and b holds two halves.
__device__ void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Write a warp's 16 x 8 sums at `corner`, in a matrix of n columns.
__device__ void store_sums(float* corner, const float (&d)[4], int n) {
    int lane = threadIdx.x % 32;
    float* mine = corner + lane / 4 * n + lane % 4 * 2;
    *(float2*)mine = make_float2(d[0], d[1]);
    *(float2*)(mine + 8 * n) = make_float2(d[2], d[3]);
}
