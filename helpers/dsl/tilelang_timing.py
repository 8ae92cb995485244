"""TileLang's autotuner and timer with no GPU: each says so, unless nothing is left to time."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from tilelang import profiler
from tilelang.autotuner import AutoTuner
from tilelang.autotuner.param import AutotuneResult

from helpers import devices, targets


def install() -> None:
    AutoTuner.set_compile_args = _for_emulator(AutoTuner.set_compile_args)
    AutoTuner.run = _unless_given(AutoTuner.run)
    profiler.do_bench = profiler.bench.do_bench = _needing_gpu(profiler.do_bench)


def choose(tuner: Any, candidates: list[dict[str, Any]]) -> AutotuneResult:
    """What tuning does with no GPU. `warplab exec` replaces it."""
    devices.require_gpu("Autotuning, which times each setting,")
    raise AssertionError("There is a GPU, and TileLang should have tuned on it.")


def result_of(kernel: Any) -> AutotuneResult:
    timed = {name: getattr(kernel, name) for name in ("latency", "config", "ref_latency")}
    return AutotuneResult(**timed, libcode=kernel.cuda, func=kernel.prim_func, kernel=kernel)


def _for_emulator(set_compile_args: Callable[..., Any]) -> Callable[..., Any]:
    """It would ask the GPU for its generation."""

    @functools.wraps(set_compile_args)
    def setting(
        tuner: Any, out_idx: Any = None, target: Any = None, *rest: Any, **more: Any
    ) -> Any:
        if not torch.cuda.is_available() and target in (None, "auto", "cuda"):
            target = {"kind": "cuda", "arch": targets.current()}
        return set_compile_args(tuner, out_idx, target, *rest, **more)

    return setting


def _unless_given(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def running(tuner: Any, *arguments: Any, **options: Any) -> Any:
        if torch.cuda.is_available():
            return run(tuner, *arguments, **options)
        positions, keywords = tuner._kernel_parameters or ((), ())
        configs = tuner.configs
        candidates = list(configs(*positions, **dict(keywords)) if callable(configs) else configs)
        if not candidates:
            raise ValueError("The autotuner was given no settings to choose from.")
        given = {*list(tuner._function_parameters or ())[: len(positions)], *dict(keywords)}
        if given & candidates[0].keys():  # TileLang's own rule: one given value ends the tuning
            return result_of(tuner.jit_compile())
        return choose(tuner, candidates)

    return running


def _needing_gpu(do_bench: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(do_bench)
    def timing(*arguments: Any, **options: Any) -> Any:
        if not torch.cuda.is_available():
            if options.get("backend") != "wall":
                devices.require_gpu("Timing a kernel")
            print("There is no GPU, so this time is the CPU's, and says nothing of a GPU's speed.")
        return do_bench(*arguments, **options)

    return timing
