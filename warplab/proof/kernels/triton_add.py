"""out = x + y."""

# Triton reads the annotations of a kernel's parameters, so only tl.constexpr has one.
# mypy: allow-untyped-defs

import triton
import triton.language as tl


@triton.jit
def add(out, x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)
