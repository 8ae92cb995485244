"""Python files of kernels, as modules that are executed again when their text has changed."""

import hashlib
import io
import linecache
import sys
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from helpers import dsl, edits, paths
from helpers.forwarding import forward_all


@dataclass
class _Run:
    """One execution of a file. `watch` has every file that was read to make it."""

    module: ModuleType
    watch: edits.Watch
    retired: bool = False


_runs: dict[Path, _Run] = {}
_caches: dict[Path, list[Any]] = {}  # the functools caches of each file's earlier runs
_being_imported: ContextVar[dict[str, str] | None] = ContextVar("being_imported", default=None)
_importing = threading.RLock()


class _Following(ModuleType):
    """Whichever run of its file this module is, its names are those of the file as saved now."""

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return super().__getattribute__(name)
        return ModuleType.__getattribute__(_module_of(self.__launcher__), name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(_current(self.__launcher__).module)[name] = value


def import_file(path: Path) -> ModuleType:
    run = _current(path)
    note_read(run.watch.files)
    return run.module


def note_read(files: Mapping[str, str]) -> None:
    """The module that is being executed, if any, depends on these files."""
    if (read := _being_imported.get()) is not None:
        read.update(files)


def files_behind(function: Any) -> Mapping[str, str]:
    """The files of the module that `load` made this function in, if it did."""
    run = _runs.get(function.__globals__.get("__launcher__"))
    return run.watch.files if run else {}


def versions() -> list[tuple[int, bool]]:
    """A value that changes whenever any module has been edited."""
    return [(id(run), run.retired) for run in _runs.values()]


def launchers_of(file: str) -> set[Path]:
    """The Python files in use that load `file`, and the Python files that those load."""
    users = [run.watch.files for run in _runs.values() if file in run.watch.files]
    return {Path(name) for files in users for name in files if name.endswith(".py")}


def _current(path: Path, hurried: bool = False) -> _Run:
    run = _runs.get(path)
    if run is None or run.retired or run.watch.edited(hurried=hurried):
        with _importing:
            if _runs.get(path) is run:  # else another thread has just done it
                _retire(path)
                _runs[path] = _execute(path)
        run = _runs[path]
    return run


def _retire(path: Path) -> None:
    """What was taken out of the module, as in `f = gemm.hgemm`, now stands for the new one."""
    run = _runs.get(path)
    if run and not run.retired:
        run.retired = True
        vars(run.module)[edits.OUTDATED] = path.name
        caches = _caches.setdefault(path, [])
        caches += forward_all(vars(run.module), partial(_module_of, path))
        for cache in caches:
            cache.cache_clear()


def _module_of(path: Path) -> ModuleType:
    return _current(path, hurried=True).module


def _retire_edited() -> None:
    with _importing:
        for path, run in list(_runs.items()):
            if not run.retired and not paths.unchanged(run.watch.files):
                _retire(path)


edits.followers.append(_retire_edited)


def _execute(path: Path) -> _Run:
    text = paths.read_source(path)
    dsl.install_for(text)
    # The DSLs read a kernel's source through this cache, and must find the text that was run.
    linecache.cache[str(path)] = (len(text), None, io.StringIO(text).readlines(), str(path))
    name = f"warplab_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    module = ModuleType(name)
    vars(module).update(__file__=str(path), __launcher__=path)
    sys.modules[name] = module  # dataclasses and inspect look a module up by name
    files = {str(path): text}
    token = _being_imported.set(files)
    try:
        exec(compile(text, str(path), "exec"), vars(module))
    finally:
        _being_imported.reset(token)
        edits.note_use(files)
    # Code that walks sys.modules, as `inspect` does, must not set off the file's next run.
    sys.modules[name] = plain = ModuleType(name)
    vars(plain).update(vars(module))
    module.__class__ = _Following
    return _Run(module, edits.Watch(files))
