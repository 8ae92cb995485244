"""The GPU's half of lesson 5's experiments. Each checks the products, then times them."""

import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import torch

from helpers import LimitError, NeedsGPU, benchmark, devices, load
from helpers.dsl import ninetoothed_adapter, triton_adapter
from helpers.dsl.triton_adapter import compiled_by
from helpers.timing.results import Benchmark
from warplab.lessons.nt_gemm.counts import TRACED, check_product, costs, matrices

SIDE = 4096
PEER = "torch.mm"
CALLS_IN_A_ROW = 50  # fewer than the driver queues

Gemm = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def multiply_instruction(code: str) -> str:
    """How this PTX or CUDA multiplies."""
    code = re.sub(r"^\s*(#include|\.file|//).*", "", code, flags=re.M)
    spellings = {"tcgen05": r"tcgen05[._]?mma", "wgmma": r"wgmma[._]", "mma.sync": r"mma[._]sync"}
    found = (name for name, spelling in spellings.items() if re.search(spelling, code))
    return next(found, "no tensor cores")


def has_tensor_cores(sm: int) -> bool:
    """Whether Triton uses them. Without, it unrolls a tile into thousands of multiply-adds, and
    the assembler takes half a minute over a large one."""
    return sm >= 80


def require_tensor_cores() -> None:
    """Raise NeedsGPU, so that the recording stands in, before anything large is compiled."""
    devices.require_gpu("Timing a kernel")
    if not has_tensor_cores(sm := devices.sm_of(devices.device)):
        raise NeedsGPU(f"Triton does not use the tensor cores of an sm_{sm} card.")
    triton_adapter.require_gpu("Timing a kernel")


def _calls(gemms: Mapping[str, Gemm], *inputs: torch.Tensor) -> dict[str, Callable[[], object]]:
    everyone: dict[str, Gemm] = {PEER: torch.mm, **gemms}
    return {name: partial(gemm, *inputs) for name, gemm in everyone.items()}


def against_torch(gemms: Mapping[str, Gemm], side: int = SIDE, rounds: int = 20) -> Benchmark:
    """Functions that return lhs @ rhs, interleaved with torch.mm on square matrices."""
    require_tensor_cores()
    lhs, rhs, _ = matrices(side, side, side)
    for name, gemm in gemms.items():
        check_product(name, gemm(lhs, rhs), lhs, rhs)
    calls = _calls(gemms, lhs, rhs)
    return benchmark(calls, flops=2 * side**3, rounds=rounds)


def compile_setting(**setting: int) -> None:
    """Fill the caches for one setting of the sliders, for the emulator and for the GPU."""
    kernel = load("nt_gemm/ninetoothed_gemm.py").make_kernel(**setting)
    costs(kernel)
    if devices.has_gpu():
        require_tensor_cores()
        kernel(*matrices(*TRACED))


def time_kernel(kernel: Callable[..., object]) -> dict[str, Any]:
    """One `kernel(lhs, rhs, output)` against torch.mm, and the instruction that it uses."""
    require_tensor_cores()
    lhs, rhs, output = matrices(SIDE, SIDE, SIDE)
    try:
        code = compiled_by(lambda: kernel(lhs, rhs, output))
    except LimitError as refusal:
        cause = str(refusal).partition(". ")[0].rstrip(".")
        raise NeedsGPU(f"This card cannot run this setting. {cause}.") from None
    check_product("The kernel", output, lhs, rhs)
    calls = {
        PEER: lambda: torch.mm(lhs, rhs, out=output),
        "this setting": lambda: kernel(lhs, rhs, output),
    }
    return {
        "times": benchmark(calls, flops=2 * SIDE**3, rounds=8),
        "code": f"sm_{code.sm} code, {multiply_instruction(code.ptx)}",
    }


def autotune(kernel: Any, side: int) -> list[dict[str, Any]]:
    """Let the kernel's own autotuner try its settings on square matrices."""
    require_tensor_cores()
    lhs, rhs, output = matrices(side, side, side)
    trials = ninetoothed_adapter.autotune(kernel, lhs, rhs, output)
    check_product("The autotuned kernel", output, lhs, rhs)
    return trials


def sweep(gemms: Mapping[str, Gemm], sides: Iterable[int]) -> list[dict[str, Any]]:
    """For each size, the GPU's own time, and the time of a call as Python sees it."""
    rows = []
    for side in sides:
        times = against_torch(gemms, side, rounds=10)
        lhs, rhs, _ = matrices(side, side, side)
        in_a_row = {name: _ms_in_a_row(call) for name, call in _calls(gemms, lhs, rhs).items()}
        rows.append({"side": side, "gpu": times, "in_a_row_ms": in_a_row})
    return rows


def _ms_in_a_row(call: Callable[[], object]) -> float:
    """The wall time for each of many calls: that of the host or the GPU, whichever is slower."""
    seconds = []
    for _ in range(5):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(CALLS_IN_A_ROW):
            call()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return round(1000 * statistics.median(seconds) / CALLS_IN_A_ROW, 6)
