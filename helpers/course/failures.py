"""Keeps a cell that failed from leaving its earlier kernel behind, as if it were the new one."""

import linecache
import re
import traceback
from collections.abc import Mapping
from typing import Any, NoReturn

from helpers.cuda.library import Library
from helpers.errors import CompileError

# A name that a cell defines at its top level. The cell may not be valid Python.
_DEFINED = re.compile(r"^(?:(?:def|class| *%%cuda) +(\w+)|(\w+) *(?::[^=\n]*)?=(?!=))", re.M)

_FAILED = (
    "The cell that defines `{}` failed, so this is still an earlier version of it. Mend that "
    "cell, and run both again."
)
_RENAMED = "The cell above no longer defines `{}`, so this is an earlier version. Restore the name."

_left_behind: dict[str, tuple[Any, str]] = {}  # by name: an outdated value, and why
_made_by: dict[str, dict[str, Any]] = {}  # by the id of a cell: the code that it last defined


class Uncompiled:
    """Takes the place of a kernel whose cell did not compile, and says so at any use."""

    def __init__(self, name: str, error: BaseException) -> None:
        cause = str(error).partition("\n")[0]
        self._reason = f"The cell that defines `{name}` did not compile. Mend it, and run it again."
        self._reason += f"\nIt said: {cause}" if cause else ""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise CompileError(self._reason)

    __call__ = __getitem__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # IPython asks how to display it
            raise AttributeError(name)
        self._refuse()

    def __repr__(self) -> str:
        return self._reason


def defined_by(cell: str, names: Mapping[str, Any]) -> dict[str, Any]:
    """What the names that a cell is about to define stand for now."""
    found = [first or second for first, second in _DEFINED.findall(cell)]
    return {name: names[name] for name in found if name in names}


def note_outcome(
    before: Mapping[str, Any], names: Mapping[str, Any], error: BaseException | None
) -> list[str]:
    """`before` is what `defined_by` gave. Returns the names that the cell did not get to."""
    for name in before:
        _left_behind.pop(name, None)
    unreached = defined_by(rest, before) if error and (rest := _rest_of_cell(error)) else before
    kept = [name for name, old in unreached.items() if error and names.get(name) is old]
    _left_behind.update({name: (before[name], _FAILED) for name in kept})
    return kept


def note_renaming(cell_id: str, cell: str, names: Mapping[str, Any]) -> None:
    """After a cell has run: what it defined the last time, and not now, is left behind."""
    now = defined_by(cell, names)
    for name, old in _made_by.get(cell_id, {}).items():
        if name not in now and names.get(name) is old:
            _left_behind[name] = old, _RENAMED
    _made_by[cell_id] = {n: v for n, v in now.items() if callable(v) or isinstance(v, Library)}


def _rest_of_cell(error: BaseException) -> str | None:
    """The cell from its statement that failed; None if it did not start."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "<module>":
            lines = linecache.getlines(frame.f_code.co_filename)
            starts = [n for n, text in enumerate(lines[:line]) if re.match(r"[\w@]", text)]
            return "".join(lines[max(starts, default=0) :])
    return None


def why_outdated(answer: Any, check: str) -> str | None:
    """Why a check must not judge this answer, if it is not what its cell now says.

    `check` is the text of the check's cell. Numbers are shared, so identity alone cannot tell.
    """
    for part in [answer, *answer] if isinstance(answer, list | tuple) else [answer]:
        if isinstance(part, Uncompiled):
            return repr(part)
        for name, (old, why) in _left_behind.items():
            if old is part and (callable(old) or re.search(rf"\b{name}\b", check)):
                return why.format(name)
    return None
