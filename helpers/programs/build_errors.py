"""Turns what nvcc, g++ and the linker say into errors that name the learner's line."""

import re
from pathlib import Path

from helpers.cuda.diagnostics import compile_error
from helpers.cuda.source import Source
from helpers.errors import CompileError
from helpers.programs.libraries import library_of
from ptxemu.syntax.names import CELL_NAME

MORE_FILES = (
    'Name the program\'s other files too: lib.main(files=["other.cu"]), or '
    "`warplab exec --with other.cu program.cu`."
)
_GCC_ERROR = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error: ", re.M)
_MISSING_HEADER = re.compile(r"error: (\S+): No such file or directory")


def compiling(source: Source, log: str, ptx: str, emulated: bool) -> CompileError:
    error = compile_error(source, _GCC_ERROR.sub(r"\1(\2): error: ", log), ptx, {})
    advice = ""
    if missing := _MISSING_HEADER.search(log):
        advice = _about_header(missing[1], emulated)
    elif re.search(r"requires separate compilation|Unresolved extern function", log):
        advice = (
            "The emulator does not support launches from a kernel, or device functions that are "
            "defined in another file. "
        ) * emulated + "On a GPU, add the option -rdc=true."
    return CompileError(f"{error}\n{advice}".strip(), error.line, error.file, log)


def _about_header(header: str, emulated: bool) -> str:
    if library := library_of(Path(header).name):
        title, _, wheel = library
        if emulated and header != "curand_kernel.h":
            return f"The emulator does not support {title}. This program needs a GPU."
        return f"This header comes with {title}: pip install {wheel}"
    if re.match(r"(torch|ATen|c10|pybind11)/", header):
        return "A program cannot be built with torch's headers. Launch its kernels from Python."
    return (
        'If it is in another folder, name that: load(..., options=["-IFOLDER"]), '
        "`%%cuda -IFOLDER` or `warplab exec -I FOLDER program.cu`."
    )


def no_main(source: Source) -> CompileError:
    name = "This code" if source.name == CELL_NAME else Path(source.name).name
    return CompileError(
        f"{name} has no main(), so there is no program to run. Launch its kernels from Python, as "
        "in lib.name[grid, block](...), or run the file that has the main()."
    )


def linking(log: str) -> CompileError:
    if missing := dict.fromkeys(re.findall(r"undefined reference to `(.*)'", log)):
        names = ", ".join(f"`{name}`" for name in list(missing)[:5])
        return CompileError(
            f"The program uses {names}, which nothing defines. {MORE_FILES}", log=log
        )
    return CompileError(f"The program could not be linked:\n{log.strip()}", log=log)
