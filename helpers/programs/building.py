"""Builds a whole program with nvcc and g++, for a GPU or for the emulator, through a disk cache."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from helpers import paths
from helpers.cuda.source import Source, without_comments, without_invisibles
from helpers.errors import CompileError
from helpers.programs import build_errors, libraries, toolchain
from helpers.programs.toolchain import Nvcc

CACHE_VERSION = 1
NATIVE = Path(__file__).parent / "native"
HOST_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")

_RETIRED = re.compile(
    r"\b(cudaThreadSynchronize|cudaThreadExit|cudaMemPrefetchAsync|cudaMemAdvise)\b"
    r"|(\.|->)\s*(clockRate|memoryClockRate|deviceOverlap|computeMode|kernelExecTimeoutEnabled)\b"
)
_RELOCATABLE = re.compile(r"--?(rdc|relocatable-device-code)=true")
_FOR_LINKING = re.compile(r"-[lL]|-Xlinker")
# These may bring in files whose changes the cache would not see.
_NAMES_FILES = re.compile(r"^(-L|-l:|-isystem|--system-include|--library-path|-X.*/|[^-])")
_NO_ERROR_CODE = ("cudaGetErrorString", "cudaGetErrorName", "cudaCreateChannelDesc")


@dataclass(frozen=True)
class Target:
    arch: str
    driver: int | None = None  # the version of a GPU's; None for the emulator

    @property
    def emulated(self) -> bool:
        return self.driver is None


@dataclass(frozen=True)
class Unit:
    """One source file, compiled."""

    ptx: str | None  # None for a file of host code
    log: str


@dataclass(frozen=True)
class Executable:
    path: Path
    units: list[Unit]
    imports: list[str]  # the symbols that the learner's code takes from libraries


def build(sources: Sequence[Source], target: Target) -> Executable:
    compiler, nvcc = toolchain.host_compiler(), toolchain.find_nvcc(target.driver)
    tools = [CACHE_VERSION, compiler, str(nvcc.path), nvcc.version, _native_texts()]
    inputs = [(s.files, s.options, list(map(str, s.folders))) for s in sources]
    entry = _cache() / _digest([tools, inputs, target.arch, target.emulated])
    known = all(s.headers_known and not any(map(_NAMES_FILES.search, s.options)) for s in sources)
    if known and (built := _read(entry)):
        return built
    with tempfile.TemporaryDirectory(prefix="warplab-") as folder:
        builder = _Builder(Path(folder), nvcc, target, _cache() / _digest(tools))
        units = [builder.compile(number, source) for number, source in enumerate(sources)]
        imports = builder.link(sources)
        entry.mkdir(exist_ok=True)
        whole = shutil.move(Path(folder, "program"), entry / Path(folder).name)
        Path(whole).replace(entry / "program")  # which another process may be about to run
    if known and all(paths.unchanged(source.headers) for source in sources):
        about = {"units": [[unit.ptx, unit.log] for unit in units], "imports": imports}
        paths.write_whole(entry / "about.json", json.dumps(about).encode())
    return Executable(entry / "program", units, imports)


def _read(entry: Path) -> Executable | None:
    try:
        about = json.loads((entry / "about.json").read_bytes())
        units = [Unit(*fields) for fields in about["units"]]
        return Executable((entry / "program").resolve(strict=True), units, about["imports"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@cache
def _native_texts() -> list[str]:
    return [path.read_text() for path in sorted(NATIVE.rglob("*.*"))]


def _cache() -> Path:
    """A program must be somewhere to be run, so a read-only cache gives way to a passing one."""
    folder = paths.cache_folder() / "programs"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_passing_cache().name)
    return folder


@cache
def _passing_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="warplab-")


class _Builder:
    """nvcc hands its arguments to a shell. So the learner's names and macros go into files of the
    build's folder, and their folders are reached through links."""

    def __init__(self, folder: Path, nvcc: Nvcc, target: Target, kept: Path) -> None:
        self.folder, self.nvcc, self.target, self.kept = folder, nvcc, target, kept
        self.links: dict[Path, str] = {}
        self.objects: list[str] = []

    def _run(self, *arguments: str) -> tuple[bool, str]:
        arch = self.target.arch
        # -arch=sm_90a also compiles for plain sm_90, which lacks wgmma, and keeps two PTX files.
        only = f"-gencode=arch=compute_{arch[3:]},code={arch}"
        flags = only if arch.endswith("a") else f"-arch={arch}", "-allow-unsupported-compiler"
        done = toolchain.run(self.nvcc.path, *flags, *arguments, folder=self.folder)
        real = {name: path for path, name in self.links.items()}
        log = re.sub(r"(?<![\w/])(folder\d+)/", lambda m: f"{real.get(m[1], m[1])}/", done.stdout)
        return done.returncode == 0, log

    def _link_to(self, folder: Path) -> str:
        if folder not in self.links:
            self.links[folder] = f"folder{len(self.links)}"
            (self.folder / self.links[folder]).symlink_to(folder)
        return self.links[folder]

    def compile(self, number: int, source: Source) -> Unit:
        code = "\n".join(map(without_comments, source.files.values()))
        suffix = Path(source.name).suffix.lower()
        if suffix not in HOST_SUFFIXES or re.search(r"<<<|\b__global__\b", source.text):
            suffix = ".cu"
        opening = [_macro(option) for option in source.options if option.startswith("-D")]
        (self.folder / f"macros{number}.h").write_text("\n".join([*opening, ""]), encoding="utf-8")
        retired = "#include <warplab_retired.h>\n" * bool(suffix != ".c" and _RETIRED.search(code))
        name = json.dumps(source.name, ensure_ascii=False)
        unit = self.folder / f"unit{number}{suffix}"
        unit.write_text(
            f"{retired}#line 1 {name}\n{without_invisibles(source.text)}\n", encoding="utf-8"
        )

        flags = ["-c", "-lineinfo", "-Xptxas=-v", "--keep", "-Xcompiler=-g1"]
        # torch chooses the runtime's headers, so they may be newer than nvcc.
        flags.append("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK")
        flags += [f"-Xcompiler=-include,macros{number}.h", *self._include_flags(source)]
        flags += ["-Xcompiler=-fopenmp"] * bool(re.search(r"#\s*pragma\s+omp|<omp\.h>", code))
        for option in source.options:
            placed = option.startswith(("-D", "-I", "--include-path")) or _FOR_LINKING.match(option)
            if not (placed or (self.target.emulated and _RELOCATABLE.fullmatch(option))):
                flags.append(option)
        built, log = self._run(*flags, unit.name)
        ptx = unit.with_suffix(".ptx")
        text = paths.read_source(ptx) if ptx.is_file() else None
        if not built:
            raise build_errors.compiling(source, log, text or "", self.target.emulated)
        self.objects.append(f"unit{number}.o")
        return Unit(text if self.target.emulated else None, log)

    def _include_flags(self, source: Source) -> list[str]:
        """Without -I, the source's folder comes after the system's: a program called `vector` that
        lies there must not be taken for <vector>."""
        given = (re.fullmatch(r"(?:-I|--include-path)[= ]*(.*)", o) for o in source.options)
        first = [Path(found[1]).absolute() for found in given if found]
        first += source.folders[:1] if first else ()
        flags = []
        for folder in (*source.folders, NATIVE / "include"):
            link = self._link_to(folder)
            flags.append(f"-Xcompiler=-iquote,{link}")
            flags.append(f"-I{link}" if folder in first else f"-Xcompiler=-idirafter,{link}")
        return flags

    def link(self, sources: Sequence[Source]) -> list[str]:
        listing = toolchain.run("nm", "--portability", "-g", *self.objects, folder=self.folder)
        symbols = re.findall(r"^(\S+) (\w)", listing.stdout, re.M)
        defined = {name for name, kind in symbols if kind not in "Uwv"}
        imports = sorted({name for name, _ in symbols} - defined)
        if "main" not in defined:
            raise build_errors.no_main(sources[0])
        options = dict.fromkeys(option for source in sources for option in source.options)
        flags = [o for o in options if _FOR_LINKING.match(o) or o.startswith("-Xcompiler")]
        flags = [
            f"-L{self._link_to(Path(f[2:]).absolute())}" if f[:2] == "-L" else f for f in flags
        ]
        theirs = list(filter(libraries.is_nvidias, imports))
        if self.target.emulated:
            lines = [f"FORWARD({name})" for name in theirs]
            flags = [flag for flag in flags if not re.match(r"-l(cu|nccl|nvrtc)", flag)]
            flags += [self._native("emulated"), "--cudart=none", "--cudadevrt=none"]
            flags.append("--no-device-link")
        else:
            calls = [name for name in theirs if re.match(r"cuda[A-Z]|__cudaLaunch", name)]
            watched = sorted({*calls, "cudaDeviceSynchronize"}.difference(_NO_ERROR_CODE))
            lines = [f"WATCH({name})" for name in watched]
            flags += [f"-Xlinker=--wrap={name}" for name in (*watched, "main")]
            flags += [self._native("watched"), f"-L{self._link_to(self.nvcc.libraries)}"]
            if needed := libraries.link_flags(theirs, self.nvcc.libraries):
                flags += [*needed, f"-Xlinker=-rpath={self.nvcc.libraries}"]
            flags += filter(_RELOCATABLE.fullmatch, options)
        if any(name.startswith(("GOMP_", "omp_")) for name in imports):
            flags.append("-lgomp")
        opening = f'#define WARPLAB_FORWARDERS\n#include "{self._link_to(NATIVE)}/channel.h"'
        (self.folder / "calls.cpp").write_text("\n".join([opening, *lines, ""]))
        ours = "calls.cpp", self._native("channel"), "-Xcompiler=-no-pie", "-lpthread"
        built, log = self._run(*self.objects, *ours, *flags, "-o", "program")
        if not built:
            raise build_errors.linking(log)
        return imports

    def _native(self, name: str) -> str:
        """One of our own files, compiled once for all programs."""
        kept = self.kept / f"{name}.o"
        if not kept.is_file():
            built, log = self._run("-c", "-O1", f"{self._link_to(NATIVE)}/{name}.cpp")
            if not built:
                raise CompileError(f"nvcc and g++ do not work together here:\n{log}", log=log)
            paths.write_whole(kept, (self.folder / kept.name).read_bytes())
        return f"{self._link_to(self.kept)}/{kept.name}"


def _macro(option: str) -> str:
    name, has_value, value = option.removeprefix("-D").partition("=")
    return f"#define {name} {value if has_value else 1}"
