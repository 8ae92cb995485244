"""Lesson 6's GEMM against cuBLAS, and its softmax against a copy."""

from collections.abc import Iterator

import torch

from helpers import NeedsGPU, benchmark, device, devices, diff, load
from helpers.tables import Table
from warplab.benches.hgemm import against_cublas

NEEDS_GPU = True
CASES = [(side, torch.float16) for side in (1024, 2048, 3072, 4096, 8192)] + [
    (side, torch.bfloat16) for side in (4096, 8192)
]
WIDTHS = (65536, 131072, 262144, 524288, 100001)


def run() -> Iterator[Table]:
    try:
        devices.require_hopper("This benchmark")
    except NeedsGPU as reason:
        yield Table(["skipped"], [[reason]])
        return
    yield against_cublas(load("hopper/hgemm.py").hgemm_best, CASES)
    yield Table(
        ["columns", "copy GB/s", "softmax × copy", "spread", "torch.softmax × copy"],
        map(_against_a_copy, WIDTHS),
        f"{devices.card_name()}, 512 MiB of float32, medians of 20 interleaved rounds, cold L2.",
    )


def _against_a_copy(width: int) -> list[object]:
    softmax = load("hopper/softmax.py").softmax
    x = torch.randn(2**27 // width, width, device=device)
    y = softmax(x)
    if not (check := diff(y[-8:], x[-8:].double().softmax(1), rtol=1e-5, atol=0)):
        raise RuntimeError(f"softmax at {width}: {check}")
    calls = {"copy": lambda: y.copy_(x), "ours": lambda: softmax(x), "torch": lambda: x.softmax(1)}
    result = benchmark(calls, nbytes=2 * x.nbytes)
    ours, torchs = (f"{result.speedup(name):.3f}" for name in ("ours", "torch"))
    return [width, result.gbps("copy"), ours, f"±{result.spread('ours'):.1%}", torchs]
