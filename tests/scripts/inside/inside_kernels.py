import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x, y, n, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, 2 * tl.load(x + at, at < n), at < n)


def double(x):
    assert x.is_cuda
    y = torch.empty_like(x)
    double_kernel[(triton.cdiv(x.numel(), 128),)](x, y, x.numel(), 128)
    return y
