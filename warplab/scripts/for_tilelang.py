"""TileLang's timer, autotuner and marks for tests, under the pretence."""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from helpers import hardware
from helpers.dsl.importing import after_import
from helpers.errors import CompileError, LimitError
from warplab.scripts import callers, card, timing


def install() -> None:
    from tilelang import profiler, tvm
    from tilelang.cuda import target

    from helpers.dsl import tilelang_timing

    profiler.do_bench = profiler.bench.do_bench = do_bench
    tilelang_timing.choose = choose
    target.check_cuda_availability = lambda: True  # it looks for nvcc
    tvm.cuda = tvm.runtime.cuda = lambda dev_id=0: _DEVICE
    after_import("tilelang.testing", _let_cuda_tests_run)


_DEVICE = SimpleNamespace(
    exist=True,
    compute_version=f"{card.Properties.major}.0",
    warp_size=hardware.WARP,
    multi_processor_count=card.Properties.multi_processor_count,
    max_threads_per_block=hardware.MAX_THREADS,
    max_shared_memory_per_block=hardware.SHARED_WITHOUT_OPT_IN,
)


def _let_cuda_tests_run() -> None:
    feature = sys.modules["tilelang.testing"].requires_cuda
    feature.target_kind_hardware = feature.target_kind_enabled = None


def do_bench(
    fn: Callable[[], object],
    warmup: object = None,
    rep: object = None,
    _n_warmup: object = None,
    _n_repeat: object = None,
    quantiles: list[float] | None = None,
    backend: object = None,
    return_mode: str = "mean",
    *_: object,
    **__: object,
) -> Any:
    return timing.bench(fn, quantiles, return_mode)


def choose(tuner: Any, candidates: list[dict[str, Any]]) -> Any:
    """The first setting that compiles and fits, with its estimate as the `latency`."""
    from helpers.dsl import tilelang_timing

    callers.note(timing.UNTUNED)
    build, _ = tuner._ensure_jit_functions()
    refusals: list[Exception] = []
    for setting in candidates:
        values = {key: value for key, value in setting.items() if key != "pass_configs"}
        try:
            kernel = build(**values, __pass_configs__=setting.get("pass_configs"))
            kernel.check_fit()
        except (CompileError, LimitError) as error:
            refusals.append(error)
            continue
        latency, reference = _latencies(kernel, tuner.profile_args)
        return tilelang_timing.result_of(kernel.update_tuner_result(latency, setting, reference))
    raise refusals[0]


def _latencies(kernel: Any, given: Any) -> tuple[float, float | None]:
    profiler = kernel.get_profiler(given.supply_type)
    supply = given.supply_prog or (lambda _: profiler._get_inputs())
    inputs = supply(profiler._get_params())

    def time_of(function: Callable[..., object]) -> float:
        return timing.time_of(functools.partial(function, *inputs)).labelled()

    return time_of(kernel), given.ref_prog and time_of(given.ref_prog)
