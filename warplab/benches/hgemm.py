"""Lesson 3's best kernel against cuBLAS, and the host's cost of a launch."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence

import torch

from helpers import benchmark, device, diff, load
from helpers.tables import Table

Case = tuple[int, torch.dtype]

NEEDS_GPU = True
CASES = [(4096, torch.float16), (4096, torch.bfloat16)] + [
    (side, torch.float16) for side in (1024, 2048, 8192)
]
LAUNCHES = 500  # fewer than the driver queues, so the host never waits for the GPU


def run() -> Iterator[Table]:
    yield against_cublas(load("ablation/hgemm.py").hgemm_best, CASES)
    yield _launch_costs()


def against_cublas(hgemm_best: Callable[..., object], cases: Sequence[Case]) -> Table:
    header = ["size", "dtype", "cuBLAS TFLOP/s", "ours", "spread", "× cuBLAS", "99% interval"]
    return Table(
        [*header, "cuBLAS × itself"],
        [_race(hgemm_best, *case) for case in cases],
        f"{torch.cuda.get_device_name(device)}, medians of 40 interleaved rounds, cold L2.",
    )


def _race(hgemm_best: Callable[..., object], side: int, dtype: torch.dtype) -> list[object]:
    a, b, c = torch.randn(3, side, side, device=device).to(dtype)
    if not (check := diff(hgemm_best(a, b, c), a.float() @ b.float())):
        raise RuntimeError(f"hgemm_best at {side}: {check}")
    contenders = {
        "cuBLAS": lambda: torch.mm(a, b, out=c),
        "again": lambda: torch.mm(a, b, out=c),
        "ours": lambda: hgemm_best(a, b, c),
    }
    result = benchmark(contenders, flops=2 * side**3, rounds=40)
    return [
        f"{side}³",
        str(dtype).removeprefix("torch."),
        result.tflops("cuBLAS"),
        result.tflops("ours"),
        f"±{result.spread('ours'):.1%}",
        f"{result.speedup('ours'):.3f}",
        "{:.3f} to {:.3f}".format(*result.interval("ours")),
        f"{result.speedup('again'):.3f}",
    ]


def _launch_costs() -> Table:
    scale = load("__global__ void scale(float* y, const float* x, float a, int n) {}").scale
    headers = load('#include "ablation/hgemm.cuh"\n__global__ void empty(float* y) {}').empty
    x = torch.zeros(256, device=device)
    launches = {
        "a kernel that follows the GEMM's headers": lambda: headers[1, 256](x),
        "a loaded kernel of four arguments": lambda: scale[1, 256](x, x, 2.0, 256),
        "torch.mul": lambda: torch.mul(x, 2.0, out=x),
    }
    rows = [[name, _host_microseconds(launch)] for name, launch in launches.items()]
    return Table(["one launch of", "host µs"], rows, f"Medians of 9 runs of {LAUNCHES} launches.")


def _host_microseconds(launch: Callable[[], object]) -> float:
    seconds = []
    for _ in range(9):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        seconds.append(time.perf_counter() - started)
    return 1e6 * statistics.median(seconds) / LAUNCHES
