"""Runs kernels of the Python kernel languages (DSLs) on the GPU or the emulator.

Each DSL has an adapter module, the only place that touches its internals, with four functions:

    install()                make the DSL's launches choose the GPU or the emulator; may be repeated
    adopt(kernel)            a launchable form of a kernel that was defined outside `load`
    python_function(kernel)  the function or functions under one of its kernels; else None
    surroundings(kernel)     the globals, closures and helpers that its next launch will use

No DSL is imported before the learner's code asks for it.
"""

import ast
import functools
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from helpers.dsl import caches, importing

ADAPTERS = {name: f"{__name__}.{name}_adapter" for name in ("ninetoothed", "tilelang", "triton")}


def install_for(text: str) -> None:
    """Install the adapters of the DSLs that this Python source imports."""
    for library in sorted(ADAPTERS.keys() & _imported_by(text)):
        if library not in sys.modules:
            with caches.while_importing(library):
                import_module(library)
        import_module(ADAPTERS[library]).install()


def install_on_import() -> None:
    """Install each adapter as soon as its DSL is imported, or now if it has been."""
    _watch_imports()
    for adapter in _adapters_in_use():
        adapter.install()


def adopt(kernel: Any) -> Callable[..., Any]:
    """A kernel from a cell, made to run on either device."""
    for adapter in _adapters_in_use():
        if adapter.python_function(kernel) is not None:
            adapter.install()
            return adapter.adopt(kernel)
    if callable(kernel) and hasattr(kernel, "__code__"):
        raise TypeError(
            f"{getattr(kernel, '__name__', 'This')} is a plain function, not a kernel. Decorate it "
            "with @tilelang.jit, @triton.jit or @ninetoothed.jit, or pass it to ninetoothed.make."
        )
    raise TypeError(
        "load takes CUDA text, a path, or a TileLang, Triton or NineToothed kernel, "
        f"not {type(kernel).__name__}."
    )


def python_function(kernel: Any) -> Any:
    """The function, or the list of functions, under a DSL's kernel; None for anything else."""
    found = (adapter.python_function(kernel) for adapter in _adapters_in_use())
    return next((function for function in found if function is not None), None)


def outside_values(kernel: Any) -> dict[str, list[str]]:
    """What a DSL's kernel takes from outside its own text, by name; empty for anything else."""
    for adapter in _adapters_in_use():
        if adapter.python_function(kernel) is not None:
            return adapter.surroundings(kernel).values
    return {}


def main_function(kernel: Any) -> Any:
    """Of those, the one that says what the kernel computes."""
    found = python_function(kernel)
    return found[-1] if isinstance(found, list) else found


def _adapters_in_use() -> Iterator[ModuleType]:
    """An object cannot be a kernel of a DSL that nobody has imported."""
    return (import_module(name) for library, name in ADAPTERS.items() if library in sys.modules)


def _imported_by(text: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:  # running the file reports it, with the file's name
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


@functools.cache
def _watch_imports() -> None:
    for library, adapter in ADAPTERS.items():
        importing.around_import(library, functools.partial(caches.while_importing, library))
        for name in (library, adapter):
            importing.after_import(name, functools.partial(_install_if_whole, adapter))


def _install_if_whole(adapter: str) -> None:
    """An adapter that is itself importing its DSL has no `install` yet. Its turn comes next."""
    if install := getattr(import_module(adapter), "install", None):
        install()
