"""Keeps a cell that failed from leaving its earlier kernel behind, as if it were the new one."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn

from helpers.errors import CompileError

# A name that a cell defines at its top level. The cell may not be valid Python.
_DEFINED = re.compile(r"^(?:(?:def|class) +(\w+)|(\w+) *(?::[^=\n]*)?=(?!=))", re.M)

_left_behind: dict[str, Any] = {}  # by name: code that a failed cell was to replace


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


def note_outcome(before: Mapping[str, Any], names: Mapping[str, Any], failed: bool) -> list[str]:
    """`before` is what `defined_by` gave. Returns the names that kept their earlier values."""
    kept = [name for name, old in before.items() if failed and names.get(name) is old]
    for name in before:
        _left_behind.pop(name, None)
    for name in kept:  # numbers and `...` are shared, so they cannot be told by identity
        if not isinstance(before[name], int | float | str | type(...) | None):
            _left_behind[name] = before[name]
    return kept


def why_outdated(answer: Any) -> str | None:
    """Why a check must not judge this answer, if it is not what its cell now says."""
    if isinstance(answer, Uncompiled):
        return repr(answer)
    for name, old in _left_behind.items():
        if old is answer:
            return (
                f"The cell that defines `{name}` failed, so this is still an earlier version of "
                "it. Mend that cell, and run both again."
            )
    return None
