"""Tells the script's frames from a library's, and speaks to the learner at the script's line."""

import functools
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType, TracebackType

from helpers.errors import KernelError, PlainError
from ptxemu.limits import RACES

_OURS = ("helpers", "ptxemu", "warplab")
_KNOW_BETTER = {*_OURS, "torch", "torch_c_dlpack_ext", "tvm_ffi"}
_MOVES_MODULES = "torch.nn.modules.module"  # model.cpu() is the script's wish
_LIBRARIES = (
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "purelib", "platlib")),
    *(f"{Path(__file__).parents[2] / name}/" for name in _OURS),
    "<frozen",
    "<timeit",
)
_said: set[object] = set()


def install() -> None:
    sys.excepthook = functools.partial(_report, sys.excepthook)


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


def sees_truth(frame: FrameType) -> bool:
    """Whether this code would break if it believed in the GPU."""
    module = module_of(frame)
    return module.partition(".")[0] in _KNOW_BETTER and module != _MOVES_MODULES


def is_script(file: str) -> bool:
    """Whether a file is the learner's, not an installed library's."""
    return not file.startswith(_LIBRARIES) and "/site-packages/" not in file


def script_line() -> str:
    """The script's innermost line that is running, to start a message with."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if is_script(file) and not any(part in file for part in ("/.ninetoothed/", "<string>")):
            return f"{Path(file).name}, line {line}: "
    return ""


def note(text: str) -> None:
    """Say this once, on standard error."""
    if _is_new(text):
        sys.stdout.flush()
        print(f"warplab: {script_line()}{text}", file=sys.stderr)


def label(text: str, *, each_line: bool = True) -> None:
    """Say what a time is. It goes to standard output, so that it stays with the script's number."""
    line = f"warplab: {script_line()}{text}"
    if _is_new(line if each_line else text):
        print(line, flush=True)


def _is_new(text: str) -> bool:
    key = text, os.environ.get("PYTEST_CURRENT_TEST")  # pytest shows each test's output apart
    new = key not in _said
    _said.add(key)
    return new


def _report(
    usual: Callable[..., object],
    kind: type[BaseException],
    error: BaseException,
    stack: TracebackType | None,
) -> None:
    """Our errors say it all, so they show only the script's part of the stack."""
    if not isinstance(error, PlainError | KernelError):
        usual(kind, error, stack)
        return
    own = [frame for frame in traceback.extract_tb(stack) if is_script(frame.filename)]
    sys.stdout.flush()
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(own)]
    lines.append(f"{kind.__name__}: {error}\n")
    if getattr(error, "kind", None) == "race":
        lines.append(f"To run on past a race, set {RACES}=warn.\n")
    sys.stderr.writelines(lines)
