"""Attention's scores, q @ k.T, for n rows of 128 halves."""

# Triton reads the annotations of a kernel's parameters, so only tl.constexpr has one.
# mypy: allow-untyped-defs

import triton
import triton.language as tl


@triton.jit
def scores(out, q, k, n, SIDE: tl.constexpr):
    rows = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[:, None]
    columns = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[None, :]
    d = tl.arange(0, 128)
    sums = tl.dot(tl.load(q + rows * 128 + d[None, :]), tl.load(k + columns * 128 + d[:, None]))
    tl.store(out + rows * n + columns, sums.to(tl.float16))
