"""Recovers the name that a variable or function has in the source from its mangled one."""

import re
from pathlib import PurePath

CELL_NAME = "kernel.cu"  # what the compiler is told that a cell's file is called

_LENGTH = re.compile(r"[1-9]\d*")
_TAIL = re.compile(r"(?:E|_\d|__\d+_)*(?:\$\d+)?")


def function_name(symbol: str) -> str:
    """`_Z7reversePf` is `reverse`, and `_ZN2ns3sumILi3EEEvPf` is `sum`."""
    if not (start := re.match(r"_Z(N?)[KL]?", symbol)):
        return symbol
    name, at = symbol, start.end()
    while (length := _LENGTH.match(symbol, at)) and (start[1] or name is symbol):
        at = length.end() + int(length[0])
        name = symbol[length.end() : at]
    return name


def source_name(symbol: str) -> str:
    """`_ZZ9transposePfE4tile` is `tile`: the last name, which its length precedes."""
    if not symbol.startswith("_Z"):
        return symbol
    candidates = []
    for start in range(2, len(symbol)):
        if length := _LENGTH.match(symbol, start):
            end = length.end() + int(length[0])
            if end <= len(symbol) and _TAIL.fullmatch(symbol, end):
                # A function's own variable follows the `E` that closes the function's name.
                candidates.append((symbol[start - 1] != "E", -start, symbol[length.end() : end]))
    return min(candidates)[2] if candidates else symbol


def is_cell(file: str) -> bool:
    """A cell of CUDA, or one of Python, whose file is named by a number that means nothing."""
    return file == CELL_NAME or "/ipykernel_" in file


def of_file(file: str | None) -> str:
    """What follows "line 7" in a message: the file's name, unless it is a cell."""
    return f" of {PurePath(file).name}" if file and not is_cell(file) else ""
