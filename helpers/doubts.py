"""Tells the learner of a KernelWarning: once under each cell, and to a check that is listening."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from helpers.errors import KernelWarning

_listener: ContextVar[list[KernelWarning] | None] = ContextVar("listener", default=None)
_told: set[tuple[str, str | None, int | None]] | None = None  # in this cell; None in a script
_shown: dict[Any, Any] = {}  # in a script: Python's own note of what it has shown


def tell(warning: KernelWarning) -> None:
    """Issue a Python warning, unless this cell has had it or `listening` takes it."""
    if (heard := _listener.get()) is not None:
        heard[:] = distinct([*heard, warning])
    elif _told is None:
        warnings.warn_explicit(
            warning, KernelWarning, "<kernel>", warning.line or 0, registry=_shown
        )
    elif _key(warning) not in _told:
        # With no registry, Python does not hide a warning that an earlier cell had.
        warnings.warn_explicit(warning, KernelWarning, "<kernel>", warning.line or 0)
        _told.add(_key(warning))


def distinct(found: Iterable[KernelWarning]) -> list[KernelWarning]:
    first: dict[object, KernelWarning] = {}
    for warning in found:
        first.setdefault(_key(warning), warning)
    return list(first.values())


def new_cell() -> None:
    global _told
    _told = set()


@contextmanager
def listening() -> Iterator[list[KernelWarning]]:
    """Collect the warnings of this block, for the caller to show in its own way."""
    heard: list[KernelWarning] = []
    token = _listener.set(heard)
    try:
        yield heard
    finally:
        _listener.reset(token)


def _key(warning: KernelWarning) -> tuple[str, str | None, int | None]:
    """Which thread met it first may change from launch to launch; the last line is the source."""
    what = warning.message if warning.kind == "compiler" else warning.message.rpartition("\n")[2]
    return warning.kind + what, warning.file, warning.line
