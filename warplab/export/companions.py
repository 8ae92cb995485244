"""Finds the files that a notebook's code names, and that a student would not have."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from helpers import paths
from warplab.export.dependents import statements

_QUOTED = re.compile(r"""(?=["']([^"'\n\0]{1,200}\.\w+)\\?["'])""")
_SOURCES = {".py", ".cu", ".cuh", ".h", ".hpp"}


def beside(code: Iterable[str], folder: Path) -> list[Path]:
    """The modules that `code` imports from `folder`, the files that it names there, and theirs."""
    found: dict[Path, None] = {}
    waiting = [(text, folder, True) for text in code]
    for text, home, is_python in waiting:
        names = [*_module_files(text if is_python else ""), *_QUOTED.findall(text)]
        for file in (Path(os.path.normpath(place / n)) for n in names for place in (folder, home)):
            is_ours = file.is_relative_to(folder) and file.suffix != ".ipynb"
            if is_ours and file not in found and os.path.isfile(file):  # noqa: PTH113 - any name
                found[file] = None
                if file.suffix in _SOURCES:
                    waiting.append((paths.read_source(file), file.parent, file.suffix == ".py"))
    return sorted(found)


def own_kernels(code: Iterable[str]) -> list[Path]:
    """The files of the course folder's kernels/ that `code` names, and Warplab does not ship."""
    own, shipped = (
        course / "kernels" for course in (paths.course_folder(), paths.installed_course())
    )
    return [file for file in beside(code, own) if not (shipped / file.relative_to(own)).exists()]


def _module_files(text: str) -> Iterator[str]:
    modules = []
    for node in (node for statement in statements(text) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
    for parts in (module.split(".") for module in modules):
        for length in range(1, len(parts) + 1):
            stem = "/".join(parts[:length])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
