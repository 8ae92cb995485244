"""Sees each launch on its way to the emulator, which a timing loop then needs only twice."""

import functools
import hashlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from warplab.scripts import callers, places, timeline

WORTH_KEEPING = 0.02  # seconds of a launch, beyond those that hashing its tensors would take
HASHED_PER_SECOND = 1e9  # bytes
LONG_LOOP = 15  # seconds spent on one kind of launch, after which the learner is told

Arguments = Sequence[tuple[str, Tensor | bytes]]

_last_seconds: dict[Hashable, float] = {}
_spent: Counter[Hashable] = Counter()
_runs: Counter[Hashable] = Counter()
_results: dict[Hashable, dict[int, Tensor]] = {}  # launch and memory -> the storages that changed


def install() -> None:
    emulation: Any = sys.modules["helpers.emulation"]
    emulation.emulate = _watched(emulation.emulate)


def _watched(emulate: Callable[..., None]) -> Callable[..., None]:
    from helpers.dispatch import estimator
    from helpers.tracing import tracing

    @functools.wraps(emulate)
    def watched(ptx: str, *given: Any, name: str, **about: Any) -> None:
        __tracebackhide__ = True  # for pytest
        launch = functools.partial(emulate, ptx, *given, name=name, **about)
        if estimator.get():
            return launch()
        *shape, named = given
        arguments = [(label, part) for label, value in named for part in _parts(value)]
        kind = hash(ptx), *shape, *(_outline(value) for _, value in arguments)
        timeline.note_launch(kind, launch)
        # CUDA C++ may keep variables between launches, and takes CPU tensors anywhere.
        if not callers.module_of(sys._getframe(1)).startswith("helpers.dsl."):
            return launch()
        _check_places(name, arguments)
        if tracing() or "vprintf" in ptx:
            return launch()
        return _run_or_repeat(name, kind, launch, arguments)

    return watched


def _parts(value: Any) -> tuple[Tensor | bytes, ...]:
    """A tensor map is a tensor and bytes."""
    return value if isinstance(value, tuple) else (value,)


def _outline(value: Tensor | bytes) -> Hashable:
    if not isinstance(value, Tensor):
        return value
    return value.shape, value.stride(), value.storage_offset(), value.dtype


def _check_places(kernel: str, arguments: Arguments) -> None:
    tensors = {name: value for name, value in arguments if isinstance(value, Tensor)}
    on_host = [name for name, x in tensors.items() if places.place_of(x) is places.Place.HOST]
    if on_host and any(places.place_of(x) is places.Place.GPU for x in tensors.values()):
        callers.note(
            f"On a GPU, {kernel} would refuse `{on_host[0]}`, which is on the CPU. "
            'Make it with device="cuda", or call .cuda() on it.'
        )


def _run_or_repeat(name: str, kind: Hashable, launch: Callable[[], None], given: Arguments) -> None:
    """The emulator is deterministic: the same launch on the same bytes leaves the same bytes."""
    __tracebackhide__ = True
    storages = [value.untyped_storage() for _, value in given if isinstance(value, Tensor)]
    hashing = 2 * sum(storage.nbytes() for storage in storages) / HASHED_PER_SECOND
    if _last_seconds.get(kind, 0) < WORTH_KEEPING + hashing:
        return _run(name, kind, launch)
    memory = [torch.empty(0, dtype=torch.uint8).set_(storage) for storage in storages]
    before = [*map(_digest, memory)]
    key = kind, *before, *map(storages.index, storages)  # the last say which arguments overlap
    if key in _results:
        for position, content in _results[key].items():
            memory[position].copy_(content)
        return None
    _run(name, kind, launch)
    if len(_results) >= 4:
        del _results[next(iter(_results))]
    _results[key] = {n: now.clone() for n, now in enumerate(memory) if _digest(now) != before[n]}
    return None


def _digest(memory: Tensor) -> bytes:
    from helpers.emulation import HostMemory

    return hashlib.sha256(HostMemory().buffer("", memory).data.data).digest()


def _run(name: str, kind: Hashable, launch: Callable[[], None]) -> None:
    __tracebackhide__ = True
    started = time.thread_time()
    launch()
    _last_seconds[kind] = seconds = time.thread_time() - started
    _spent[kind] += seconds  # type: ignore[assignment]
    _runs[kind] += 1
    if _runs[kind] > 2 and _spent[kind] > LONG_LOOP:
        callers.note(
            f"{name} has been launched again and again on new values, and the emulator must run "
            f"each launch. A thousand would take about {_about(1000 * _spent[kind] / _runs[kind])}."
            " Interrupt, and use fewer turns or smaller sizes."
        )
        _spent[kind] = -(10**9)  # once is enough


def _about(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 3600 else f"{seconds / 60:.0f} minutes"
