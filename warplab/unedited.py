"""The course's kernels as they are shipped, so that an edit is estimated beside its original.

A learner may edit the only copy there is, so the texts are kept in unedited.json.
After changing one of them for good, run `python -m warplab.unedited`.
"""

import hashlib
import json
import linecache
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from helpers import dsl, edits, estimate, load, paths
from helpers.course.fingerprints import fingerprint
from helpers.errors import CompileError, KernelError
from helpers.estimating.results import Estimate
from helpers.timing.runner import Contender

STORE = Path(__file__).with_suffix(".json")
FOLDERS = (
    "ablation",
    "attention",
    "common",
    "hierarchy",
    "hopper",
    "nt_gemm",
    "reduce",
    "softmax",
    "transpose",
)
# The cells that a lesson times: for each name, its notebook and the cell's first line.
CELLS = {
    "first": ("01_gpu_hierarchy", "%%cuda first"),
    "fork": ("01_gpu_hierarchy", "%%cuda fork"),
    "strided": ("01_gpu_hierarchy", "%%cuda strided"),
    "plain": ("03_hgemm_ablation", "%%cuda plain"),
    "stable_softmax": ("04_tilelang_softmax", "def stable_softmax(x):"),
    "atomics": ("08_reduce", "%%cuda atomics"),
    "spread": ("08_reduce", "%%cuda spread"),
    "tree": ("08_reduce", "%%cuda tree"),
    "shuffled": ("08_reduce", "%%cuda shuffled"),
    "histograms": ("08_reduce", "%%cuda histograms"),
    "scans": ("08_reduce", "%%cuda scans"),
    "plain_attention": ("09_attention", "def plain_attention(q, k, v):"),
    "flash": ("09_attention", "import triton"),
    "whole": ("09_attention", "%%cuda whole"),
}

# The learner may have added something, such as a switch or a tile size, that the originals lack.
_CANNOT_DO = AttributeError, CompileError, KernelError, LookupError, TypeError, ValueError

Launches = Callable[[], Mapping[str, Contender]]

# While the learner's launches are made: the cells found edited. While the originals are: None.
_edited_cells: ContextVar[list[str] | None] = ContextVar("edited_cells", default=None)


def estimate_edit(launches: Launches, **work: Any) -> Estimate:
    """Estimate `launches()`, and if its kernels were edited, the same launches of the originals.

    `launches` takes its kernels from `load` and `from_cell` each time that it is called.
    """
    cells: list[str] = []
    token = _edited_cells.set(cells)
    try:
        with edits.using() as used:
            yours = estimate(launches(), **work)
    finally:
        _edited_cells.reset(token)
    if not cells and not any(_differs(*file) for watch in used for file in watch.files.items()):
        return yours
    try:
        with paths.kernels_from(_folder()):
            calls = {name: call for name, call in launches().items() if name in yours.steps}
            if calls:
                return replace(yours, unedited=estimate(calls, **work))
        cause = "."
    except _CANNOT_DO as error:
        cause = ": " + str(error).partition("\n")[0]
    return replace(yours, unmatched=f"The unedited kernel cannot make this launch{cause}")


def from_cell(yours: Any, name: str) -> Any:
    """`yours`, or for the originals' turn, what the shipped cell defines, as in "fork.two_ways"."""
    cell, *attributes = name.split(".")
    original = reduce(getattr, attributes, _run_cell(cell))
    if (edited := _edited_cells.get()) is None:
        return original
    if fingerprint(yours) != fingerprint(original):
        edited.append(name)
    return yours


def is_edited(*starts: str) -> bool:
    """Whether a shipped file of kernels/ whose name has one of these starts has been changed.

    A slider spends seconds on a harder check only then: the tests hold the shipped files to it.
    """
    shipped = {name: lines for name, lines in _stored()["files"].items() if name.startswith(starts)}
    return any(
        paths.read_source(paths.find("kernels", name)).split("\n") != shipped[name]
        for name in shipped
    )


def _differs(file: str, text: str) -> bool:
    for root in map(Path.resolve, paths.search_path("kernels")):
        if Path(file).is_relative_to(root):
            return _stored()["files"].get(str(Path(file).relative_to(root))) != text.split("\n")
    return False


@cache
def _stored() -> dict[str, dict[str, list[str]]]:
    return json.loads(STORE.read_bytes())


def _folder() -> Path:
    """The shipped files, on disk for the compilers."""
    folder = paths.cache_folder() / "unedited" / hashlib.sha256(STORE.read_bytes()).hexdigest()[:16]
    for name, lines in _stored()["files"].items():
        if not (folder / name).exists():
            paths.write_whole(folder / name, "\n".join(lines).encode())
    return folder


@cache
def _run_cell(name: str) -> Any:
    return defined_by("\n".join(_stored()["cells"][name]))


def defined_by(cell: str, imports: str = "") -> Any:
    """The library of a `%%cuda` cell, or the last thing that a Python cell defines."""
    if cell.startswith("%%cuda"):
        return load(cell[cell.index("\n") :])
    text = f"{imports}\n{cell}\n"
    file = f"<unedited cell {hash(text):x}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)  # for `inspect`
    dsl.install_for(text)
    names: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(text, file, "exec"), names)
    return [*names.values()][-1]


def texts_of(course: Path) -> dict[str, dict[str, list[str]]]:
    """What the store holds for this course folder."""
    root, cells = course / "kernels", {}
    files = sorted(f for name in FOLDERS for f in (root / name).iterdir() if f.is_file())
    for name, (lesson, first_line) in CELLS.items():
        notebook = json.loads((course / "notebooks" / f"{lesson}.ipynb").read_bytes())
        sources = ("".join(cell["source"]).split("\n") for cell in notebook["cells"])
        cells[name] = next(lines for lines in sources if lines[0] == first_line)
    texts = {str(file.relative_to(root)): paths.read_source(file).split("\n") for file in files}
    return {"files": texts, "cells": cells}


if __name__ == "__main__":
    STORE.write_text(json.dumps(texts_of(paths.installed_course()), indent=0) + "\n")
