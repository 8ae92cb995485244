"""NineToothed on either device. It generates Triton, so the Triton adapter does the launching.

This adapter remembers which line of an application each generated line came from, and opens the
generated code and its autotuner to the lessons.
"""

import ast
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import ninetoothed
from ninetoothed.generation import CodeGenerator, _Inliner
from ninetoothed.jit import JIT, _Handle

from helpers.dsl import triton_adapter
from helpers.dsl.source_lines import Origin, origins
from helpers.dsl.surroundings import Surroundings

# `make` stores the arranged tensors on the application, so two threads must take turns.
_making = threading.RLock()


def install() -> None:
    triton_adapter.install()
    if not hasattr(CodeGenerator.__call__, "__wrapped__"):
        CodeGenerator.__call__ = _noting_origin(CodeGenerator.__call__)
        CodeGenerator.visit = _keeping_lines(CodeGenerator.visit)
        _Inliner.visit = _keeping_lines(_Inliner.visit)
        ninetoothed.make = _noting_arrangement(ninetoothed.make)
        JIT.__call__ = _noting_surroundings(JIT.__call__)
        _Handle.__call__ = _warning_if_stale(_Handle.__call__)


def adopt(kernel: Any) -> Any:
    """`install` has changed how every NineToothed kernel launches, so this one is ready."""
    return kernel


def python_function(kernel: Any) -> list[Callable[..., Any]] | None:
    """The arrangement, if there is one, and the application."""
    if not isinstance(kernel, _Handle):
        return None
    origin = origins.get(kernel._source)
    application = origin.function if origin else kernel._kernel.fn
    return [*getattr(kernel, "_arrangements", []), application]


def surroundings(kernel: Any) -> Surroundings:
    return getattr(kernel, "_built_with", None) or Surroundings(*python_function(kernel) or ())


def generated_triton(kernel: Any) -> str:
    """The file that NineToothed wrote for this kernel: a Triton kernel and its launcher."""
    return Path(kernel._source).read_text(encoding="utf-8")


def autotune(kernel: Any, *tensors: Any) -> list[dict[str, Any]]:
    """Launch a kernel that has a choice of settings, and return what its autotuner measured.

    Each trial has `sizes`, the values of the `block_size` symbols in the order of their making,
    and `warps`, `stages` and `ms`.
    """
    tuner = kernel._launch.__globals__.get(f"{kernel._kernel.__name__}_with_auto_tuning")
    if tuner is None:
        raise ValueError("This kernel has only one setting. Use ninetoothed.block_size for a tile.")

    def tidy(trial: dict[str, Any]) -> dict[str, Any]:
        symbols = {int(name.rpartition("_")[2]): name for name in trial if "_BLOCK_SIZE_" in name}
        return {
            "sizes": [trial[symbols[number]] for number in sorted(symbols)],
            "warps": trial["num_warps"],
            "stages": trial["num_stages"],
            "ms": trial["ms"],
        }

    return [tidy(trial) for trial in triton_adapter.autotune(tuner, lambda: kernel(*tensors))]


def _noting_arrangement(make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def noting(arrangement: Any, *arguments: Any, **options: Any) -> Any:
        with _making:
            kernel = make(arrangement, *arguments, **options)
        while isinstance(arrangement, functools.partial):
            arrangement = arrangement.func
        # A lambda has no source of its own to take a fingerprint of.
        named = inspect.isfunction(arrangement) and arrangement.__name__ != "<lambda>"
        if isinstance(kernel, _Handle) and named:
            kernel._arrangements = [arrangement]
        if isinstance(kernel, _Handle):
            application = origins[kernel._source].function
            kernel._built_with = Surroundings(arrangement, application, closures=False)
        return kernel

    return noting


def _noting_surroundings(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def noting(jit: JIT) -> Any:
        kernel = build(jit)
        kernel._built_with = Surroundings(jit.func, closures=False)
        return kernel

    return noting


def _warning_if_stale(launch: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(launch)
    def warning(kernel: Any, /, *arguments: Any, **options: Any) -> Any:
        if built_with := getattr(kernel, "_built_with", None):
            maker = "its ninetoothed.make or @ninetoothed.jit"
            built_with.warn_if_changed(kernel._kernel.__name__, maker)
        return launch(kernel, *arguments, **options)

    return warning


def _keeping_lines(visit: Callable[..., Any]) -> Callable[..., Any]:
    """Statements that replace a statement, as an inlined call's do, take its line number."""

    def keeping(visitor: Any, node: ast.AST) -> Any:
        result = visit(visitor, node)
        if isinstance(node, ast.stmt) and hasattr(node, "lineno") and result is not node:
            for statement in _statements(result if isinstance(result, list) else [result]):
                statement.lineno = node.lineno
        return result

    return keeping


def _statements(body: list[Any]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        for branch in ("body", "orelse"):
            yield from _statements(getattr(statement, branch, []))


def _noting_origin(generate: Callable[..., str]) -> Callable[..., str]:
    @functools.wraps(generate)
    def noting(generator: Any, func: Any, *arguments: Any, **options: Any) -> str:
        file = generate(generator, _without_bystanders(func), *arguments, **options)
        module = ast.parse(Path(file).read_text(encoding="utf-8"))
        written = next(node for node in module.body if isinstance(node, ast.FunctionDef))
        offset = func.__code__.co_firstlineno - 1
        pairs = zip(_statements([written]), _statements([generator.kernel_func]), strict=False)
        lines = {new.lineno: old.lineno + offset for new, old in pairs}
        origins[file] = Origin(func, lines)
        return file

    return noting


def _without_bystanders(application: Any) -> FunctionType:
    """The application, with the Triton kernels that it does not use hidden from its globals.

    NineToothed pastes every Triton kernel that it finds there into its own file, where `tl` is
    undefined. In a notebook, one Triton cell would break all the NineToothed cells after it.
    """
    scope = application.__globals__
    used: set[str] = set()
    waiting = [application]
    while waiting:
        for name in (set(waiting.pop().__code__.co_names) & scope.keys()) - used:
            used.add(name)
            if inspect.isfunction(
                found := triton_adapter.python_function(scope[name]) or scope[name]
            ):
                waiting.append(found)
    kept = {
        name: value
        for name, value in scope.items()
        if name in used or triton_adapter.python_function(value) is None
    }
    twin = FunctionType(
        application.__code__, kept, application.__name__, closure=application.__closure__
    )
    twin.__annotations__ = application.__annotations__
    return twin
