"""Limits on students' code, so that one exercise cannot cost the others their marks.

They count CPU seconds, which a busy machine does not stretch. They are no sandbox.
"""

import math
import multiprocessing
import os
import resource
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from helpers.errors import PlainError

SECONDS = 60
PATIENCE = 10  # code that sleeps gets this many times as long, by the clock
MOST_BYTES = 8 * 2**30

T = TypeVar("T")


class Stopped(BaseException):
    """Not an Exception, which a student's own `except` might swallow."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def seconds() -> int:
    given = os.environ.get("WARPLAB_GRADING_SECONDS") or str(SECONDS)
    if not (given.isdecimal() and int(given) > 0):
        raise PlainError(f"WARPLAB_GRADING_SECONDS is {given!r}. Set it to a whole number above 0.")
    return int(given)


def limit_cells(shell: Any, seconds: float) -> None:
    """Interrupt any later cell that has had its time, again and again until it ends."""

    def stop(number: int, frame: Any) -> None:
        while frame and frame.f_code.co_name != "run_code":
            frame = frame.f_back
        if frame:  # or the cell is over, and this would stop the kernel itself
            raise Stopped(_too_long(number, seconds))

    def start(*_: Any) -> None:
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, stop)
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.25)
        signal.setitimer(signal.ITIMER_REAL, seconds * PATIENCE, 0.25)

    shell.events.register("pre_run_cell", start)
    shell.events.register("post_run_cell", _stop_clocks)


def _stop_clocks(*_: Any) -> None:
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)


def apart(function: Callable[[], T], seconds: float) -> T:
    """Call `function` in a silent copy of this process. Raises Stopped if that does not return."""
    _stop_clocks()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_call, args=(function, seconds, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join(seconds)
        number = -(child.exitcode or 0)
        if number in (signal.SIGPROF, signal.SIGALRM):
            raise Stopped(_too_long(number, seconds)) from None
        how = signal.strsignal(number) if number > 0 else f"exit status {-number}"
        raise Stopped(f"It made Python stop ({how}).") from None
    finally:
        child.kill()
        child.join()
        receiver.close()


def _call(function: Callable[[], Any], seconds: float, sender: Connection) -> None:
    nowhere = open(os.devnull, "w")  # noqa: PTH123, SIM115 - it lasts as long as the process
    sys.stdout = sys.stderr = nowhere
    for descriptor in (1, 2):
        os.dup2(nowhere.fileno(), descriptor)
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)  # which kills, whatever Python is doing
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds * PATIENCE)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    most = min(MOST_BYTES, math.inf if hard == resource.RLIM_INFINITY else hard)
    resource.setrlimit(resource.RLIMIT_DATA, (int(most), hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sender.send(function())


def _too_long(number: int, seconds: float) -> str:
    spent = f"{seconds:g} CPU" if number == signal.SIGPROF else f"{seconds * PATIENCE:g}"
    return f"It did not end, and was stopped after {spent} seconds."
