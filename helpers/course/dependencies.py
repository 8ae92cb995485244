"""What a picture was drawn from, to tell when it no longer shows the learner's kernel."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from types import CodeType, FunctionType
from typing import Any

from helpers import dsl, edits, launchers
from helpers.course.failures import Uncompiled
from helpers.course.fingerprints import fingerprint
from helpers.cuda.kernel import Kernel
from helpers.cuda.library import Library
from helpers.edits import Watch
from helpers.errors import CompileError


class Dependencies:
    """The files that `draw` used, and the kernels and functions of the notebook that it names."""

    def __init__(self, draw: Callable[..., Any], used: Collection[Watch]) -> None:
        self._draw = draw
        self._files = {file: text for watch in used for file, text in watch.files.items()}
        self._named = _named_by(draw)
        for code in chain(_code_in(draw), *self._named.values()):
            if isinstance(function := dsl.main_function(code) or code, FunctionType):
                self._files |= launchers.files_behind(function)

    def edited_file(self) -> str | None:
        return edits.edited_file(self._files)

    def changed(self) -> str | None:
        """The name of a file, a kernel or a function that is no longer what it was."""
        if file := self.edited_file():
            return file
        now = _named_by(self._draw)
        differing = (name for name, old in self._named.items() if not _same(old, now.get(name)))
        return next(differing, None)


def _named_by(draw: Callable[..., Any]) -> dict[str, list[Any]]:
    """The code behind each global name that `draw` reaches through the notebook's functions."""
    named: dict[str, list[Any]] = {}
    waiting = list(_code_in(draw))
    while waiting:
        function = waiting.pop()
        if isinstance(function, FunctionType) and function.__globals__["__name__"] == "__main__":
            scope = function.__globals__
            for name in sorted(_names_in(function.__code__) & scope.keys() - named.keys()):
                named[name] = list(_code_in(scope[name]))
                waiting += named[name]
    return {name: code for name, code in named.items() if code}


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _code_in(value: Any, depth: int = 2) -> Iterator[Any]:
    """The kernels and functions that `value` is, or holds near its surface."""
    if type(value) in (FunctionType, Library, Kernel, Uncompiled):
        yield value
    elif type(value) in (partial, dict, list, tuple):
        if isinstance(value, partial):
            value = [value.func, *value.args, *value.keywords.values()]
        parts = list(value.values()) if isinstance(value, dict) else value
        for part in parts[:100] if depth else ():
            yield from _code_in(part, depth - 1)
    elif type(value).__module__.partition(".")[0] in dsl.ADAPTERS and dsl.python_function(value):
        yield value


def _same(old: list[Any], new: list[Any] | None) -> bool:
    """A cell that is run again as it was changes nothing."""
    return new is not None and len(old) == len(new) and all(map(_same_code, old, new))


def _same_code(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if isinstance(old, FunctionType) and isinstance(new, FunctionType):
        return old.__code__ == new.__code__
    with suppress(TypeError, OSError, CompileError):
        return fingerprint(old) == fingerprint(new)
    return False
