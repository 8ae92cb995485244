"""Notices a script that times its kernels by the wall clock, which here times the emulator."""

import sys
import time
import traceback
from collections.abc import Callable
from types import FrameType

from warplab.scripts import callers

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")
_TIMERS = ("timeit", "torch.utils.benchmark", "pytest_benchmark")  # libraries that time for one
_activity = 0  # launches, torch's operations and synchronisations so far
_at_last_reading: int | None = None


def install() -> None:
    for name in (*_CLOCKS, *(f"{clock}_ns" for clock in _CLOCKS)):
        setattr(time, name, _Clock(getattr(time, name)))


def note_activity() -> None:
    global _activity
    _activity += 1


def synchronize(*_: object, **__: object) -> None:
    """There is nothing to wait for."""
    note_activity()
    look_for_datetime()


def look_for_datetime() -> None:
    """`datetime.now` cannot be watched, so look for its name in the script's running code."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if {"now", "utcnow"}.intersection(code.co_names) and callers.is_script(code.co_filename):
            _label()


class _Clock:
    """Not a function, which would become a method in a class that keeps it."""

    def __init__(self, read: Callable[..., float]) -> None:
        self.__wrapped__, self.__name__ = read, read.__name__
        self.__module__ = "time"

    def __call__(self, *which: int) -> float:
        global _at_last_reading
        now = self.__wrapped__(*which)
        if _at_last_reading != _activity and _is_timing(sys._getframe(1)):
            if _at_last_reading is not None:
                _label()
            _at_last_reading = _activity
        return now

    def __reduce__(self) -> str:
        return self.__name__


def _is_timing(frame: FrameType) -> bool:
    module = callers.module_of(frame)  # `-m` runs an installed module as __main__
    in_timer = module.startswith(_TIMERS) or module == "__main__"
    file = frame.f_code.co_filename
    return in_timer or file.startswith("<timeit") or callers.is_script(file)


def _label() -> None:
    callers.label(
        "A time taken from this clock is the CPU's, emulating a GPU, and says nothing of a GPU's "
        "speed. For an estimate, use triton.testing.do_bench or torch.cuda.Event.",
        each_line=False,
    )
