"""What lesson 4 and `warplab bench softmax` time. Each result is checked before it is timed."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from helpers import LimitError, benchmark, device, load, measure
from helpers.estimating.results import Estimate
from helpers.tables import Table
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark
from warplab.lessons.softmax import estimates
from warplab.lessons.softmax.accuracy import RTOL, Softmax, check, compare, relative_error
from warplab.lessons.softmax.estimates import SOLUTION, TUNED
from warplab.unedited import is_edited

FIVE_SHAPES = [(1, 1), (3, 7), (16, 256), (17, 513), (64, 4096)]
ELEMENTS = 2**27  # 512 MiB of float32: far more than any cache holds
WIDTH = 4096
WIDTHS = [256, 1024, 4096, 8192, 16384, 32768, 50257, 131072, 524288]
CHECKED_ROWS = 32
MOST_PER_THREAD = 128


def torch_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, 1)


def course_kernels() -> dict[str, Softmax]:
    return {"tl_softmax": load(SOLUTION).tl_softmax, "tuned": load(TUNED).softmax}


def race(kernels: Mapping[str, Softmax], shape: Sequence[int], rounds: int = 20) -> Benchmark:
    """Time the kernels beside a copy and torch. GB/s counts one read and one write, for all."""
    x = torch.randn(*shape, device=device)
    sample = torch.linspace(0, len(x) - 1, CHECKED_ROWS, dtype=torch.float64).long().to(device)
    for name, kernel in kernels.items():
        if not (result := compare(kernel(x)[sample], x[sample])):
            raise AssertionError(f"{name} is wrong at {shape}: {result.summary}")
    contenders: dict[str, Softmax] = {
        "copy": torch.clone,
        "torch.softmax": torch_softmax,
        **kernels,
    }
    calls = {name: partial(kernel, x) for name, kernel in contenders.items()}
    return benchmark(calls, nbytes=2 * x.nbytes, rounds=rounds)


def race_shapes(shapes: Sequence[tuple[int, int]], rounds: int) -> list[Benchmark]:
    """Both of the course's kernels at each shape. nvcc takes seconds for each: use every core."""
    solution, tuned = load(SOLUTION), load(TUNED)
    plans = {tuned.choose(M, tuned.has_clusters(device)) for _, M in shapes}
    jobs = [partial(solution.tl_softmax.compile, N=N, M=M) for N, M in shapes] + [
        partial((tuned.whole_rows if plan.parts == 1 else tuned.split_rows).compile, plan=plan)
        for plan in plans
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job in [pool.submit(job) for job in jobs]:
            job.result()
    return [race(course_kernels(), shape, rounds) for shape in shapes]


def large(width: int = WIDTH) -> tuple[int, int]:
    return ELEMENTS // width, width


def against_a_copy(name: str, function: Softmax) -> Measurement:
    params = {"name": name, "shape": large()}
    on_gpu = partial(race, {name: function}, large(), 10)
    estimated = partial(estimates.in_torch, name, function, large())
    return measure("softmax-steps", function, params, on_gpu, estimated)


def check_tile(BLOCK_N: int, BLOCK_M: int, threads: int) -> None:
    if (each := BLOCK_N * BLOCK_M // threads) > MOST_PER_THREAD:
        raise LimitError(
            f"Each thread would hold {each:,} elements of the tile, and a thread has at most 255 "
            "registers for everything. Take a smaller tile, or more threads."
        )


def compile_tiles(BLOCK_N: int, BLOCK_M: int, threads: int) -> None:
    check_tile(BLOCK_N, BLOCK_M, threads)
    N, M = large()
    load(SOLUTION).tl_softmax.compile(N=N, M=M, BLOCK_N=BLOCK_N, BLOCK_M=BLOCK_M, threads=threads)


def of_tiles(**tiles: int) -> Measurement:
    kernels = {"tl_softmax": partial(load(SOLUTION).tl_softmax, **tiles)}
    params = {"shape": large(), **tiles}
    estimated = partial(estimates.of_tiles, large(), **tiles)
    return measure("softmax-tiles", SOLUTION, params, partial(race, kernels, large(), 8), estimated)


def by_width() -> Measurement:
    """A Benchmark for each of WIDTHS."""

    def on_gpu() -> list[Benchmark]:
        _require_right_edits()
        return race_shapes([large(width) for width in WIDTHS], 10)

    def estimated() -> Estimate:
        _require_right_edits()
        return estimates.at_shapes([large(width) for width in (256, WIDTH, 32768)])

    return measure(
        "softmax-widths",
        [SOLUTION, TUNED],
        {"elements": ELEMENTS, "widths": WIDTHS},
        on_gpu,
        estimated,
    )


def _require_right_edits() -> None:
    odd = 1003  # and long, for which `tuned` starts its tiles before their rows

    def split_rows(x: torch.Tensor) -> torch.Tensor:
        tuned = load(TUNED)
        return tuned.split_rows(x, tuned.Plan(odd, lanes=32, parts=4))[0]

    kernels = {**course_kernels(), "split_rows": split_rows}
    for file, name, width in (
        (SOLUTION, "tl_softmax", odd),
        (TUNED, "tuned", 300),
        (TUNED, "tuned", odd),
        (TUNED, "split_rows", odd),
    ):
        if is_edited(file) and not (result := check(kernels[name], width)):
            raise AssertionError(f"{name} is wrong on the emulator: {result.summary}")


def five_shapes() -> Table:
    """Errors are found here and now; times come from a GPU, its recording, or the model."""
    timing = measure(
        "softmax-shapes",
        [SOLUTION, TUNED],
        {"shapes": FIVE_SHAPES},
        lambda: race_shapes(FIVE_SHAPES, 30),
        partial(estimates.at_shapes, FIVE_SHAPES),
    )
    return shapes_table(timing.value or [None] * len(FIVE_SHAPES), timing.label, timing.estimate)


def shapes_table(
    results: Sequence[Benchmark | None], label: str, estimate: Estimate | None = None
) -> Table:
    kernels, rows = course_kernels(), []
    for shape, result in zip(FIVE_SHAPES, results, strict=True):
        x = torch.randn(shape, device=device) - 1000  # so that a stray 0 would win
        for name, kernel in kernels.items():
            y = kernel(x)
            verdict, error = "PASS" if compare(y, x) else "FAIL", f"{relative_error(y, x):.1e}"
            times = [result and f"{1000 * result.ms(n):.1f}" for n in (name, "torch.softmax")]
            if estimate:
                key, pair = estimates.label(name, shape), (estimate, estimate.unedited)
                times = [one.microseconds(key) if one and one.knows(key) else None for one in pair]
                times.append(estimate.limit(key))
            rows.append([f"{shape[0]} × {shape[1]}", name, verdict, error, *times])
    speeds = ["GPU time, µs", "torch.softmax, µs"]
    if estimate:
        speeds = ["estimated µs", "unedited, estimated µs", "bound by"]
    return Table(
        ["shape", "kernel", "result", "relative error", *speeds],
        rows,
        note=f"PASS is a relative error under {RTOL:.0e} in every element, for scores near −1,000. "
        + label,
    )
