"""Turns the functions and kernels of an outdated module into stand-ins for their successors.

They are changed in place, since a notebook may hold them anywhere: in a name, a dict or a partial.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from helpers import dsl
from helpers.errors import PlainError

Route = tuple[str, ...]  # attribute names, from the module to a function or a kernel


class Gone(PlainError, AttributeError):
    """A file no longer defines something that the notebook took from it."""


def _target(stand_in: Any) -> Any:
    return object.__getattribute__(stand_in, "_successor")()


_STAND_IN = "StandIn"
_STANDING_IN = {
    "__slots__": (),
    "__getattribute__": lambda self, name: getattr(_target(self), name),
    "__call__": lambda self, *arguments, **named: _target(self)(*arguments, **named),
    "__getitem__": lambda self, key: _target(self)[key],
}


def _become_stand_in(thing: Any, successor: Callable[[], Any]) -> Any:
    """Make `thing` be, in every way that Python lets it, whatever `successor` gives."""
    vars(thing)["_successor"] = successor
    thing.__class__ = type(_STAND_IN, (type(thing),), _STANDING_IN | {"__module__": __name__})
    return thing


def _forwarding_code(free: int) -> CodeType:
    """Code that calls `_successor()`, for a function whose closure has `free` variables."""
    names = ", ".join(f"free{number}" for number in range(free))
    scope: dict[str, Any] = {}
    exec(
        f"def outer({names}):\n"
        "    def forward(*arguments, _successor, **named):\n"
        "        return _successor()(*arguments, **named)\n"
        f"        [{names}]\n"
        "    return forward",
        scope,
    )
    return scope["outer"](*range(free)).__code__


def forward_all(names: Mapping[str, Any], module: Callable[[], ModuleType]) -> list[Any]:
    """`names` are the old module's globals, and `module()` is the new one.

    Returns the functools caches among them, which would go on giving old results.
    """
    caches = []
    found = {
        id(thing): (route, thing)
        for name, value in reversed(list(names.items()))  # of two names, the first is its own
        for route, thing in _parts((name,), value, names["__name__"])
    }
    for route, thing in found.values():
        successor = partial(_find, module, route)
        if _is_cache(thing):
            caches.append(thing)
        elif not isinstance(thing, FunctionType):
            _become_stand_in(thing, successor)
        elif thing.__globals__ is names:
            thing.__code__ = _forwarding_code(len(thing.__closure__ or ()))
            thing.__defaults__, thing.__kwdefaults__ = None, {"_successor": successor}
            vars(thing)["__wrapped__"] = _become_stand_in(type("Blank", (), {})(), successor)
    return caches


def _parts(route: Route, thing: Any, home: str) -> Iterator[tuple[Route, Any]]:
    """The functions, caches and DSL kernels at `route` that the module named `home` defined."""
    if type(thing).__name__ == _STAND_IN or isinstance(thing, ModuleType):
        return
    if isinstance(thing, type):
        for name, member in vars(thing).items() if thing.__module__ == home else ():
            if not isinstance(member, type):
                yield from _parts((*route, name), member, home)
    elif isinstance(thing, property):
        yield from _parts((*route, "fget"), thing.fget, home)
    elif isinstance(thing, staticmethod | classmethod):
        yield from _parts((*route, "__func__"), thing.__func__, home)
    elif function := dsl.main_function(thing):
        if function.__module__ == home:
            yield route, thing
    elif (isinstance(thing, FunctionType) or _is_cache(thing)) and thing.__module__ == home:
        yield route, thing
        yield from _parts((*route, "__wrapped__"), vars(thing).get("__wrapped__"), home)


def _is_cache(thing: Any) -> bool:
    return hasattr(type(thing), "cache_clear")


def _find(module: Callable[[], ModuleType], route: Route) -> Any:
    found: Any = (new := module())
    for name in route:
        if name == "__wrapped__" and not hasattr(found, name):  # its decorator was taken away
            continue
        try:
            found = (inspect.getattr_static if isinstance(found, type) else getattr)(found, name)
        except AttributeError:
            what = f"{new.__file__} no longer defines `{'.'.join(route[:2])}`"
            raise Gone(f"{what}. Rerun the cell that took it from there.") from None
    return found
