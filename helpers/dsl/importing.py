"""Acts around the import of a library, so that nothing has to import it early."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

Around = Callable[[], AbstractContextManager[object]]


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.waiting: dict[str, list[Around]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_inside(module: ModuleType) -> None:
            with ExitStack() as stack:
                for around in reversed(self.waiting[name]):  # so that the first ends first
                    stack.enter_context(around())
                execute(module)

        spec.loader.exec_module = execute_inside  # type: ignore[method-assign]
        return spec


_finder = _Finder()


def around_import(name: str, around: Around) -> None:
    """When the module `name` is imported, run it inside `with around():`."""
    _finder.waiting.setdefault(name, []).append(around)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def after_import(name: str, action: Callable[[], object]) -> None:
    """Call `action` when the module `name` has been imported. Earlier requests go first."""

    @contextmanager
    def acting() -> Iterator[None]:
        yield
        action()

    around_import(name, acting)
