"""Lets a script import a `helpers` of its own, though Warplab's already has that name."""

import builtins
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import helpers
from warplab.scripts.callers import is_script

ALIAS = "helpers_of_script"


def install() -> None:
    builtins.__import__ = _choosing(builtins.__import__)


def _choosing(usual: Callable[..., Any]) -> Callable[..., Any]:
    def __import__(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        __tracebackhide__ = True  # for pytest
        named = level == 0 and name.partition(".")[0] == "helpers"
        if named and is_script(sys._getframe(1).f_code.co_filename) and _has_its_own():
            name = name.replace("helpers", ALIAS, 1)
        return usual(name, globals, locals, fromlist, level)

    return __import__


def _has_its_own() -> bool:
    """Import it under the alias, if Python would have found it before ours."""
    if ALIAS in sys.modules:
        return True
    found = PathFinder.find_spec("helpers")
    if not found or not found.origin or Path(found.origin).samefile(helpers.__file__):
        return False
    folders = found.submodule_search_locations
    spec = spec_from_file_location(ALIAS, found.origin, submodule_search_locations=folders)
    assert spec and spec.loader
    sys.modules[ALIAS] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[ALIAS]
        raise
    return True
