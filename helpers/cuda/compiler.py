"""Compiles a Source with NVRTC, through a disk cache. It needs no GPU and no driver."""

import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc

from helpers import paths
from helpers.cuda import toolkit
from helpers.cuda.diagnostics import compile_error
from helpers.cuda.source import Input, Source, only_code, without_defines
from helpers.cuda.toolkit import nvrtc_version as nvrtc_version
from helpers.errors import CompileError

CACHE_VERSION = 1
MOST_TRIES = 8
# A hit in NVRTC's own cache would lack the report of ptxas, which has the register count.
FLAGS = ("-lineinfo", "--ptxas-options=-v", "--no-cache", "--pre-include=warplab_prelude.h")
_UNNAMED = re.compile(r"\bnamespace\s*\{")


@dataclass(frozen=True)
class Build:
    ptx: str
    cubin: bytes
    log: str
    lowered: list[str]  # the mangled name of each expression that was asked for


def compile_source(
    source: Source, arch: str, expressions: Sequence[str] = (), speedups: Sequence[str] = ()
) -> Build:
    """Compile for `arch`, instantiating the template kernels named in `expressions`.

    `speedups` are flags that cannot change the result, so the cache ignores them.
    """
    flags = [f"-arch={arch}", *FLAGS, *source.options]
    if not any(flag.lstrip("-").startswith("std") for flag in flags):
        flags.append("-std=c++17")
    if any(map(_UNNAMED.search, source.files.values())) and nvrtc_version() >= (12, 9):
        flags.append("-frandom-seed=1")  # or what is in it has another symbol in each build
    if not source.headers_known:
        return _build(source, flags, expressions)

    key = json.dumps([CACHE_VERSION, _compiler_identity(), source.files, flags, list(expressions)])
    entry = paths.cache_folder() / "nvrtc" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    if build := _read(entry):
        return build
    build = _build(source, [*flags, *speedups], expressions)
    if paths.unchanged(source.headers):  # NVRTC read them from disk, perhaps after an edit
        # There is no lock for a killed build to leave: two builders write the same bytes, whole.
        with contextlib.suppress(OSError):  # a read-only or full disk only costs time
            fields = asdict(build) | {"cubin": base64.b64encode(build.cubin).decode()}
            paths.write_whole(entry, json.dumps(fields).encode())
    return build


def _build(source: Source, flags: list[str], expressions: Sequence[str]) -> Build:
    """Compile the source as it stands; or, if it is more than NVRTC takes, its device code."""
    if source.is_generated:
        return _run_nvrtc(source, flags, expressions)
    refusal = None
    if not (source.has_main or "<<<" in only_code(source.text)):
        try:
            return _run_nvrtc(source, flags, expressions)
        except CompileError as error:
            refusal = error
    try:
        from helpers.cuda.whole.selection import Selection  # most sources never need the parser
    except ModuleNotFoundError as missing:  # as in a checkout that was never installed
        mend = "pip install tree-sitter tree-sitter-cuda"
        unread = CompileError(f"A source with host code needs {missing.name}: {mend}")
        raise refusal or unread from None

    selection = Selection(source, expressions)
    for _ in range(MOST_TRIES):
        chosen = selection.input()
        if refusal and chosen == Input(source.files, "", {}):
            break
        try:
            build = _run_nvrtc(source, flags, expressions, chosen)
            return replace(build, log=build.log + selection.doubts())
        except CompileError as error:
            refusal = error
        if not selection.narrow(refusal):
            break
    assert refusal
    raise selection.cause(refusal)


def _read(entry: Path) -> Build | None:
    try:
        fields = json.loads(entry.read_bytes())
        return Build(**fields | {"cubin": base64.b64decode(fields["cubin"], validate=True)})
    except (OSError, ValueError, KeyError, TypeError):
        return None


@cache
def _compiler_identity() -> list[object]:
    """NVRTC's version and own files, the headers, and the code that leaves out host code."""
    files = [folder / marker for marker, folder in toolkit.header_folders().items()]
    files += [
        lib for root in toolkit.wheel_roots() for lib in sorted(root.glob("lib/libnvrtc.so*"))
    ]
    own = [*toolkit.TEXTBOOK_HEADERS.rglob("*"), *Path(__file__).with_name("whole").glob("*.py")]
    ours = [path.read_text() for path in sorted(own) if path.is_file()]
    return [nvrtc_version(), ours, [(str(f), f.stat().st_size, f.stat().st_mtime) for f in files]]


def _ok(answer: tuple[Any, ...]) -> Any:
    status, *values = answer
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(f"NVRTC failed with {status.name}.")
    return values[0] if len(values) == 1 else values


def _fetch(program: Any, get_size: Any, get: Any) -> bytes:
    buffer = bytearray(_ok(get_size(program)))
    if buffer:
        _ok(get(program, buffer))
    return bytes(buffer)


def _text(raw: bytes) -> str:
    return raw.replace(b"\0", b"").decode(errors="replace")


def _run_nvrtc(
    source: Source, flags: list[str], expressions: Sequence[str], chosen: Input | None = None
) -> Build:
    files = {source.name: source.text}  # a header that is not here is read from its file
    if chosen:
        files = {**chosen.files, "warplab_defines.h": chosen.prelude}
        flags = without_defines(flags)
        flags.insert(flags.index(FLAGS[-1]) + 1, "--pre-include=warplab_defines.h")
    flags = toolkit.known_flags(flags)
    flags = [*flags, *(f"-I{folder}" for folder in (*source.folders, *toolkit.include_folders()))]
    text, *texts = (text.encode() for text in files.values())
    name, *names = (name.encode() for name in files)
    program = _ok(nvrtc.nvrtcCreateProgram(text, name, len(names), texts, names))
    try:
        for expression in expressions:
            _ok(nvrtc.nvrtcAddNameExpression(program, expression.encode()))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        log = _text(_fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog))
        ptx = _text(_fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX))
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise compile_error(source, log or status.name, ptx, chosen.hints if chosen else {})
        ptx = ptx.replace(
            f'"{Path.cwd() / source.name}"', f'"{source.name}"'
        )  # a cell has no folder
        cubin = _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        lowered = [_ok(nvrtc.nvrtcGetLoweredName(program, e.encode())) for e in expressions]
        return Build(ptx, cubin, log, [symbol.decode() for symbol in lowered])
    finally:
        nvrtc.nvrtcDestroyProgram(program)
