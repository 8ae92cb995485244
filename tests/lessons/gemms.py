"""Checking a GEMM launcher, and that it writes nothing beside C."""

import torch

from helpers import diff

GUARD = 64


def check(function, m, n, k, place="cpu", dtype=torch.float16):
    a, b = (torch.randn(shape, device=place).to(dtype) for shape in ((m, k), (k, n)))
    memory = a.new_full((m * n + 2 * GUARD,), torch.nan)
    c = function(a, b, memory[GUARD:-GUARD].view(m, n))
    assert diff(c, a.float() @ b.float()), (m, n, k)
    assert memory[:GUARD].isnan().all() and memory[-GUARD:].isnan().all()
    return a, b, c
