"""The launcher of fitted.cuh, whose tiles are cut to fit the problem. Operands are as in hgemm.py."""

from typing import Any

import torch
from torch import Tensor

from helpers import LimitError, TensorMap, load

gemm_shape = load("common/gemm_shapes.py").gemm_shape
C_TYPES = load("ablation/config.py").C_TYPES
card = load("hopper/card.py")
_fits = load("hopper/fit.py")
Fit, BK = _fits.Fit, _fits.BK
FITTED = load("hopper/fitted.cuh", arch="sm_90a")

BAND_ROWS = 2048  # which makes a wave about square
STREAMED_BYTES = (
    32 * 10**6
)  # a B that is larger, and is read once, would only crowd A out of the L2


def kernel(fit: Any, dtype: torch.dtype = torch.float16) -> Any:
    return FITTED[f"fitted_hgemm<{fit.in_cpp(C_TYPES[dtype])}>"]


def adder(fit: Any, dtype: torch.dtype = torch.float16) -> Any:
    """The kernel that adds up the slices."""
    most = next(n for n in (4, 8, 16, 33) if n >= fit.slices)
    return FITTED[f"add_slices<{fit.in_cpp(C_TYPES[dtype])}, {most}>"]


def hgemm(a: Tensor, b: Tensor, c: Tensor, fit: Any, resident: int | None = None) -> Tensor:
    """Any variant of the fitted kernel, exactly as asked. `resident` is as in hgemm.py."""
    m, n, k = gemm_shape(a, b, c)
    if not m * n * k:
        return c.zero_()
    if fit.parts > (steps := -(-k // BK)):
        raise LimitError(f"K = {k} is {steps} steps of {BK}, too few for {fit.parts} parts.")
    compiled, blocks = kernel(fit, a.dtype), fit.tiles(m, n) * fit.split
    if fit.persistent:
        room = resident or min(card.resident(compiled, fit, a.device), card.sms(a.device))
        blocks = card.fewest_blocks(blocks, room, fit.cluster)
    a_rows = fit.bm // fit.across if fit.across > 1 else min(fit.bm, m)
    boxes = (a_rows, BK), (BK // fit.down, 64), (8 if fit.split > 1 else fit.bm, 64)
    band = round(BAND_ROWS / (fit.bm * fit.down))
    streamed = m <= fit.bm * fit.down and b.nbytes > STREAMED_BYTES
    parts = None
    if fit.slices > 1:
        parts = a.new_empty(fit.slices, blocks, fit.bm, fit.bn, dtype=torch.float32)
    launch = compiled[(blocks, fit.slices), fit.threads, fit.shared_bytes]
    launch(*map(TensorMap, (a, b, c), boxes), parts, m, n, k, fit.stages, band, int(streamed))
    if fit.slices > 1:
        adder(fit, a.dtype)[(blocks, fit.bm // 8), 2 * fit.bn](parts, c, m, n, fit.slices, band)
    return c
