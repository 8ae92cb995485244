"""Mistakes in where a thread reads or writes."""

import torch

from tests.mistakes.template import Mistake, neighbours, reversed_blocks

OUT_OF_BOUNDS = {
    "<= in the guard": Mistake(
        "out-of-bounds",
        "if (BUG(i <= n, i < n)) out[i] = 1;  // here",
        torch.ones_like,
        ["`out`", "100"],
        n=100,
    ),
    "a left neighbour of the first element": Mistake(
        "out-of-bounds",
        "out[i] = in[i] - BUG(in[i - 1], (i ? in[i - 1] : 0));  // here",
        torch.ones_like,
        ["`in`", "-1"],
    ),
    "an unsigned index below zero": Mistake(
        "out-of-bounds",
        """unsigned left = blockIdx.x * blockDim.x + threadIdx.x - 1;
        out[i] = BUG(left >= 0, left < n) ? in[left] : 0;  // here""",
        lambda x: x - 1,
        ["`in`", "unsigned"],
    ),
    "width and height swapped": Mistake(
        "out-of-bounds",
        """int row = i / 8, col = i % 8;
        out[row * BUG(16, 8) + col] = in[i];  // here""",
        lambda x: x,
        ["`out`"],
    ),
    "a float4 over the tail": Mistake(
        "out-of-bounds",
        "if (BUG(4 * i, 4 * i + 3) < n) ((float4*)out)[i] = ((const float4*)in)[i];  // here",
        lambda x: x * (x <= 100),
        ["`in`"],
        n=102,
    ),
    "an atomic on one bin too many": Mistake(
        "out-of-bounds",
        "atomicAdd(&out[(int)in[i] - BUG(0, 1)], 1.0f);  // here",
        torch.ones_like,
        ["`out`", "128"],
    ),
    "one past a shared array, into the next": Mistake(
        "out-of-bounds",
        """__shared__ float first[64], second[64];
        first[t] = in[i], second[t] = 1;
        __syncthreads();
        out[i] = first[BUG(64, 63) - t] * second[63 - t];  // here""",
        reversed_blocks,
        ["first"],
    ),
    "one before a shared array, into the last": Mistake(
        "out-of-bounds",
        """__shared__ float first[64], second[64];
        first[t] = 1, second[t] = in[i];
        __syncthreads();
        out[i] = first[63 - t] * second[BUG(62, 63) - t];  // here""",
        reversed_blocks,
        ["second"],
    ),
    "a tile smaller than the block": Mistake(
        "out-of-bounds",
        """__shared__ float tile[BUG(32, 64)];
        tile[t] = in[i];  // here
        __syncthreads();
        out[i] = tile[t ^ 1];""",
        neighbours,
        ["tile"],
    ),
    "dynamic shared memory sized in elements": Mistake(
        "out-of-bounds",
        """extern __shared__ float tile[];
        if (BUG(true, t < 16)) tile[t] = 1;  // here
        __syncthreads();
        out[i] = tile[t % 16];""",
        torch.ones_like,
        ["tile", "64 bytes"],
        shape=(2, 64, 64),
    ),
    "a null pointer": Mistake(
        "out-of-bounds",
        """const float* volatile from = BUG(nullptr, in);
        out[i] = from[i];  // here""",
        lambda x: x,
        ["null"],
    ),
    "past a constant table": Mistake(
        "out-of-bounds",
        "out[i] = WEIGHTS[t % BUG(5, 4)];  // here",
        lambda x: (x - 1) % 4,
        ["WEIGHTS"],
        functions="__constant__ float WEIGHTS[4] = {0, 1, 2, 3};",
    ),
    "past a local array": Mistake(
        "out-of-bounds",
        """float own[8];
        for (int j = 0; j < 8; j++) own[j] = in[j];
        out[i] = own[(int)in[i] % BUG(9, 8)];  // here""",
        lambda x: x % 8 + 1,
        ["local"],
    ),
    "inside a function that is called": Mistake(
        "out-of-bounds",
        "out[i] = at(in, BUG(i + 1, i));",
        lambda x: x,
        ["`in`"],
        functions="""__device__ __noinline__ float at(const float* p, int i) {
            return p[i];  // here
        }""",
    ),
}

MISALIGNED = {
    "a float4 at an odd element": Mistake(
        "misaligned",
        """float4 v = *(const float4*)(in + BUG(1, 4));  // here
        out[i] = v.x + v.y + v.z + v.w;""",
        lambda x: x[4:8].sum().expand(128),
        ["`in`", "16"],
    ),
    "a float4 in a padded tile": Mistake(
        "misaligned",
        """__shared__ __align__(16) float tile[16][BUG(5, 8)];
        if (t < 16) *(float4*)tile[t] = ((const float4*)in)[blockIdx.x * 16 + t];  // here
        __syncthreads();
        out[i] = tile[t / 4][t % 4];""",
        lambda x: x,
        ["tile"],
    ),
}
