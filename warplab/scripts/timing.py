"""Answers a script's timers with `estimate`, and always says so. No estimate is a NaN, and why."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import helpers
from helpers.estimating.steps import TORCH, Trust, figures
from warplab.scripts import callers, clocks, products, timeline

CARD = "H200"
ESTIMATED = f"estimated for the {CARD}, not measured"
UNTUNED = "With no GPU, an autotuner takes the first of its settings that fits."
QUICK_MS = 0.03  # a GPU does in this time what the emulator does in a few seconds
_NAME = "The timed code"
_ONLY_TORCH = "it is torch's own work, which the model does not cover"

_in_report: ContextVar[bool] = ContextVar("in_report", default=False)
_launch_times: dict[Hashable, "Time"] = {}


@dataclass(frozen=True)
class Time:
    ms: float
    trust: Trust = Trust.USUAL
    remarks: tuple[str, ...] = ()  # with a NaN, the reason
    quick: bool = False  # whether the emulator can afford to run all of it

    def labelled(self, *more: str) -> float:
        if math.isnan(self.ms):
            callers.label(
                f"This time is nan. There is no GPU to measure it, and {self.remarks[0]}."
            )
        elif not _in_report.get() or self.trust is not Trust.USUAL:
            amount = "This time" if _in_report.get() else f"{self.trust.value}{figures(self.ms)} ms"
            callers.label(" ".join([f"{amount} is {ESTIMATED}.", *self.remarks, *more]))
        return self.ms


def _unknown(reason: str, quick: bool = False) -> Time:
    return Time(math.nan, Trust.NONE, (reason,), quick)


def time_of(call: Callable[[], object]) -> Time:
    """Estimate one call, which changes no tensor."""
    from helpers.estimating.torch_ops import HEAVY

    try:
        found = helpers.estimate({_NAME: call}, card=CARD)
    except ValueError as error:
        if not str(error).startswith(repr(_NAME)):  # the script's own
            raise
        return _unknown(f"it{str(error).removeprefix(repr(_NAME)).split('. ')[0]}")
    steps, trust = found.steps[_NAME], found.trust(_NAME)
    if trust is Trust.NONE:
        refusals = (d.text for step in steps for d in step.doubts if d.trust is Trust.NONE)
        return _unknown(next(refusals).rstrip("."))
    quick = found.ms(_NAME) < QUICK_MS
    if all(step.limit == TORCH for step in steps):
        return _unknown(_ONLY_TORCH, quick)
    if heavy := [step.name for step in steps if step.limit == TORCH and step.name in HEAVY]:
        return _unknown(f"the model does not cover torch's {heavy[0]}", quick)
    return Time(found.ms(_NAME), trust, tuple(found.doubts(_NAME)), quick)


def bench(call: Callable[[], object], quantiles: Sequence[float] | None, mode: str) -> Any:
    """What each library's `do_bench` returns."""
    found = time_of(call)
    if found.quick and not _in_report.get():
        call()  # a script may go on to check what the timed code wrote
        ms = found.labelled()
    else:
        ms = found.labelled("Only a few of its blocks were run, so its outputs are not written.")
    if quantiles is not None:
        return ms if len(quantiles) == 1 else [ms] * len(quantiles)
    return [ms] if mode == "all" else ms


@contextmanager
def report() -> Iterator[None]:
    """For a table that carries the label itself."""
    token = _in_report.set(True)
    try:
        yield
    finally:
        _in_report.reset(token)


class Event:
    """Stands in for torch.cuda.Event. The time between two is that of the launches between them."""

    def __init__(self, enable_timing: bool = False, *_: object, **__: object) -> None:
        self._timed = enable_timing
        self._counts: Counter[Hashable] | None = None

    def record(self, stream: object = None) -> None:
        if self._timed:
            timeline.listeners.add(self)
            self._counts = timeline.counts.copy()

    def elapsed_time(self, end_event: "Event") -> float:
        if self._counts is None or end_event._counts is None:
            raise ValueError("Both events must be made with enable_timing=True, and recorded.")
        return _between(end_event._counts - self._counts).labelled()

    def query(self) -> bool:
        return True

    wait = synchronize = staticmethod(clocks.synchronize)


def _between(done: Counter[Hashable]) -> Time:
    by_torch = sorted(kind for kind in done if isinstance(kind, str))
    launches = {kind: count for kind, count in done.items() if not isinstance(kind, str)}
    if not launches:
        return _unknown(_ONLY_TORCH if by_torch else "no kernel was launched between the events")
    if heavy := products.NAMES.intersection(by_torch):
        return _unknown(f"the model does not cover torch's {min(heavy)}")
    if launches.keys() - _launch_times.keys() - timeline.examples.keys():
        return _unknown(f"it has more than {timeline.KEPT_LAUNCHES} different launches")
    for kind in launches.keys() - _launch_times.keys():
        _launch_times[kind] = time_of(timeline.examples[kind])
    times = [_launch_times[kind] for kind in launches]
    worst = max(times, key=lambda each: list(Trust).index(each.trust))
    if worst.trust is Trust.NONE:
        return worst
    remarks = [remark for each in times for remark in each.remarks]
    if (count := sum(launches.values())) > 1:
        remarks.insert(0, f"It is the sum of {count:,} launches, each alone and with a cold L2.")
    if by_torch:
        remarks.append(f"torch's own work is left out: {', '.join(by_torch)}.")
    total = sum(each.ms * count for each, count in zip(times, launches.values(), strict=True))
    return Time(total, Trust.AT_LEAST if by_torch else worst.trust, tuple(dict.fromkeys(remarks)))
