"""`load`: one door for CUDA text, kernel files and kernels written in a cell."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from helpers import dsl, launchers, programs
from helpers.cuda.library import Library
from helpers.cuda.source import Source, find_source


def load(
    source: Any,
    defines: Mapping[str, object] | None = None,
    *,
    arch: str | None = None,
    options: Sequence[str] = (),
) -> Any:
    """Compile CUDA C++, import a Python file of kernels, or adopt a kernel from a cell.

    `source` is CUDA text, or a path: absolute, or relative to kernels/ or the working folder.
    CUDA gives a `Library`, whose kernels launch as `lib.name[grid, block](arguments)`; a `.py`
    file gives its module. `defines` become macros, `options` go to NVRTC, and `arch`, such as
    "sm_75", replaces the default: the GPU's own, or sm_80 without one.

    A TileLang, Triton or NineToothed kernel comes back ready to run on either device.

    What comes back follows its files: after one is saved, the next use is of the new text.
    """
    if isinstance(source, str) and not _is_path(source):
        return Library(Source.from_text(source, defines, options), arch, programs.run)
    if not isinstance(source, str | os.PathLike):
        kernel = dsl.adopt(source)
        if defines or arch or options:
            raise TypeError("defines, arch and options are for CUDA, and this kernel is Python.")
        return kernel
    path = find_source(source)
    if path.suffix.lower() != ".py":
        unit = Source.from_file(path, defines, options)
        launchers.note_read(unit.files)
        return Library(unit, arch, programs.run)
    if defines or arch or options:
        raise TypeError(f"defines, arch and options are for CUDA, and {path.name} is Python.")
    return launchers.import_file(path)


def _is_path(text: str) -> bool:
    """One line with no statement in it, which is a single word or ends like a source file."""
    if re.search(r"[\n;{]|^\s*(#|//)", text):
        return False
    return bool(re.fullmatch(r"\S+|.*\.(cu|cuh|h|hpp|c|cc|cpp|py)", text, re.I))
