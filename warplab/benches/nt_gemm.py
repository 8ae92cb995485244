"""Lesson 5's NineToothed GEMMs, with the default tiles and tuned, against torch.mm."""

from collections.abc import Iterator

import torch

from helpers import benchmark, device, diff, load
from helpers.tables import Table

NEEDS_GPU = True
ROUNDS = 40
SHAPES = [
    (4096, 4096, 4096),
    (512, 512, 512),
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (8192, 8192, 8192),
    (4000, 4000, 4000),
    (4095, 4095, 4095),
]


def run() -> Iterator[Table]:
    header = ["M × N × K", "torch.mm TFLOP/s", "tuned TFLOP/s", "tuned × torch.mm", "99% interval"]
    yield Table(
        [*header, "default × torch.mm", "torch.mm × itself"],
        [_against_torch(*shape) for shape in SHAPES],
        f"{torch.cuda.get_device_name(device)}, float16, medians of {ROUNDS} interleaved rounds, "
        "cold L2.",
    )


def _against_torch(m: int, n: int, k: int) -> list[object]:
    default = load("nt_gemm/ninetoothed_gemm.py").nt_gemm
    tuned = load("nt_gemm/tuned.py").nt_gemm_tuned
    lhs, rhs = torch.randn(m, k, device=device).half(), torch.randn(k, n, device=device).half()
    expected = lhs.float() @ rhs.float()
    for gemm in (default, tuned):
        if not (check := diff(gemm(lhs, rhs), expected)):
            raise RuntimeError(f"{gemm.__name__} at {m} × {n} × {k}: {check}")
    contenders = {
        "torch": lambda: torch.mm(lhs, rhs),
        "again": lambda: torch.mm(lhs, rhs),
        "default": lambda: default(lhs, rhs),
        "tuned": lambda: tuned(lhs, rhs),
    }
    result = benchmark(contenders, flops=2 * m * n * k, rounds=ROUNDS)
    return [
        f"{m} × {n} × {k}",
        result.tflops("torch"),
        result.tflops("tuned"),
        f"{result.speedup('tuned'):.3f}",
        "{:.3f} to {:.3f}".format(*result.interval("tuned")),
        f"{result.speedup('default'):.3f}",
        f"{result.speedup('again'):.3f}",
    ]
