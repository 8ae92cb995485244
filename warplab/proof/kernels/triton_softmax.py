"""The softmax of each row."""

# Triton reads the annotations of a kernel's parameters, so only tl.constexpr has one.
# mypy: allow-untyped-defs

import triton
import triton.language as tl


@triton.jit
def whole_row(out, x, COLUMNS: tl.constexpr):
    i = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + i)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + i, powers / tl.sum(powers))


@triton.jit
def three_passes(out, x, columns, BLOCK: tl.constexpr):
    i = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    peaks = tl.full((BLOCK,), float("-inf"), tl.float32)
    for start in range(0, columns, BLOCK):
        peaks = tl.maximum(peaks, tl.load(x + i + start))
    peak = tl.max(peaks)
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        sums += tl.exp(tl.load(x + i + start) - peak)
    total = tl.sum(sums)
    for start in range(0, columns, BLOCK):
        tl.store(out + i + start, tl.exp(tl.load(x + i + start) - peak) / total)
