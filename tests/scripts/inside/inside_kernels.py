import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x, y, n, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, 2 * tl.load(x + at, at < n), at < n)


@triton.jit
def product_kernel(a, b, c, K: tl.constexpr):
    """64 rows and columns."""
    at, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + at[:, None] * K + k + at)
        total = tl.dot(left, tl.load(b + (k + at[:, None]) * 64 + at), total)
    tl.store(c + at[:, None] * 64 + at, total)


def double(x):
    assert x.is_cuda
    y = torch.empty_like(x)
    double_kernel[(triton.cdiv(x.numel(), 128),)](x, y, x.numel(), 128)
    return y
