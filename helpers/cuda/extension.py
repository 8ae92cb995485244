"""`load_extension`: the classic PyTorch route, with nvcc, ninja and pybind11."""

import hashlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from signal import SIGKILL
from types import ModuleType

import torch

from helpers import devices, paths
from helpers.cuda import host, toolkit
from helpers.cuda.source import Source, find_source
from helpers.errors import CompileError, NeedsGPU
from helpers.progress import Progress

USUAL_SECONDS = 90

# torch hides the half-precision operators from nvcc. Bring them back, as `load` has them.
_NVCC_FLAGS = ["-O3", "-lineinfo"] + [
    f"-U__CUDA_NO_{what}__"
    for what in ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS", "BFLOAT16_CONVERSIONS")
]
_BUILDER = """
import json, sys
from torch.utils.cpp_extension import load
load(**json.loads(sys.argv[1]))
"""
_ERROR = re.compile(r"^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:fatal |catastrophic )?error: (.*)", re.M)
_NOT_FOUND = re.compile(r'cannot open source file "(.+?)"|(\S+): No such file or directory')
_TOOL_SAYS = re.compile(r"nvcc fatal|ptxas fatal|cannot find -l|undefined reference|Killed")

PathLike = str | os.PathLike[str]


class CannotBuild(CompileError, NeedsGPU):
    """The build failed outside the learner's code. `gpu_only` shows it as a note, and goes on."""


def load_extension(
    sources: PathLike | Sequence[PathLike], *, options: Sequence[str] = (), link: Sequence[str] = ()
) -> ModuleType:
    """Build `.cu` and `.cpp` files into one Python module, and import it.

    Paths are absolute, or relative to kernels/. One file holds
    `PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)`. `options` go to nvcc, and `link` to the linker.
    The first build takes about a minute; it is cached until a source, header or flag changes.
    """
    devices.require_gpu("load_extension, which builds with nvcc,")
    others = ("ninja", os.environ.get("CXX", "c++"))
    tools = {"nvcc": host.find_nvcc()} | {name: toolkit.find_program(name) for name in others}
    if missing := [name for name, path in tools.items() if path is None]:
        raise NeedsGPU(
            f"load_extension needs {' and '.join(missing)} as well as a GPU. Install the CUDA "
            f"{toolkit.nvrtc_version()[0]} toolkit and g++, or use load, which needs neither."
        )
    names = [sources] if isinstance(sources, str | os.PathLike) else sources
    files = [Source.from_file(find_source(name), options=options) for name in names]
    if not files:
        raise ValueError("load_extension needs at least one source file.")
    programs = [str(path) for path in tools.values()]
    sm = devices.sm_of(devices.device)
    identity = [[file.files for file in files], [*options], [*link], torch.__version__, sys.version]
    identity += [sm, [(path, Path(path).stat().st_mtime) for path in programs]]
    if not all(file.headers_known for file in files):
        identity.append(time.time())
    name = f"warplab_{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]}"
    library = paths.cache_folder() / "extensions" / f"{name}.so"
    if library.exists():
        with suppress(ImportError):  # damaged, or a library that it links to has gone
            return _import(name, library)
    # What an nvcc newer than the driver builds would fail only when it is called.
    too_new = (toolkit.nvcc_version(programs[0]) or (0, 0))[0] > devices.driver_version() // 1000
    if problem := host.nvcc_problem(programs[0]) if too_new else host.cpp_problem():
        raise CannotBuild(f"load_extension cannot build here. {problem}")
    settings = {
        "name": name,
        "sources": [file.name for file in files],
        "extra_include_paths": [str(folder) for folder in paths.search_path("kernels")],
        "extra_cuda_cflags": [*_NVCC_FLAGS, f"-arch=sm_{sm}", *options],
        "extra_ldflags": [*link],
    }
    # In a folder of its own, so that a killed build leaves no lock for the next.
    with tempfile.TemporaryDirectory() as folder:
        if (log := _build(settings, programs, folder)) is not None:
            raise _failure(log, files, programs[0])
        built = Path(folder) / library.name
        with suppress(OSError):  # a read-only or full disk only costs time
            paths.write_whole(library, built.read_bytes())
            built = library
        try:
            return _import(name, built)
        except ImportError as error:
            raise CannotBuild(f"The extension was built, but does not load: {error}") from None


def _build(settings: Mapping[str, object], programs: list[str], folder: str) -> str | None:
    """The log, if the build fails."""
    folders = [str(Path(program).parent) for program in programs]
    environment = os.environ | {"PATH": os.pathsep.join([*folders, *os.get_exec_path()])}
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        command = [
            sys.executable,
            "-c",
            _BUILDER,
            json.dumps({**settings, "build_directory": folder}),
        ]
        builder = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            started = time.monotonic()
            with Progress("Building with nvcc", total=USUAL_SECONDS) as bar:
                while builder.poll() is None:
                    bar.update(time.monotonic() - started)
                    time.sleep(0.2)
        finally:  # after an interrupt, stop the compilers too
            with suppress(ProcessLookupError):
                os.killpg(builder.pid, SIGKILL)
        output.seek(0)
        return output.read() if builder.returncode else None


def _failure(log: str, files: Sequence[Source], nvcc: str) -> CompileError:
    """A mistake in the learner's files is theirs to mend. All else is put down to the tools."""
    error = build_error(log)
    texts = {Path(path).resolve(): text for file in files for path, text in file.files.items()}
    own = texts.get(Path(error.file).resolve()) if error.file else None
    absent = _NOT_FOUND.search(str(error))
    lacks_a_library = absent and f"<{absent[1] or absent[2]}>" in (own or "")
    advice = host.nvcc_problem(nvcc)
    if own is not None and not lacks_a_library and not advice:
        return error
    message = f"load_extension could not build with {nvcc}. {error}\n{advice or ''}"
    return CannotBuild(message.strip(), error.line, error.file, log)


def build_error(log: str) -> CompileError:
    """The first error of nvcc or g++ in a build's log; else why a tool gave up."""
    found = _ERROR.search(log)
    if found is None:
        lines = [line for line in log.splitlines() if _TOOL_SAYS.search(line)][:3]
        return CompileError(
            "The build failed:\n" + "\n".join(lines or log.splitlines()[-15:]), log=log
        )
    file, line = found[1], int(found[2] or found[3])
    return CompileError(f"{Path(file).name}, line {line}: {found[4]}", line, file, log)


@cache
def _import(name: str, library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
