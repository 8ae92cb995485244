"""c = a @ b, for n x n matrices of halves, with sums in float."""

# Triton reads the annotations of a kernel's parameters, so only tl.constexpr has one.
# mypy: allow-untyped-defs

import triton
import triton.language as tl


@triton.jit
def matmul(c, a, b, n, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[:, None]
    columns = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[None, :]
    sums = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, n, DEPTH):
        k = start + tl.arange(0, DEPTH)
        sums += tl.dot(tl.load(a + rows * n + k[None, :]), tl.load(b + k[:, None] * n + columns))
    tl.store(c + rows * n + columns, sums)
