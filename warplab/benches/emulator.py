"""The emulator's speed and peak memory, with tracing and every check on."""

import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from helpers import load, trace
from helpers.tables import Table

NEEDS_GPU = False
REPEATS = 3

_ADD = """
__global__ void add(float* c, const float* a, const float* b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}
"""

Work = tuple[Callable[[], object], Callable[[], None]]  # a launch, and the check of its result


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    instructions: int
    mib_before: int
    mib_peak: int


def _product(gemm: Callable[..., object], m: int, n: int, k: int) -> Work:
    a, b, c = (torch.randn(shape).half() for shape in [(m, k), (k, n), (m, n)])

    def check() -> None:
        torch.testing.assert_close(c.float(), a.float() @ b.float(), rtol=1e-3, atol=1e-2)

    return partial(gemm, a, b, c), check


def _hgemm(m: int, n: int, k: int) -> Work:
    ladder = load("ablation/hgemm.py")
    config, cpu = ladder.ABLATION["A3"], torch.device("cpu")
    _ = ladder.kernel(config, torch.half, cpu).ptx  # compiled before the clock starts
    return _product(lambda *matrices: ladder.hgemm(*matrices, config), m, n, k)


def _hopper(m: int, n: int, k: int) -> Work:
    ladder = load("hopper/hgemm.py")
    _ = ladder.kernel(ladder.BEST).registers
    return _product(ladder.LADDER["overlap"], m, n, k)


def _vector_add(n: int) -> Work:
    a, b, c = torch.randn(3, n)
    launch = load(_ADD, arch="sm_80").add[n // 256, 256]
    return partial(launch, c, a, b, n), lambda: torch.testing.assert_close(c, a + b, rtol=0, atol=0)


# Each size is followed by one with ten times the work.
WORKLOADS: dict[str, Callable[[], Work]] = {
    "A3 HGEMM, 128 × 128 × 128": partial(_hgemm, 128, 128, 128),
    "A3 HGEMM, 256 × 256 × 320": partial(_hgemm, 256, 256, 320),
    "A3 HGEMM, 512 × 512 × 512": partial(_hgemm, 512, 512, 512),
    "A3 HGEMM, 1024 × 1280 × 1024": partial(_hgemm, 1024, 1280, 1024),
    "Hopper's top rung, 512 × 512 × 512": partial(_hopper, 512, 512, 512),
    "Hopper's top rung, 1024 × 1280 × 1024": partial(_hopper, 1024, 1280, 1024),
    "vector add, 1,048,576 floats": partial(_vector_add, 2**20),
    "vector add, 10,485,760 floats": partial(_vector_add, 10 * 2**20),
}


def _peak_mib() -> int:
    """Not `getrusage`, whose figure starts at the parent process's."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024


def run_once(name: str) -> Run:
    torch.manual_seed(0)
    launch, check = WORKLOADS[name]()
    with trace() as t:
        before = _peak_mib()
        start, cpu_start = time.perf_counter(), time.process_time()
        launch()
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = _peak_mib()
    check()
    return Run(seconds, cpu_seconds, t.instructions, before, peak)


def _row(name: str) -> list[object]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        runs = list(pool.map(run_once, [name] * REPEATS))
    return [
        name,
        runs[0].instructions,
        f"{statistics.median(run.seconds for run in runs):.2f}",
        f"{statistics.median(run.cpu_seconds for run in runs):.2f}",
        max(run.mib_before for run in runs),
        max(run.mib_peak for run in runs),
    ]


def run() -> Iterator[Table]:
    yield Table(
        ["launch", "warp instructions", "seconds", "CPU seconds", "MiB before", "peak MiB"],
        map(_row, WORKLOADS),
        note=f"Medians of {REPEATS} fresh processes on {len(os.sched_getaffinity(0))} cores. Each "
        "times its first launch inside trace(), which includes decoding the PTX but not compiling "
        "it, and then checks the result. Memory is the whole process's, torch included.",
    )
