"""`with trace() as t:` runs launches on the emulator, and counts what they do."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import ptxemu
from helpers import edits, targets
from helpers.tracing.replay import Replay, TouchMap
from helpers.tracing.results import Launch, Trace
from helpers.tracing.rows import Executed, Site
from helpers.tracing.sites import Sites
from ptxemu.costs import ideal_sectors, phases, schedule, sectors, wavefronts
from ptxemu.limits import race_policy
from ptxemu.observers.counter import Counter
from ptxemu.observers.observer import Observer
from ptxemu.observers.requests import Request

__all__ = [
    "Executed",
    "Launch",
    "Request",
    "Site",
    "Sites",
    "TouchMap",
    "Trace",
    "ideal_sectors",
    "phases",
    "schedule",
    "sectors",
    "trace",
    "tracing",
    "wavefronts",
]

_open: ContextVar[tuple[Trace, ...]] = ContextVar("open", default=())
_races: ContextVar[str | None] = ContextVar("races", default=None)


@contextmanager
def trace(*, races: str | None = None, arch: str | None = None) -> Iterator[Trace]:
    """Emulate the launches inside, even on CUDA tensors. A trace inside another adds to both.

    With `races="warn"`, a race gives a warning instead of an error, and the launch goes on.
    With `arch="sm_90a"`, each kernel is compiled as for Hopper, instead of for sm_80.
    """
    edits.look()
    result = Trace()
    policy = _races.set(_races.get() if races is None else race_policy(races))
    token = _open.set((*_open.get(), result))
    try:
        with targets.choosing(arch):
            yield result
    finally:
        _open.reset(token)
        _races.reset(policy)


def races() -> str | None:
    """What the open traces have chosen for races, if anything."""
    return _races.get()


def tracing() -> bool:
    return bool(_open.get())


@contextmanager
def recording(launch: ptxemu.Launch) -> Iterator[list[Observer]]:
    """The observers for a launch. If it ends without a fault, it joins every open trace."""
    if not (traces := _open.get()):
        yield []
        return
    counter, replay = Counter(), Replay(launch)
    yield [counter]
    finished = Launch(launch, counter, replay)
    for each in traces:
        each.add(finished)
