"""Gives TRITON_INTERPRET=1 our emulator in place of Triton's interpreter, which checks nothing."""

import functools
import gc
import sys
from typing import Any

import triton.language as tl
from triton import knobs
from triton.runtime import JITFunction, KernelInterface

from helpers.errors import NeedsGPU
from helpers.timing import turns

_SWITCH = vars(type(knobs.runtime))["interpret"]


class _LaidOutAsInterpreted(KernelInterface):
    """Python changes an object's class only to one whose first base is like the old one's."""


class _Compiled(_LaidOutAsInterpreted, JITFunction):
    """A function that `@triton.jit` gave to the interpreter before we could stop it."""


def replace() -> None:
    """Hide the switch from Triton, and undo what it has done with it so far."""
    hidden = property(lambda _: False, _SWITCH.__set__, _SWITCH.__delete__)
    type(knobs.runtime).interpret = hidden
    if interpreter := sys.modules.get("triton.runtime.interpreter"):
        # Among them are Triton's own tl.sum and tl.zeros, which many modules have imported.
        for function in gc.get_objects():
            if type(function) is interpreter.InterpretedFunction:
                _make_compiled(function)


def is_asked_for() -> bool:
    if asked := _SWITCH.__get__(knobs.runtime, None):
        _say_so()
    return asked


def refuse_timing() -> None:
    if turns.is_timing():
        raise NeedsGPU("TRITON_INTERPRET is set, so this would time the emulator. Unset it.")


def _make_compiled(function: Any) -> None:
    python, options = function.fn, function.kwargs
    function.__class__ = _Compiled
    function.__init__(python, **options)
    if python.__module__ == tl.standard.__name__ and hasattr(tl.tensor, python.__name__):
        setattr(tl.tensor, python.__name__, function)  # x.sum()


@functools.cache
def _say_so() -> None:
    print(
        "TRITON_INTERPRET is set, so Triton kernels run on Warplab's emulator, which checks every "
        "access, even if there is a GPU. They are still compiled: to see a value, write "
        'tl.device_print("x", x).',
        file=sys.stderr,
    )
