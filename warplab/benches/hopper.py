"""Lesson 6's GEMM against cuBLAS, and its softmax against a copy."""

from collections.abc import Iterator
from statistics import geometric_mean

import torch

from helpers import NeedsGPU, benchmark, device, devices, diff, load
from helpers.tables import Table
from helpers.timing.results import Benchmark
from warplab.benches.hgemm import against_cublas

NEEDS_GPU = True
CASES = [(side, dtype) for dtype in (torch.float16, torch.bfloat16) for side in (4096, 8192)]
SQUARES = [(side, side, side) for side in range(1024, 8193, 256)]
# A layer's weights as N and K, and the numbers of rows that go through it.
LAYERS = {
    "attention's output, width 4,096": (4096, 4096, (16, 32, 64, 128, 512, 2048)),
    "Q, K and V, width 4,096": (12288, 4096, (16, 128, 1024)),
    "grouped K or V, width 4,096": (1024, 4096, (16, 256)),
    "feed-forward up, width 4,096": (14336, 4096, (16, 256, 4096)),
    "feed-forward down, width 4,096": (4096, 14336, (16, 64, 256, 1024)),
    "feed-forward down, width 8,192": (8192, 28672, (32, 512)),
    "vocabulary of 32,000": (32000, 4096, (16, 512)),
    "feed-forward up, width 768": (3072, 768, (128, 8192)),
    "feed-forward down, width 768": (768, 3072, (128, 8192)),
    "gradient of the weights, width 768": (3072, 16384, (768,)),
    "gradient of the weights, width 1,024": (1024, 16384, (1024,)),
}
WIDTHS = (65536, 131072, 262144, 524288, 32767, 50257, 100001, 151937, 262143, 524287)


def run() -> Iterator[Table]:
    try:
        devices.require_hopper("This benchmark")
    except NeedsGPU as reason:
        yield Table(["skipped"], [[reason]])
        return
    yield against_cublas(load("hopper/hgemm.py").hgemm_best, CASES)
    yield from _sweep()
    yield Table(
        ["columns", "copy GB/s", "softmax × copy", "spread", "torch.softmax × copy"],
        map(_against_a_copy, WIDTHS),
        f"{devices.card_name()}, 512 MiB of float32, medians of 20 interleaved rounds, cold L2.",
    )


def _sweep() -> Iterator[Table]:
    layers = [(m, n, k, name) for name, (n, k, rows) in LAYERS.items() for m in rows]
    groups = {"squares": [(*shape, "square") for shape in SQUARES], "layers": layers}
    ratios: dict[str, dict[str, float]] = {}
    for group, shapes in groups.items():
        rows, ratios[group] = [], {}
        for m, n, k, name in shapes:
            result, shape = _race(m, n, k), f"{m} × {n} × {k}"
            ratios[group][shape] = ratio = result.speedup("ours")
            interval = "{:.3f} to {:.3f}".format(*result.interval("ours"))
            rows.append([shape, name, 1000 * result.ms("cuBLAS"), f"{ratio:.3f}", interval])
        yield Table(["M × N × K", "is", "cuBLAS, µs", "× cuBLAS", "99% interval"], rows)
    ratios["all"] = ratios["squares"] | ratios["layers"]
    yield Table(
        ["shapes", "count", "geometric mean", "least", "at", "under 0.95"],
        [_summary(group, of) for group, of in ratios.items()],
        f"{devices.card_name()}, float16, medians of 20 interleaved rounds, cold L2.",
    )


def _summary(group: str, ratios: dict[str, float]) -> list[object]:
    worst, mean = min(ratios, key=ratios.__getitem__), geometric_mean(ratios.values())
    behind = sum(ratio < 0.95 for ratio in ratios.values())
    return [group, len(ratios), f"{mean:.3f}", f"{ratios[worst]:.3f}", worst, behind]


def _race(m: int, n: int, k: int) -> Benchmark:
    ours = load("hopper/hgemm.py").hgemm_best
    a, b, c = (torch.randn(shape, device=device).half() for shape in ((m, k), (k, n), (m, n)))
    if not (check := diff(ours(a, b, c), a.float() @ b.float())):
        raise RuntimeError(f"hgemm_best at {m} x {n} x {k}: {check}")
    return benchmark({"cuBLAS": lambda: torch.mm(a, b, out=c), "ours": lambda: ours(a, b, c)})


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
