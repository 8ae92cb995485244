"""Keeps the import paths of earlier releases working. Both names give one module object."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import CodeType, ModuleType

# An earlier name -> today's. A package takes its modules along.
MOVED = {
    "helpers.benches": "warplab.benches",
    "helpers.cli": "warplab.cli",
    "helpers.course.modes": "helpers.modes",
    "helpers.course.running": "warplab.running",
    "helpers.diagnosis": "warplab.diagnosis",
    "helpers.export": "warplab.export",
    "helpers.lessons": "warplab.lessons",
    "helpers.profiling": "warplab.profiling",
    "warplab.lessons.banks.goals": "warplab.checking",
    "warplab.lessons.hierarchy.evidence": "warplab.checking",
}


def current_name(name: str) -> str:
    for old, new in MOVED.items():
        if name == old or name.startswith(f"{old}."):
            return current_name(new + name.removeprefix(old))
    return name


class _Alias(Loader):
    def __init__(self, target: ModuleSpec) -> None:
        self._target = target

    def exec_module(self, module: ModuleType) -> None:
        # An import returns what it finds in sys.modules afterwards, not the module that it made.
        sys.modules[module.__name__] = import_module(self._target.name)

    def get_code(self, name: str) -> CodeType:
        """For `python -m helpers.cli`."""
        return self._target.loader.get_code(self._target.name)  # type: ignore[union-attr]


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (current := current_name(name)) == name or (found := find_spec(current)) is None:
            return None
        is_package = found.submodule_search_locations is not None
        return ModuleSpec(name, _Alias(found), origin=found.origin, is_package=is_package)


def install() -> None:
    """Go first, or Python would find a moved package's files and run them a second time."""
    sys.meta_path.insert(0, _Finder())
