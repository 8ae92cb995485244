"""What only a GPU can tell lesson 1. Each function gives a Measurement: live, or recorded.

Sizes are chosen from the card inside each measurement, so that no key depends on the card.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from helpers import devices, hardware
from helpers.comparison import Diff, diff
from helpers.course.measuring import measure
from helpers.cuda.kernel import Kernel
from helpers.hardware import KIB, WARP
from helpers.loading import load
from helpers.timing import turns
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark
from helpers.timing.runner import benchmark
from warplab.lessons.hierarchy import estimates

MIB = KIB * KIB
LINE = 128  # bytes in a cache line
ROUNDS = 10
STREAMED = 256 * MIB  # more than twice any L2, so that the traffic is DRAM's

RUNS = [1, 2, 4, 8, 16, 32, 48, 64, 128]
BUSY_WARPS = [1, 2, 4, 8, 16]
RESIDENT_WARPS = [1, 2, 4, 8, 16, 32, 48, 64]
LOADS = [1, 2, 4, 8]
BLOCK_WARPS = [1, 2, 4, 8, 16, 32]
STRIDES = [1, 2, 3, 4, 8, 16, 32]
VECTORS = {1: "float", 2: "float2", 4: "float4"}


def _properties() -> Any:
    return torch.cuda.get_device_properties(devices.device)


def _limits() -> hardware.Generation:
    return hardware.generation(devices.sm_of(devices.device))


def _zeros(n: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.zeros(n, dtype=dtype, device=devices.device)


def _random(nbytes: int) -> torch.Tensor:
    return torch.rand(nbytes // 4, device=devices.device)


def card() -> Measurement:
    """What the card says about itself."""

    def ask() -> dict[str, Any]:
        gpu = _properties()
        return {
            "name": gpu.name,
            "sm": devices.sm_of(devices.device),
            "sms": gpu.multi_processor_count,
            "warps": gpu.max_threads_per_multi_processor // WARP,
            "registers": gpu.regs_per_multiprocessor,
            "shared": gpu.shared_memory_per_multiprocessor,
            "l2": gpu.L2_cache_size,
            "dram": gpu.total_memory,
            "ghz": gpu.clock_rate / 1e6,
            # The memory's clock is in kHz, and each of its wires carries two bits a cycle.
            "gbps": 2 * gpu.memory_clock_rate * gpu.memory_bus_width / 8 / 1e6,
        }

    return measure("hierarchy-card", [], {}, ask)


def _cycles(kernel: Kernel, threads: int, steps: int) -> float:
    """Cycles for each step of a kernel of arithmetic.cu, in one block."""
    out, cycles = _zeros(threads), _zeros(1, torch.int64)
    for _ in range(2):  # the first launch also fetches the instructions
        kernel[1, threads](out, cycles, steps)
    return int(cycles) / steps


def busy_warps() -> Measurement:
    """Cycles for one block of w warps, in which each warp does the same multiply-adds."""
    kernel, steps, sums = load("hierarchy/arithmetic.cu").keep_busy, 4096, 8

    def run() -> dict[str, Any]:
        cycles = [round(steps * _cycles(kernel, w * WARP, steps)) for w in BUSY_WARPS]
        return {"warps": BUSY_WARPS, "cycles": cycles, "instructions": steps * sums}

    return measure("hierarchy-schedulers", kernel, {"steps": steps}, run)


def waves(blocks_per_sm: float, extra_blocks: int) -> Measurement:
    """The SM, start and end (in microseconds) of each block, when an SM holds one at a time."""
    kernel, threads, steps = load("hierarchy/waves.cu").clock_in, 256, 20_000

    def run() -> dict[str, Any]:
        sms = _properties().multi_processor_count
        blocks = int(blocks_per_sm * sms) + extra_blocks
        out, log = _zeros(blocks * threads), _zeros(3 * blocks, torch.int64)
        for _ in range(2):
            kernel[blocks, threads, _limits().shared_per_block](out, log, steps)
        sm, start, end = log.view(-1, 3).cpu().T
        times = [((t - start.min()).double() / 1000).round(decimals=1) for t in (start, end)]
        # SMs are not always numbered without gaps.
        rank = sm.unique(return_inverse=True)[1]
        return {"sms": sms, "sm": rank, "start": times[0], "end": times[1]}

    params = {"blocks_per_sm": blocks_per_sm, "extra_blocks": extra_blocks, "steps": steps}
    return measure("hierarchy-waves", kernel, params, run)


def divergence(kernel: Kernel, chosen: int = 8) -> Measurement:
    """A Benchmark of `kernel(out, a, b, run, steps)`, with a contender for each run. An edited
    kernel is estimated at the `chosen` run, and at 32."""
    blocks, threads, steps = 4096, 256, 1024

    def run() -> Benchmark:
        out, a, b = (_random(4 * blocks * threads) for _ in range(3))
        calls = {str(n): partial(kernel[blocks, threads], out, a, b, n, steps) for n in RUNS}
        return benchmark(calls, baseline="32", rounds=ROUNDS)

    runs = sorted({chosen, WARP})
    estimated = partial(estimates.divergence, kernel, runs, (blocks, threads), steps)
    return measure("hierarchy-divergence", kernel, {"runs": RUNS, "steps": steps}, run, estimated)


def ring(nbytes: int, device: torch.device) -> torch.Tensor:
    """A table in which `at = table[at]`, from 0, visits every cache line once in random order."""
    per_line = LINE // 4
    order = per_line * torch.randperm(nbytes // LINE, device=device)
    table = torch.zeros(nbytes // 4, dtype=torch.int32, device=device)
    table[order] = order.roll(-1).int()
    return table


def _check_trail(table: list[int], steps: int, reached: int) -> None:
    at = 0
    for _ in range(steps):
        at = table[at]
    if reached != at:
        raise RuntimeError(f"`chase` left the trail: it ended at element {reached}, not {at}.")


def latency() -> Measurement:
    """Cycles for each dependent load, against the bytes that the loads range over."""
    lib, chain = load("hierarchy/chase.cu"), load("hierarchy/arithmetic.cu").chain
    steps = 8192
    sizes = [base * 2**power * KIB for power in range(1, 18) for base in (2, 3)][:-1]

    def walk(nbytes: int, shared: int = 0) -> float:
        result = _zeros(2, torch.int64)
        warm_up = min(nbytes, 2 * _properties().L2_cache_size) // LINE
        table = ring(nbytes, devices.device)
        with turns.turn_on(turns.card_in_use()):  # the clock would count another's benchmark too
            lib.chase[1, 1, shared](table, result, warm_up, steps)
            cycles, reached = result.tolist()
        if nbytes == sizes[0]:
            _check_trail(table.tolist(), warm_up + steps, reached)
        return round(cycles / steps, 1)

    def run() -> dict[str, Any]:
        cycles = [walk(nbytes) for nbytes in sizes]
        claimed = _limits().shared_per_block
        result = _zeros(2, torch.int64)
        lib.chase_shared[1, 1](ring(4 * KIB, devices.device), result, KIB, steps)
        return {
            "bytes": sizes,
            "cycles": cycles,
            "crowded": [walk(nbytes, claimed) for nbytes in sizes if nbytes <= MIB],
            "claimed": claimed,
            "shared": round(int(result[0]) / steps, 1),
            "arithmetic": round(_cycles(chain, 1, steps), 1),
            "l2": _properties().L2_cache_size,
            "ghz": _properties().clock_rate / 1e6,
        }

    return measure("hierarchy-latency", [lib, chain], {"steps": steps, "sizes": sizes}, run)


def _add_up(kernel: Kernel, x: torch.Tensor, warps: int, block_warps: int) -> Callable[[], None]:
    """A launch with just enough blocks to give each SM `warps` warps."""
    blocks = _properties().multi_processor_count * warps // block_warps
    totals = _zeros(blocks * block_warps * WARP)
    return partial(kernel[blocks, block_warps * WARP], totals, x, len(x))


def check_streams() -> dict[str, Diff]:
    """The kernels that `latency_hiding` and `block_sizes` time, each tried on a small tensor."""
    x, threads = _random(4 * 1056), 96
    results = {}
    for name in (f"add_up<{loads}>" for loads in LOADS):
        totals = _zeros(threads)
        load("hierarchy/add_up.cu")[name][3, WARP](totals, x, len(x))
        results[name] = diff(totals, x.view(-1, threads).sum(0))
    y = torch.zeros_like(x)
    load("hierarchy/copy.cu").copy_one[len(x) // threads, threads](y, x)
    return results | {"copy_one": diff(y, x)}


def latency_hiding() -> Measurement:
    """A Benchmark of add_up with a contender "warps,loads" for each pair that the card allows."""
    lib = load("hierarchy/add_up.cu")

    def run() -> dict[str, Any]:
        x = _random(STREAMED)
        calls = {
            f"{warps},{loads}": _add_up(lib[f"add_up<{loads}>"], x, warps, min(warps, 16))
            for warps in RESIDENT_WARPS
            for loads in LOADS
            if warps <= _limits().warps
        }
        timing = benchmark(calls, nbytes=STREAMED, rounds=ROUNDS)
        return {"timing": timing, "sms": _properties().multi_processor_count}

    params = {"warps": RESIDENT_WARPS, "loads": LOADS}
    return measure(
        "hierarchy-hiding", lib, params, run, partial(estimates.latency_hiding, STREAMED)
    )


def block_sizes() -> Measurement:
    """Two Benchmarks over warps a block: "long" is add_up at 32 warps an SM, "short" a copy."""
    lib, copy = load("hierarchy/add_up.cu"), load("hierarchy/copy.cu").copy_one

    def run() -> dict[str, Benchmark]:
        x = _random(STREAMED)
        y, warps = torch.empty_like(x), len(x) // WARP
        long = {str(w): _add_up(lib["add_up<8>"], x, 32, w) for w in BLOCK_WARPS}
        short = {str(w): partial(copy[warps // w, w * WARP], y, x) for w in BLOCK_WARPS}
        return {
            "long": benchmark(long, nbytes=STREAMED, rounds=ROUNDS),
            "short": benchmark(short, nbytes=2 * STREAMED, rounds=ROUNDS),
        }

    estimated = partial(estimates.block_sizes, STREAMED)
    return measure("hierarchy-blocks", [lib, copy], {"warps": BLOCK_WARPS}, run, estimated)


def bandwidth(lib: Any, offset: int, chosen: tuple[int, int] = (1, 4)) -> Measurement:
    """A Benchmark of `lib["pick<T>"](out, x, stride, offset)`: "floats,stride" for each pair.
    An edited kernel is estimated at the `chosen` pair, and at its stride 1."""
    threads = 256

    def run() -> Benchmark:
        x, out = _random(4 * STREAMED + 16 * offset), _zeros(STREAMED // 4)
        calls, useful = {}, {}
        for floats, vector in VECTORS.items():
            for stride in STRIDES:
                blocks = min(STREAMED, 4 * STREAMED // stride) // (4 * floats * threads)
                launch = lib[f"pick<{vector}>"][blocks, threads]
                calls[f"{floats},{stride}"] = partial(launch, out, x, stride, offset)
                useful[f"{floats},{stride}"] = 2 * 4 * floats * blocks * threads
        return benchmark(calls, nbytes=useful, rounds=ROUNDS)

    estimated = partial(
        estimates.bandwidth, lib, VECTORS[chosen[0]], sorted({1, chosen[1]}), offset
    )
    params = {"offset": offset, "strides": STRIDES}
    return measure("hierarchy-coalescing", lib, params, run, estimated)


def copies() -> Measurement:
    """A Benchmark of one tensor's copy from the computer's memory, and within the GPU's."""

    def run() -> Benchmark:
        x = _random(STREAMED)
        host, y = x.cpu().pin_memory(), torch.empty_like(x)
        calls = {
            "from the CPU's memory, by DMA": partial(y.copy_, host, non_blocking=True),
            "from the GPU's own DRAM": partial(y.copy_, x),
        }
        return benchmark(calls, nbytes=STREAMED, rounds=ROUNDS)

    return measure("hierarchy-copies", [], {"bytes": STREAMED}, run)
