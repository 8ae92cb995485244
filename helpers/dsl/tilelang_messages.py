"""Says in plain words why TileLang refused a kernel, and at which line of the learner's Python."""

import linecache
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from helpers import targets
from helpers.dsl.tilelang_names import advice_on_calls
from helpers.errors import CompileError, LimitError, PlainError
from ptxemu.syntax.names import is_cell

_LIBRARIES = ("tilelang", "tvm", "tvm_ffi", "torch", "helpers.dsl", "helpers.cuda", "ptxemu")
_STANDARD = Path(sysconfig.get_path("stdlib"))
_PLACE = re.compile(r"\n\s*--> (.+?):(\d+)(?::\d+)?\s*$", re.M)
_FAILED_CHECK = re.compile(r"^.*?Check failed:.*?(is false:|\) :) ?")

# What TileLang says when a kernel is sound but its sizes are not -> what that means.
_LIMITS = {
    r"no available layout|Inconsistent layouts|power of two|infer conflict|(in|bi)jective": (
        "TileLang cannot share this tile evenly among the block's threads. "
        "Make the tile's sides and the number of threads powers of two."
    ),
    r"must be divisible by|[Ww]arp partition|m_warp|warp_(row|col)_tiles": (
        "T.gemm cannot share this tile among the block's warps. Each warp needs a whole number of "
        "tensor-core tiles, 16 × 8 × 16 in fp16: use a larger tile or fewer threads."
    ),
    r"requires (\.target )?sm_9\d": (
        "This kernel needs a GPU of the Hopper generation or later. The emulator runs Hopper's "
        f"code with {targets.HOW_TO_ASK}."
    ),
    r"requires sm_1\d\d": "This kernel needs a newer GPU than Hopper, and cannot be emulated.",
}


def shown_name(file: str) -> str:
    """A file's own path; a notebook's cell has none that means anything."""
    return file if Path(file).is_file() and not is_cell(file) else "cell"


def text_of(file: str) -> str:
    """A file's or a cell's text. TileLang puts the working folder before a cell's name."""
    return "".join(linecache.getlines(file) or linecache.getlines(Path(file).name))


def _located(message: str, name: str | None, line: int | None, text: str) -> str:
    if name is None or line is None:
        return message
    where = f"{Path(name).name}, line {line}" if Path(name).is_absolute() else f"line {line}"
    quoted = "".join(text.split("\n")[line - 1 : line]).strip()
    return f"{where}: {message}\n  {line} | {quoted}"


def _explain(
    message: str, name: str | None, line: int | None, text: str, log: str
) -> CompileError | LimitError:
    for pattern, meaning in _LIMITS.items():
        if re.search(pattern, message):
            return LimitError(f"{meaning}\nTileLang says: {_located(message, name, line, text)}")
    return CompileError(_located(message, name, line, text), line, name, log)


def _first_words(error: Exception) -> str:
    """An error's message less the C++ stack, the failed check's text and any dump of IR."""
    lines = [line for line in _PLACE.split(str(error))[0].split("\n") if line.strip()]
    words = _FAILED_CHECK.sub("", " ".join(line.strip() for line in lines[:3]))
    if "structural" in str(error).lower() and re.fullmatch(r"\w+: \(.*\) and \(.*\)", words):
        name, _, indices = words.partition(": ")
        return (
            f"one T.Parallel loop indexes the fragment `{name}` in two ways, {indices}. A thread "
            "sees only its own elements of a fragment; pass others through shared memory."
        )
    return re.split(r"\W*\b(?:\w+_layout=|loop Fragment|Fragment\()", words)[0][:400] or repr(error)


def _is_library(file: str) -> bool:
    """Whether a file is TileLang's, another library's or this adapter's, not a kernel's."""
    if not file.endswith(".py"):  # C++ and Cython frames, or a cell in IPython's terminal
        return "<ipython" not in file
    packages = [sys.modules[name].__path__[0] for name in _LIBRARIES if name in sys.modules]
    return Path(file).parent == _STANDARD or any(map(Path(file).is_relative_to, packages))


def python_error(error: Exception) -> Exception:
    """For an error that arose while TileLang ran the kernel's Python to build its IR."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_library(frame.filename)]
    if not own or isinstance(error, NotImplementedError):  # a wrong call; an untouched exercise
        return error
    frame = own[-1]
    if frame is frames[-1] and (frame.line or "").startswith("raise ValueError"):
        return LimitError(str(error))  # the kernel's own check of its settings
    message = _first_words(error)
    if isinstance(error, NameError | AttributeError | TypeError | KeyError | AssertionError):
        message = f"{type(error).__name__}: {message}"
    name, text = shown_name(frame.filename), text_of(frame.filename)
    scope = [running for running, _ in traceback.walk_tb(error.__traceback__)][frames.index(frame)]
    statement = "\n".join(text.split("\n")[(frame.lineno or 1) - 1 : frame.end_lineno])
    mends = advice_on_calls(
        error, statement, scope.f_builtins | scope.f_globals | {**scope.f_locals}
    )
    message = "\n".join([_located(message, name, frame.lineno, text), *mends])
    return CompileError(message, frame.lineno, name, str(error))


def explaining_definitions(prim_func: Callable[..., Any]) -> Callable[..., Any]:
    """`@T.prim_func` runs its function at once, perhaps outside any call of a jit function."""

    @contextmanager
    def explaining(builder: Any, name: str) -> Iterator[None]:
        try:
            with prim_func(builder, name):
                yield
        except Exception as error:
            if builder.eager_jit != "none" or isinstance(error, PlainError):
                raise
            raise python_error(error) from None

    return explaining


def nvcc_refusal(log: str) -> str | None:
    """The first error in what nvcc said. TileLang puts the generated CUDA before that."""
    found = re.search(r"\b(?:error|fatal)\b[^:\n]*: (.*)", log.rpartition("Compilation error")[2])
    return found and found[1]


def lowering_error(error: Exception) -> CompileError | LimitError:
    """For an error of TileLang's compiler passes, or of the nvcc that it called."""
    log = str(error)
    if "Compilation error" in log and (refusal := nvcc_refusal(log)):
        return _explain(f"the generated CUDA does not compile: {refusal}", None, None, "", log)
    place = _PLACE.search(log)
    if place is None or _is_library(place[1]):
        return _explain(_first_words(error), None, None, "", log)
    file, line = place[1], int(place[2])
    return _explain(_first_words(error), shown_name(file), line, text_of(file), log)


def cuda_error(
    error: CompileError, names: Mapping[str, str], sources: Mapping[str, str]
) -> CompileError | LimitError:
    """For NVRTC's refusal of the generated CUDA. `names` maps its file names to the learner's."""
    refusal = re.search(r"\b(?:error|fatal)\b[^:\n]*: (.*)", error.log)
    message = f"the generated CUDA does not compile: {refusal[1] if refusal else error}"
    rest = error.log[error.log.rfind("\n", 0, refusal.start()) + 1 :] if refusal else ""
    for old, name in names.items():
        if found := re.search(rf"{old}\((\d+)\): \w* ?error|line (\d+) of {old}\b", rest):
            return _explain(message, name, int(found[1] or found[2]), sources[name], error.log)
    return _explain(message, None, None, "", error.log)
