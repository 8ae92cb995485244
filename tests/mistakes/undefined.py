"""Mistakes that read a value which nothing has set. `// used` marks where it comes to matter."""

import torch

from tests.mistakes.template import Mistake, block_sums, blocks, reversed_blocks


def block_maxima(x):
    return blocks(x).amax(1).repeat_interleave(64)


UNDEFINED = {
    "shared memory that half the block wrote": Mistake(
        "undefined",
        """__shared__ float tile[64];
        if (t < BUG(32, 64)) tile[t] = in[i];
        __syncthreads();
        out[i] = tile[63 - t];  // here""",
        reversed_blocks,
        ["Thread 0 of block 0", "`tile` at byte 252", "`out`"],
    ),
    "a maximum over more warps than there are": Mistake(
        "undefined",
        """__shared__ float of_warp[32];
        float v = in[i];
        for (int d = 16; d; d /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
        if (t % 32 == 0) of_warp[t / 32] = v;
        __syncthreads();
        v = of_warp[t % 32];  // here
        for (int d = BUG(16, 1); d; d /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
        out[i] = __shfl_sync(~0u, v, 0);  // used""",
        block_maxima,
        ["`of_warp`"],
    ),
    "a clamped blur with no halo": Mistake(
        "undefined",
        """__shared__ float row[65];
        row[t] = in[i];
        if (BUG(false, t == 0)) row[64] = in[i + 63] + 1;
        __syncthreads();
        float sum = row[t] + row[t + 1];  // here
        out[i] = fminf(fmaxf(sum, 0.f), 1000.f);  // used""",
        lambda x: 2 * x + 1,
        ["Thread 63", "byte 256"],
    ),
    "a histogram that was not zeroed": Mistake(
        "undefined",
        """__shared__ int bins[64];
        BUG(, bins[t] = 0);
        __syncthreads();
        atomicAdd(&bins[t / 2], 1);  // here
        __syncthreads();
        atomicAdd(&out[i], (float)bins[t / 2]);  // used""",
        lambda x: torch.full_like(x, 2),
        ["`bins`", "zeros"],
    ),
    "a flag that only a hit sets": Mistake(
        "undefined",
        """__shared__ bool found;
        if (BUG(false, t == 0)) found = false;
        __syncthreads();
        if (in[i] < 0) found = true;
        __syncthreads();
        bool stop = *(volatile bool*)&found;  // here
        if (stop) return;  // used
        out[i] = in[i];""",
        lambda x: x,
        ["`found`", "branch"],
    ),
    "an index that was never written, kept in range": Mistake(
        "undefined",
        """__shared__ int order[64];
        if (t < BUG(32, 64)) order[t] = i;
        __syncthreads();
        int j = order[63 - t];  // here
        out[i] = in[min(j, n - 1)];  // used""",
        reversed_blocks,
        ["`order`", "address"],
    ),
    "counts in a local array that was half zeroed": Mistake(
        "undefined",
        """int counts[32];
        for (int j = 0; j < n / BUG(8, 4); j++) counts[j] = 0;
        counts[(int)in[i] % 32] += 1;  // here
        out[i] = counts[(int)in[i ^ 32] % 32];  // used""",
        torch.ones_like,
        ["local array"],
    ),
    "a sum that starts from nothing": Mistake(
        "undefined",
        """float sum BUG(, = 0);
        _Pragma("unroll 1") for (int j = 0; j < n / 2; j++) sum += in[i - t + j];  // here
        out[i] = sum;  // used""",
        block_sums,
        ["never given a value"],
    ),
    "a shuffle from lanes that have returned": Mistake(
        "undefined",
        """if (BUG(i >= 100, false)) return;
        out[i] = __shfl_down_sync(~0u, in[i] - in[i % n], 1);  // here""",
        torch.zeros_like,
        ["Thread 35 of block 1", "lane 4", "left the kernel"],
    ),
    "a warp's maximum in a block of 16": Mistake(
        "undefined",
        """int v = in[i];
        for (int d = BUG(16, 8); d; d /= 2) v = max(v, __shfl_down_sync(~0u, v, d));  // here
        out[i] = __shfl_sync(~0u, v, 0);  // used""",
        lambda x: torch.full_like(x, 16),
        ["whole warps"],
        shape=(1, 16),
        n=16,
    ),
    "a sum among 8 lanes that starts 16 apart": Mistake(
        "undefined",
        """if (t >= 8) return;
        float s = in[t];
        for (int d = BUG(16, 4); d; d /= 2) s += __shfl_down_sync(0xff, s, d);  // here
        if (t == 0) out[0] = s;  // used""",
        lambda x: x.sum() * (x == 1),
        ["not in the shuffle's mask"],
        shape=(1, 32),
        n=8,
    ),
    "a shuffle from the other half's mask": Mistake(
        "undefined",
        "out[i] = __shfl_xor_sync(t & 16 ? 0xffff0000 : 0xffff, in[i], BUG(16, 8));  // here",
        lambda x: x.view(-1, 2, 8).flip(1).flatten(),
        ["lane 16", "not in the shuffle's mask"],
    ),
}
