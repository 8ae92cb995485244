"""Notices that a kernel's file was saved, so that a handle loaded earlier can follow it."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from helpers import paths
from helpers.errors import CompileError

# Between two glances at a handle's files, launches get this many times as long as a glance took.
PATIENCE = 20
# In the globals of a Python file whose text has changed since it ran: the file's name.
OUTDATED = "__warplab_outdated__"

followers: list[Callable[[], None]] = []  # called at each `look`
_looks = 0
_in_cell: set["Watch"] | None = None  # those that the running cell has used, as they were
_held: ContextVar[bool] = ContextVar("held", default=False)
_used: ContextVar[tuple[set["Watch"], ...]] = ContextVar("used", default=())


class Watch:
    """The files that something was made from, and the text that each had then."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files
        self._edited = False
        self._look = -1
        self._stamps: list[Any] = []
        self._next_glance = 0.0

    def edited(self, *, hurried: bool = False) -> bool:
        """Whether a file now differs. A launch on a GPU is `hurried`, and has microseconds."""
        for used in _used.get():
            used.add(self)
        if not self.files or (self._look == _looks and _held.get()):
            return self._edited
        if hurried and self._look == _looks:
            if (now := time.perf_counter()) < self._next_glance:
                return self._edited
            same = self._stamp() == self._stamps
            self._next_glance = now + PATIENCE * (time.perf_counter() - now)
            if same:
                return self._edited
        self._look, self._stamps = _looks, self._stamp()
        self._edited = not paths.unchanged(self.files)
        if _in_cell is not None and not self._edited:
            _in_cell.add(self)
        return self._edited

    def _stamp(self) -> list[Any]:
        try:
            return [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(os.stat, self.files)]
        except OSError:
            return []


def look() -> None:
    """Make every handle read its files before its next use, as when a cell starts."""
    global _looks
    if not _held.get():
        _looks += 1
        for follow in followers:
            follow()


def require_current(function: Any) -> None:
    """Refuse a DSL's kernel that was made of a function whose file has changed since."""
    if file := function.__globals__.get(OUTDATED):
        raise CompileError(
            f"This kernel was made from an earlier text of {file}. Rerun the cell that made it."
        )


def begin_cell() -> None:
    global _in_cell
    _in_cell = set()
    look()


def end_cell() -> str | None:
    """The name of a file of which the cell has used two texts, if there is one."""
    global _in_cell
    watches, _in_cell = _in_cell or (), None
    return next((edited_file(watch.files) for watch in watches if watch._edited), None)


def edited_file(files: Mapping[str, str]) -> str | None:
    """The name of the first of these files that no longer holds its text."""
    edited = (file for file, text in files.items() if not paths.unchanged({file: text}))
    return next((Path(file).name for file in edited), None)


@contextmanager
def one_text() -> Iterator[None]:
    """Use the files as they are now for the whole block, even if one is saved meanwhile."""
    look()
    token = _held.set(True)
    try:
        yield
    finally:
        _held.reset(token)


@contextmanager
def using() -> Iterator[set[Watch]]:
    """Collect the watches of the handles that this block uses."""
    used: set[Watch] = set()
    token = _used.set((*_used.get(), used))
    try:
        yield used
    finally:
        used -= {watch for watch in used if watch._edited}  # their handles moved on to new ones
        _used.reset(token)


def note_use(files: Mapping[str, str]) -> None:
    """These files were read directly, and count as used."""
    for used in _used.get():
        used.add(Watch(files))
