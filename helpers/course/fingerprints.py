"""A digest of kernels' source that ignores comments and spacing, and nothing else."""

import ast
import hashlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from helpers import dsl, edits, launchers, paths
from helpers.course.failures import Uncompiled
from helpers.cuda.kernel import Kernel
from helpers.cuda.library import Library, source_of
from helpers.cuda.source import Source, find_source, without_comments

_C_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\+\+|--|->|<<=?|>>=?|&&|\|\||::|[-+*/%&|^<>=!]=|\S"""
)


def fingerprint(kernels: Any) -> str:
    """`kernels` is one of these, or a list of them: a Library, a Kernel, a path as `load`
    takes it, a loaded module, a Python function, a kernel of a DSL, or CUDA text."""
    items = kernels if isinstance(kernels, list | tuple) else [kernels]
    parts = [part for item in items for part in _parts(item)]
    return _digest(parts)


def _digest(parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def outside_fingerprint(kernels: Any) -> str | None:
    """Of the globals and helpers that the DSL kernels among `kernels` read, if they read any."""
    items = kernels if isinstance(kernels, list | tuple) else [kernels]
    parts = [sorted(values.items()) for values in map(dsl.outside_values, items) if values]
    return _digest(parts) if parts else None


def launcher_fingerprint(path: str | Path) -> str:
    """Of a Python file of kernels/, less what its `raise` statements say."""
    file = find_source(path)
    edits.note_use({str(file): (text := paths.read_source(file))})
    return _digest(_python_tree(text, raised=False))


def launcher_fingerprints(kernels: Any) -> dict[str, str]:
    """That of each Python file of kernels/ that launches `kernels`, by its path there."""
    found: set[Path] = set()
    for item in kernels if isinstance(kernels, list | tuple) else [kernels]:
        if isinstance(item, Library | Kernel):
            source = source_of(item) if isinstance(item, Library) else item.source
            found |= launchers.launchers_of(source.name)
        elif inspect.ismodule(item):
            found |= launchers.launchers_of(item.__file__ or "")
        elif function := dsl.main_function(item):
            found |= launchers.launchers_of(function.__code__.co_filename)
    return {
        str(path.relative_to(root)): launcher_fingerprint(path)
        for root in map(Path.resolve, paths.search_path("kernels"))
        for path in sorted(found)
        if path.is_relative_to(root)
    }


def _parts(item: Any) -> Iterator[Any]:
    if isinstance(item, Uncompiled):
        item()  # which says that it did not compile
    elif isinstance(item, Library):
        yield from _parts(source_of(item))
    elif isinstance(item, Kernel):
        yield "".join(item.name.split())
        yield from _parts(item.source)
    elif isinstance(item, Source):
        yield sorted(item.options)
        yield from map(_c_tokens, item.files.values())
    elif isinstance(item, str) and re.search(r"[\n;{]", item):
        yield from _parts(Source.from_text(item))
    elif isinstance(item, str | Path):
        path = find_source(item)
        if path.suffix.lower() == ".py":
            files = {str(path): (text := paths.read_source(path))}
            yield _python_tree(text)
        else:
            files = (source := Source.from_file(path)).files
            yield from _parts(source)
        edits.note_use(files)
    elif inspect.ismodule(item) and item.__file__:
        yield from _parts(Path(item.__file__))
    elif (functions := dsl.python_function(item)) is not None:
        yield from map(
            _function_tree, functions if isinstance(functions, list | tuple) else [functions]
        )
    elif inspect.isfunction(function := inspect.unwrap(item)):
        yield _function_tree(function)
    else:
        raise TypeError(f"A {type(item).__name__} is not a kernel, a module, a function or a path.")


def _c_tokens(text: str) -> str:
    lines = without_comments(text).replace("\r\n", "\n").replace("\\\n", " ").split("\n")
    # The end of a line matters only to the preprocessor.
    marked = (f"{line} @" if line.lstrip().startswith("#") else line for line in lines)
    return " ".join(_C_TOKEN.findall(" ".join(marked)))


def _function_tree(function: Any) -> Any:
    return _python_tree(textwrap.dedent(inspect.getsource(function)))


@lru_cache(maxsize=64)
def _python_tree(text: str, raised: bool = True) -> Any:
    """The syntax tree less docstrings. Unlike `ast.dump`, it is the same on every Python."""

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(child) for child in node if not _is_docstring(child)]
        if not isinstance(node, ast.AST):
            return repr(node)
        if isinstance(node, ast.Raise) and not raised:
            return "raise"
        fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
        return [type(node).__name__, {name: plain(value) for name, value in fields}]

    return plain(ast.parse(text))


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
