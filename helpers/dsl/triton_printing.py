"""`print` in a Triton kernel, as tutorials write it for Triton's interpreter.

Triton compiles only `print("label", values...)`, so a call becomes one of those for each value.
"""

import ast
import contextlib
import io
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import CodeGenerator

_LINE = re.compile(r"(pid \(.*?\)) idx \((.*?)\)(.*):")


def install() -> None:
    CodeGenerator.visit_Call = _labelling(CodeGenerator.visit_Call)


def _labelling(visit_call: Callable[[Any, ast.Call], Any]) -> Callable[[Any, ast.Call], Any]:
    def visit(generator: Any, call: ast.Call) -> Any:
        if not isinstance(call.func, ast.Name) or generator.visit(call.func) is not tl.device_print:
            return visit_call(generator, call)
        options = dict(generator.visit(word) for word in call.keywords if word.arg == "hex")
        label = ""
        for part in _parts(call.args):
            value = generator.visit(part)
            value = value.value if isinstance(value, tl.constexpr) else value
            if isinstance(value, tl.tensor):
                label = label.strip(" :=,|") or ast.unparse(part)
                tl.device_print(_printable(label), value, **options, _semantic=generator.semantic)
                label = ""
            else:  # known when the kernel is compiled
                label += str(value) if label.endswith((" ", "=")) else f" {value}"
        if label := label.strip():
            tl.device_print(_printable(label), _semantic=generator.semantic)
        return None

    return visit


def _parts(arguments: list[ast.expr]) -> Iterator[ast.expr]:
    for argument in arguments:
        if isinstance(argument, ast.JoinedStr):
            yield from _parts(argument.values)
        else:
            yield argument.value if isinstance(argument, ast.FormattedValue) else argument


def _printable(label: str) -> str:
    """The label becomes part of a printf's format, which Triton keeps to ASCII."""
    return label.encode("ascii", "backslashreplace").decode().replace("%", "%%")


@contextlib.contextmanager
def each_element_once(ptx: str, threads: int) -> Iterator[None]:
    """Triton copies a small tile to all of a block's threads, and each would print its copy."""
    if "vprintf" not in ptx:
        yield
        return
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            yield
    finally:
        sys.stdout.write("".join(_without_copies(printed.getvalue().splitlines(True), threads)))


def _without_copies(lines: list[str], threads: int) -> Iterator[str]:
    """A loop may print one line again, so drop only as many as there are copies."""
    found = [_LINE.match(line) for line in lines]
    tiles = [line.group(1, 3) if line else None for line in found]
    indices = defaultdict(set)
    for tile, line in zip(tiles, found, strict=True):
        indices[tile].add(line and line[2])
    seen: Counter[str] = Counter()
    for tile, text in zip(tiles, lines, strict=True):
        if seen[text] % max(threads // len(indices[tile]), 1) == 0:
            yield text
        seen[text] += 1
