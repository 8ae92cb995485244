"""Lesson 9's two tuners: what a choice of tiles takes from an SM, its counts, and its speed."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from helpers import LimitError, NeedsGPU, devices, hardware, load, measure, trace
from helpers.comparison import Diff
from helpers.dsl.triton_adapter import compiled_by
from helpers.pictures import with_check
from helpers.pictures.style import Picture
from helpers.timing.measurement import Measurement
from helpers.tracing import Trace
from warplab.lessons.attention import accuracy, estimates, timings
from warplab.lessons.attention.accuracy import Attention
from warplab.lessons.attention.estimates import LAUNCHERS
from warplab.lessons.attention.timings import FLASH, FULL, SMALL_HEADS
from warplab.lessons.hgemm.tuning import resources, tuning_picture
from warplab.lessons.nt_gemm.counts import registers_of
from warplab.lessons.nt_gemm.timings import require_tensor_cores
from warplab.unedited import from_cell

TRACED = 256  # tokens


def of_triton(launch: Attention, kernel: Any, warps: int = 4, **setting: int) -> Picture:
    """`launch(kernel, q, k, v, **setting)` runs the Triton kernel."""

    def with_setting(kernel: Any) -> Attention:
        return partial(launch, kernel, warps=warps, **setting)

    def on_gpu() -> dict[str, Any]:
        require_tensor_cores()
        return _timed(with_setting(kernel), SMALL_HEADS, partial(_built, with_setting(kernel)))

    def estimated() -> Any:
        return estimates.estimated(
            lambda: {"this": with_setting(from_cell(kernel, "flash"))}, SMALL_HEADS
        )

    t, result = _traced(with_setting(kernel), SMALL_HEADS[3])
    params = {"shape": SMALL_HEADS, "warps": warps, **setting}
    measured = measure("attention-triton", [kernel, launch], params, on_gpu, estimated)
    with trace():
        used = measured.value or _built(with_setting(kernel))
    block = SimpleNamespace(threads=hardware.WARP * warps, shared_bytes=used["shared"])
    code = SimpleNamespace(arch=f"sm_{used['sm']}", **used)
    return with_check(tuning_picture(block, code, measured, t, _peer(measured)), result)


def compile_triton(launch: Attention, kernel: Any, **setting: int) -> None:
    """Fill the caches for one setting, for the emulator and for the GPU."""
    _traced(partial(launch, kernel, **setting), SMALL_HEADS[3])
    if devices.has_gpu():
        require_tensor_cores()
        _built(partial(launch, kernel, **setting))


def of_tiling(**switches: Any) -> Picture:
    """A variant of attention_mma, given as its changes to `Tiling()`."""
    launchers, d = load(LAUNCHERS), FULL[3]
    tiling = launchers.Tiling(**switches)
    t, result = _traced(_tiled(switches), d)
    measured = time_tiling(**switches)
    block = SimpleNamespace(threads=tiling.threads, shared_bytes=tiling.shared_bytes(d))
    kernel = launchers.kernel(tiling, d, place=accuracy.CPU)
    return with_check(tuning_picture(block, kernel, measured, t, _peer(measured)), result)


def time_tiling(**switches: Any) -> Measurement:
    launchers = load(LAUNCHERS)
    tiling = launchers.Tiling(**switches)
    return measure(
        "attention-tilings",
        launchers.MMA,
        {"shape": FULL, **vars(tiling)},
        lambda: _timed(
            _tiled(switches), FULL, lambda: resources(launchers.kernel(tiling, FULL[3]))
        ),
        lambda: estimates.estimated(lambda: {"this": _tiled(switches)}, FULL),
    )


def _tiled(switches: dict[str, Any]) -> Attention:
    launchers = load(LAUNCHERS)
    return partial(launchers.attention_mma, tiling=launchers.Tiling(**switches))


def _traced(attention: Attention, d: int) -> tuple[Trace, Diff]:
    qkv = accuracy.inputs((1, 1, TRACED, d), place="cpu")
    with trace() as t:
        result = attention(*qkv)
    return t, accuracy.compare(result, *qkv) and accuracy.check(attention, d)


def _built(attention: Attention) -> dict[str, int]:
    """What Triton's compiler gave the kernel."""
    code = compiled_by(lambda: attention(*accuracy.inputs((1, 1, 16, SMALL_HEADS[3]))))
    registers, spills = registers_of(code.cubin)
    return {"sm": code.sm, "registers": registers, "spills": spills, "shared": code.shared_bytes}


def _timed(attention: Attention, shape: Any, used: Callable[[], dict[str, int]]) -> dict[str, Any]:
    """Raises NeedsGPU, so that the recording stands in, if this card cannot run the setting."""
    try:
        found = used()
    except LimitError as refusal:
        cause = str(refusal).partition(". ")[0].rstrip(".")
        raise NeedsGPU(f"This card cannot run this setting. {cause}.") from None
    return {"times": timings.race({"this": attention}, shape, rounds=8), **found}


def _peer(measured: Measurement) -> str:
    return measured.value["times"].baseline if measured else FLASH
