"""Takes the CUDA that TileLang generates to PTX, with Python line numbers and a disk cache."""

import atexit
import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from helpers import paths
from helpers.cuda.binary import Image
from helpers.cuda.compiler import compile_source
from helpers.cuda.source import Source
from helpers.dsl.source_lines import in_quotes
from helpers.dsl.tilelang_messages import cuda_error
from helpers.errors import CompileError
from ptxemu.syntax.entries import in_clusters

CACHE_VERSION = 3
_LINE = re.compile(r'^#line (\d+) "(.*)"$')


@dataclass(frozen=True)
class Lowered:
    """TileLang's output, as JSON. Python files go by `alias`, since a cell's name never repeats.

    Each launch has a `symbol`, `arguments` as [name, dtype or None for a tensor, expression],
    and expressions for `grid`, `block`, `cluster` and `shared`. `host` defines the names that they
    share. A tensor map is [name, TENSOR_MAP, the call that makes it].
    """

    cuda: str
    launches: list[dict[str, Any]]
    host: list[list[Any]]


def alias(number: int) -> str:
    return f"/warplab/python/{number}"


def cached_lowering(identity: Sequence[object], lower: Callable[[], Lowered]) -> Lowered:
    """`identity` is all that decides what `lower` returns."""
    key = hashlib.sha256(json.dumps([CACHE_VERSION, *identity], default=str).encode()).hexdigest()
    entry = paths.cache_folder() / "tilelang" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):  # absent or damaged
        return Lowered(**json.loads(entry.read_bytes()))
    lowered = lower()
    with contextlib.suppress(OSError):  # a read-only or full disk only costs time
        paths.write_whole(entry, json.dumps(dataclasses.asdict(lowered)).encode())
    return lowered


def precompiled_headers() -> list[str]:
    """Flags that make NVRTC parse CUTLASS's headers once in a process: a second less a kernel."""
    try:
        folder = _own_folder(paths.cache_folder() / "pch")
    except OSError:
        return []
    return ["-pch", f"--pch-dir={folder}"] if folder.is_dir() else []


@cache
def _own_folder(parent: Path) -> Path:
    """Parsed headers take 100 MB and serve one process. NVRTC's own folder for them would outlive
    a notebook that is killed, so each process locks one, and removes those that nobody holds."""
    parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as opened:

        def lock(folder: Path, how: int) -> None:
            opened.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, how)

        lock(parent, fcntl.LOCK_EX)  # so that nobody finds our folder before it is locked
        for old in parent.iterdir():
            with contextlib.suppress(OSError):
                lock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(old)
        folder = Path(tempfile.mkdtemp(dir=parent))
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # held until the process ends
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def for_nvrtc(cuda: str) -> str:
    """CUTLASS's half-precision types have a std::numeric_limits only under nvcc."""
    for name, bits in ("infinity", "0x7f800000"), ("quiet_NaN", "0x7fffffff"):
        limit = rf"\bstd::numeric_limits<([\w:]+)>::{name}\(\)"
        cuda = re.sub(limit, rf"\1(__int_as_float({bits}))", cuda)
    return cuda


def pin_lines(cuda: str) -> str:
    """Repeat each #line before every line under it. The compiler would count upward from it."""
    lines: list[str] = []
    directive = None
    for line in cuda.split("\n"):
        if _LINE.match(line):
            directive = line
        else:
            lines += [directive, line] if directive and not lines[-1].endswith("\\") else [line]
    return "\n".join(lines)


class Program:
    """One TileLang function for one architecture. `sources` holds its Python files, by alias."""

    def __init__(
        self, lowered: Lowered, arch: str, options: Sequence[str], sources: Mapping[str, str]
    ) -> None:
        self.lowered = lowered
        self.arch = arch
        self.sources = dict(sources)
        self._options = tuple(options)

    @property
    def cuda(self) -> str:
        """The generated CUDA, as TileLang prints it."""
        return "\n".join(line for line in self.lowered.cuda.split("\n") if not _LINE.match(line))

    def cuda_by_line(self) -> list[tuple[str, str]]:
        """Runs of the generated CUDA, each after the line of Python that it came from."""
        runs: list[tuple[str, list[str]]] = []
        last = None
        texts = {alias(n): text.split("\n") for n, text in enumerate(self.sources.values())}
        for line in self.lowered.cuda.split("\n"):
            if found := _LINE.match(line):
                if line != last:
                    python = texts.get(found[2], [])[int(found[1]) - 1 :][:1]
                    runs.append(("".join(python).strip(), []))
                last = line
            elif runs:
                runs[-1][1].append(line)
        return [(python, "\n".join(lines)) for python, lines in runs]

    @cached_property
    def images(self) -> list[Image]:
        """The compiled kernel of each launch."""
        cuda = for_nvrtc(self.lowered.cuda)
        text = "#include <tl_templates/cuda/nvrtc_std.h>\n" + pin_lines(cuda)
        source = Source("tilelang.cu", text, self._options, (), {}, headers_known=True)
        names = {alias(number): name for number, name in enumerate(self.sources)}
        try:
            build = compile_source(source, self.arch, speedups=precompiled_headers())
        except CompileError as error:
            raise cuda_error(error, names, self.sources) from None
        ptx = build.ptx
        for old, name in names.items():
            ptx = ptx.replace(f'"{old}"', in_quotes(name))
        for launch in self.lowered.launches:
            ptx = in_clusters(ptx, launch["symbol"], launch["cluster"])
        build = dataclasses.replace(build, ptx=ptx)
        return [Image(self.arch, build, launch["symbol"]) for launch in self.lowered.launches]
