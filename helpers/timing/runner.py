"""`benchmark`: times GPU work fairly. The method is in docs/performance.md."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import torch

from helpers import devices, edits
from helpers.cuda import driver
from helpers.progress import Progress
from helpers.timing import turns
from helpers.timing.results import Benchmark, Work
from helpers.tracing import tracing

WARM_UP_CALLS = 3
MS_PER_TURN = 1.0  # a contender's turn in a round is the median of calls that fill this time
MOST_CALLS_PER_TURN = 5
SHORTEST_MS = 0.0001
SPIN_CYCLES_PER_SECOND = 3e9  # above any GPU's clock, so a spin lasts at least as long as asked

Contender = Callable[[], object]


def benchmark(
    contenders: Mapping[str, Contender],
    *,
    flops: Work = None,
    nbytes: Work = None,
    baseline: str | None = None,
    rounds: int = 20,
    cold: bool = True,
) -> Benchmark:
    """Time functions that take no arguments and launch GPU work on the current stream.

    `flops` and `nbytes` are the work of one call, as one number or one for each name, and add
    TFLOP/s and GB/s to the table. Speed-ups are over `baseline`, by default the first contender.
    With `cold=False`, a call finds in the L2 cache what the call before it left.
    If others are timing on the same GPU, it waits for its turn.
    """
    check_contenders(contenders, baseline, rounds, flops=flops, nbytes=nbytes)
    devices.require_gpu("Timing a kernel")
    if tracing():
        raise RuntimeError("Move benchmark out of `with trace():`, where launches are emulated.")
    try:
        with edits.one_text():
            for call in contenders.values():
                call()  # it may compile, and nobody should have to wait for that
            with turns.turn_on(turns.card_in_use()) as keep_turn:
                samples = _sample(contenders, rounds, _Stopwatch(cold, keep_turn))
    except RuntimeError:
        driver.check_for_fault()
        raise
    return Benchmark(
        samples, baseline or next(iter(contenders)), devices.card_name(), flops, nbytes
    )


def _sample(
    contenders: Mapping[str, Contender], rounds: int, stopwatch: "_Stopwatch"
) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    with Progress("Timing", total=rounds + 1) as bar:
        timers = {name: stopwatch.prepare(call) for name, call in contenders.items()}
        for done, order in enumerate(balanced_orders(list(contenders), rounds), 1):
            bar.update(done)
            for name in order:
                samples[name].append(timers[name]())
    return samples


def check_contenders(
    contenders: object, baseline: str | None, rounds: int = 1, **work: Work
) -> None:
    if not isinstance(contenders, Mapping) or not contenders:
        raise TypeError('Give names and functions: {"mine": lambda: kernel(a, b, c)}.')
    for name, call in contenders.items():
        if not isinstance(name, str) or not callable(call):
            raise TypeError(f"{name!r} must be a string that names a function: lambda: f(x).")
    if baseline is not None and baseline not in contenders:
        raise ValueError(f"The baseline {baseline!r} is not one of {list(contenders)}.")
    if not isinstance(rounds, int) or not 1 <= rounds <= 1000:
        raise ValueError(f"rounds must be 1 to 1,000, not {rounds!r}.")
    for what, amount in work.items():
        amounts = amount.values() if isinstance(amount, Mapping) else [amount]
        if amount is not None and not all(x is not None and 0 < x < math.inf for x in amounts):
            raise ValueError(f"{what} must be positive, not {amount!r}.")


def balanced_orders(names: Sequence[str], rounds: int) -> Iterator[list[str]]:
    """A shuffled order, then its reverse, and so on: nobody always runs on a warmed-up card."""
    shuffler, order = random.Random(0), list(names)
    for number in range(rounds):
        order = order[::-1] if number % 2 else shuffler.sample(order, len(order))
        yield order


class _Stopwatch:
    """Times a call between two CUDA events that are queued before the GPU reaches either."""

    def __init__(self, cold: bool, keep_turn: Callable[[], None]) -> None:
        self._keep_turn = keep_turn
        l2_bytes = torch.cuda.get_device_properties(devices.device).L2_cache_size
        self._filler = torch.zeros(l2_bytes if cold else 1, device=devices.device)  # 4 x the L2
        self._empty_ms = statistics.median(self._time(lambda: None, 0, calls=9))

    def _time(self, call: Contender, host_seconds: float, calls: int) -> list[float]:
        self._keep_turn()
        pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
        for start, end in pairs:
            self._filler.sum()  # a read, which leaves no dirty lines for the call to write back
            # The GPU spins while Python queues the call, so it never waits for the host.
            torch.cuda._sleep(int((2 * host_seconds + 100e-6) * SPIN_CYCLES_PER_SECOND))
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in pairs]

    def prepare(self, call: Contender) -> Callable[[], float]:
        """Warm `call` up, and return a function that times one turn of it."""
        host_seconds = math.inf
        for _ in range(WARM_UP_CALLS):
            self._keep_turn()
            started = time.perf_counter()
            call()
            host_seconds = min(host_seconds, time.perf_counter() - started)
            torch.cuda.synchronize()
        (ms,) = self._time(call, host_seconds, calls=1)
        calls = min(math.ceil(MS_PER_TURN / max(ms, SHORTEST_MS)), MOST_CALLS_PER_TURN)

        def turn() -> float:
            ms = statistics.median(self._time(call, host_seconds, calls))
            return round(max(ms - self._empty_ms, SHORTEST_MS), 6)

        return turn
