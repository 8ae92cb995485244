"""Triton's driver, timers and benchmark tables, under the pretence."""

import copy
import functools
import math
import time
from collections.abc import Callable
from typing import Any

from helpers.errors import KernelError, LimitError
from warplab.scripts import callers, timing

MOST_ROWS = 5  # of a benchmark's table. Each cell is an estimate, which takes a second or so.
SECONDS = 30  # of CPU time for one report, after which no further cell is begun


def install() -> None:
    from triton import testing
    from triton.runtime.autotuner import Autotuner

    testing.do_bench, testing.do_bench_cudagraph = do_bench, do_bench_cudagraph
    testing.Mark._run = _labelled_and_short(testing.Mark._run)
    testing.Mark.run = _in_time(testing.Mark.run)
    Autotuner.prune_configs = _saying_so(Autotuner.prune_configs)


def do_bench(
    fn: Callable[[], object],
    warmup: object = None,
    rep: object = None,
    grad_to_none: object = None,
    quantiles: list[float] | None = None,
    return_mode: str = "mean",
    **_: object,
) -> Any:
    return timing.bench(fn, quantiles, return_mode)


def do_bench_cudagraph(fn: Callable[[], object], *rest: Any, **options: Any) -> Any:
    return do_bench(fn, None, *rest, **options)


def _saying_so(prune: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(prune)
    def saying(*arguments: Any) -> Any:
        callers.note(timing.UNTUNED)
        return prune(*arguments)

    return saying


def _labelled_and_short(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def running(mark: Any, bench: Any, *arguments: Any, **options: Any) -> Any:
        bench, sizes = copy.copy(bench), list(bench.x_vals)
        steps = min(len(sizes), MOST_ROWS)
        bench.x_vals = [sizes[n * (len(sizes) - 1) // max(steps - 1, 1)] for n in range(steps)]
        bench.ylabel = f"{bench.ylabel}, estimated".removeprefix(", ")
        fewer = f" It has {steps} of the {len(sizes)} sizes." if steps < len(sizes) else ""
        callers.label(f"The table {bench.plot_name!r} is {timing.ESTIMATED}.{fewer}")
        with timing.report():
            return run(mark, bench, *arguments, **options)

    return running


def _in_time(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def running(mark: Any, *arguments: Any, **options: Any) -> Any:
        mark = copy.copy(mark)
        mark.fn = _within(time.process_time() + SECONDS, mark.fn)
        return run(mark, *arguments, **options)

    return running


def _within(deadline: float, cell: Callable[..., Any]) -> Callable[..., Any]:
    def trying(**settings: Any) -> Any:
        if time.process_time() > deadline:
            callers.label(f"The report's other cells are nan: it has taken {SECONDS} s.")
            return math.nan
        try:
            return cell(**settings)
        except (LimitError, KernelError) as error:
            if not isinstance(error, LimitError) and "WARPLAB_EMULATOR_" not in str(error):
                raise
            callers.label(f"A cell of the table is nan. {error}")
            return math.nan

    return trying
