"""Mistakes in when threads do things, and others that stop a kernel."""

import torch

from tests.mistakes.template import Mistake, block_sums, blocks, neighbours, reversed_blocks

COPY_ASYNC = """
__device__ void copy_async(float* to, const float* from) {
    unsigned address = __cvta_generic_to_shared(to);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"(address), "l"(from) : "memory");
    asm volatile("cp.async.commit_group;");
}
template <int PENDING> __device__ void wait() {
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
}"""

RACES = {
    "no barrier before reading": Mistake(
        "race",
        """__shared__ float tile[64];
        tile[t] = in[i];
        BUG(, __syncthreads());
        out[i] = tile[63 - t];  // here""",
        reversed_blocks,
        ["tile", "__syncthreads"],
    ),
    "no barrier before the next tile": Mistake(
        "race",
        """__shared__ float tile[64];
        float sum = 0;
        for (int start = 0; start < n; start += 64) {
            tile[t] = in[start + t];  // here
            __syncthreads();
            for (int j = 0; j < 64; j++) sum += tile[j];
            BUG(, __syncthreads());
        }
        out[i] = sum;""",
        lambda x: x.sum().expand(128),
        ["tile"],
    ),
    "trusting a warp to run in lock-step": Mistake(
        "race",
        """volatile __shared__ float tile[64];
        tile[t] = in[i];
        BUG(, __syncwarp());
        out[i] = tile[t ^ 1];  // here""",
        neighbours,
        ["tile", "__syncwarp"],
    ),
    "__syncwarp between two warps": Mistake(
        "race",
        """__shared__ float tile[64];
        tile[t] = in[i];
        BUG(__syncwarp(), __syncthreads());
        out[i] = tile[63 - t];  // here""",
        reversed_blocks,
        ["__syncthreads"],
    ),
    "a __syncwarp whose mask leaves the writer out": Mistake(
        "race",
        """__shared__ float tile[64];
        tile[t] = in[i];
        __syncwarp(BUG((t & 16 ? 0xffff0000 : 0xffff), ~0u));
        out[i] = tile[t ^ 16];  // here""",
        lambda x: x.view(-1, 2, 16).flip(1).flatten(),
    ),
    "a fence in place of a barrier": Mistake(
        "race",
        """volatile __shared__ float tile[64];
        tile[t] = in[i];
        BUG(__threadfence_block(), __syncthreads());
        out[i] = tile[63 - t];  // here""",
        reversed_blocks,
        ["__syncthreads"],
    ),
    "a write that only another warp's read can race with": Mistake(
        "race",
        """volatile __shared__ float seen;
        if (t == 0) seen = 1;
        __syncthreads();
        out[i] = seen;
        BUG(__syncwarp(), __syncthreads());
        if (t == 63) seen = 2;  // here""",
        torch.ones_like,
        ["write after read"],
    ),
    "a scan in place": Mistake(
        "race",
        """__shared__ float sums[64];
        sums[t] = in[i];
        for (int s = 1; s < 64; s *= 2) {
            __syncthreads();
            float left = t >= s ? sums[t - s] : 0;
            BUG(, __syncthreads());
            sums[t] += left;  // here
        }
        out[i] = sums[t];""",
        lambda x: blocks(x).cumsum(1).flatten(),
        ["sums"],
    ),
    "+= on one shared total": Mistake(
        "race",
        """__shared__ float total;
        if (t == 0) total = 0;
        __syncthreads();
        BUG(total += in[i], atomicAdd(&total, in[i]));  // here
        __syncthreads();
        out[i] = total;""",
        block_sums,
        ["total", "atomicAdd"],
    ),
    "++ on one shared counter": Mistake(
        "race",
        """__shared__ int count;
        if (t == 0) count = 0;
        __syncthreads();
        BUG(count++, atomicAdd(&count, 1));  // here
        __syncthreads();
        out[i] = count;""",
        lambda x: torch.full_like(x, 64),
        ["count", "atomicAdd"],
    ),
    "no barrier between zeroing and atomics": Mistake(
        "race",
        """__shared__ float total;
        if (t == 0) total = 0;
        BUG(, __syncthreads());
        atomicAdd(&total, in[i]);  // here
        __syncthreads();
        out[i] = total;""",
        block_sums,
        ["total", "Put __syncthreads()"],
    ),
    "different values written together": Mistake(
        "race",
        """__shared__ int flag;
        flag = BUG(t, 1);  // here
        __syncthreads();
        out[i] = flag;""",
        torch.ones_like,
        ["flag"],
    ),
    "two threads on one byte, not one word": Mistake(
        "race",
        """volatile __shared__ char bytes[64];
        bytes[BUG(t / 2, t)] = t;  // here
        out[i] = bytes[BUG(t / 2, t)];""",
        lambda x: (x - 1) % 64,
        ["bytes"],
    ),
    "+= on one total in global memory": Mistake(
        "race",
        "BUG(out[0] += in[i], atomicAdd(out, in[i]));  // here",
        lambda x: x.sum() * (x == 1),
        ["`out`", "atomicAdd"],
    ),
    "an index without blockIdx": Mistake(
        "race", "out[BUG(t, i)] = in[i];  // here", lambda x: x, ["`out`", "blockIdx"]
    ),
    "__syncthreads between two blocks": Mistake(
        "race",
        """out[i] = in[i];
        __syncthreads();
        float other = out[BUG(i ^ 64, i ^ 63)];  // here
        __syncthreads();
        out[i] = other;""",
        reversed_blocks,
        ["of block 1", "second launch"],
    ),
    "cp.async with no wait": Mistake(
        "race",
        """__shared__ float tile[64];
        copy_async(tile + t, in + i);
        BUG(, wait<0>());
        __syncthreads();
        out[i] = tile[63 - t];  // here""",
        reversed_blocks,
        ["cp.async", "wait"],
        functions=COPY_ASYNC,
    ),
    "cp.async with the barrier before the wait": Mistake(
        "race",
        """__shared__ float tile[64];
        copy_async(tile + t, in + i);
        __syncthreads();
        wait<0>();
        out[i] = tile[BUG(63 - t, t)];  // here""",
        lambda x: x,
        ["__syncthreads", "after the wait"],
        functions=COPY_ASYNC,
    ),
    "cp.async with one group too many in flight": Mistake(
        "race",
        """__shared__ float tiles[2][64];
        copy_async(tiles[0] + t, in + i);
        copy_async(tiles[1] + t, in + i);
        wait<1>();
        __syncthreads();
        out[i] = tiles[BUG(1, 0)][63 - t];  // here
        wait<0>();""",
        reversed_blocks,
        ["cp.async"],
        functions=COPY_ASYNC,
    ),
}

