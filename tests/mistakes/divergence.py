"""Mistakes in which threads that must act together do not."""

import torch

from tests.mistakes.template import Mistake, blocks, neighbours

TREE = """__shared__ float part[64];
        part[t] = in[i];
        __syncthreads();
        for (int g = {}; g; g /= 2) {{
            if (t < g) {{
                part[t] += part[t + g];
                BUG(__syncthreads(), );  // here
            }}
            BUG(, __syncthreads());
        }}
        if (t == 0) out[i] = part[0];"""


def sums_in_front(x):
    return (blocks(x).sum(1, keepdim=True) * (torch.arange(64) == 0)).flatten()


DIVERGENT = {
    "a barrier inside an unrolled tree's if": Mistake(
        "barrier", TREE.format(32), sums_in_front, ["thread 32 goes round", "line 10"]
    ),
    "a barrier inside a looping tree's if": Mistake(
        "barrier", TREE.format("n / 4"), sums_in_front, ["goes round"]
    ),
    "a barrier inside the guard, after an early return": Mistake(
        "barrier",
        """if (i >= n) return;
        if (t < 40) {
            out[i] = in[i];
            BUG(__syncthreads(), );  // here
        }
        atomicAdd(&out[i], 1);""",
        lambda x: x * ((x - 1) % 64 < 40) + 1,
        ["thread 40 goes round"],
    ),
    "a barrier in a loop that some threads end sooner": Mistake(
        "barrier",
        """float sum = 0;
        _Pragma("unroll 1") for (int j = BUG(t, 0); j < n - 28; j += 64) {
            sum += in[0];
            __syncthreads();  // here
        }
        out[i] = sum;""",
        lambda x: torch.full_like(x, 2),
        ["thread 36 goes round"],
    ),
    "a barrier in a function that only some threads call": Mistake(
        "barrier",
        """if (BUG(t < 32, n)) meet();
        out[i] = in[i];""",
        lambda x: x,
        ["thread 32 goes round"],
        functions="""__device__ __noinline__ void meet() {
            __syncthreads();  // here
        }""",
    ),
    "masks that disagree": Mistake(
        "barrier",
        "out[i] = __shfl_xor_sync(t & 16 ? BUG(~0u, 0xffff0000) : 0xffff, in[i], 1);  // here",
        neighbours,
        ["Thread 16", "0xffffffff", "0x0000ffff"],
    ),
}