OTHERS = {
    "a barrier in each branch": Mistake(
        "barrier",
        """if (t % 2) {
            out[i] = in[i];
            BUG(__syncthreads(), );  // here
            out[i] += in[0];
        } else {
            BUG(__syncwarp(), );  // here
            out[i] = in[i] + 1;
        }""",
        lambda x: x + 1,
    ),
    "a barrier inside a reduction's if": Mistake(
        "barrier",
        """__shared__ float sums[64];
        sums[t] = in[i];
        __syncthreads();
        for (int s = n / 4; s; s /= 2) {
            if (t < s) {
                sums[t] += sums[t + s];
                BUG(__syncthreads(), );  // here
            }
            BUG(, __syncthreads());
        }
        __syncthreads();
        out[i] = sums[0];""",
        block_sums,
    ),
    "a mask with one f too few": Mistake(
        "barrier",
        "out[i] = __shfl_xor_sync(BUG(0xfffffff, 0xffffffff), in[i], 1);  // here",
        neighbours,
        ["mask", "0x0fffffff"],
    ),
    "a loop that never counts down": Mistake(
        "timeout",
        """for (int s = n; s >= BUG(0, 1); s /= 2) out[i] += in[s % 2];  // here""",
        lambda x: torch.full_like(x, 9),
        ["loop"],
    ),
    "a failed assert": Mistake(
        "launch",
        """assert(in[i] < BUG(128, 129));  // here
        out[i] = 1;""",
        torch.ones_like,
        ["assert", "in[i] <"],
    ),
    "timing with clock()": Mistake(
        "unsupported", "out[i] = BUG(clock(), 1);  // here", torch.ones_like, ["clock"]
    ),
}
