"""Turns a layout that a learner types into a compiled kernel.

The text is parsed, never run, and never reaches the compiler: only C that is written here from
its syntax tree does. The tree holds whole numbers, four names, and the operators below.
"""

import ast
import operator
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import torch

from helpers.errors import LimitError
from helpers.loading import load

LONGEST = 200
NAMES = ("row", "col", "ROWS", "COLS")
LARGEST = 2**31 - 1
# These bind equally tightly in C and in Python, so Python's parser reads them as C would.
_OPERATORS: dict[type, tuple[str, Callable[[int, int], int]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitXor: ("^", operator.xor),
    ast.BitOr: ("|", operator.or_),
}
_ALLOWED = f"Use {', '.join(NAMES)}, whole numbers, brackets, and + - * / % << >> & ^ | ~."


def typed_positions(formula: str, rows: int, cols: int) -> torch.Tensor:
    """Compile `formula`, and run it for each element of a tile. LimitError says what is amiss."""
    tree = _parse(formula)
    in_c = _to_c(tree)
    for row in range(rows):
        for col in range(cols):
            try:
                _value(tree, {"row": row, "col": col, "ROWS": rows, "COLS": cols})
            except ArithmeticError as error:
                raise LimitError(f"At row {row}, col {col}, the formula {error}.") from None
    position = torch.empty(rows, cols, dtype=torch.int32)
    _kernel(in_c)[rows, cols](position)
    return position


@lru_cache(maxsize=32)
def _kernel(in_c: str) -> Any:
    return load("banks/typed.cu", {"POSITION": in_c}).place


def _parse(formula: str) -> ast.expr:
    text = " ".join(formula.split()).removesuffix(";")
    if not text:
        raise LimitError("Type a formula, such as `row * COLS + (col ^ row)`.")
    if len(text) > LONGEST:
        raise LimitError(f"A formula has at most {LONGEST} characters, not {len(text):,}.")
    if odd := [c for c in text if not (c.isascii() and c.isprintable()) or c == "#"]:
        raise LimitError(f"The character {odd[0]!r} cannot be in a formula. {_ALLOWED}")
    if "//" in text:
        raise LimitError("This is C: write `/`, which rounds whole numbers down.")
    if text.count("(") != text.count(")"):
        raise LimitError(
            f"The brackets do not pair: {text.count('(')} open, {text.count(')')} close."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, mode="eval").body
    except SyntaxError as error:
        at = (error.offset or 0) - 1
        where = f"at `{text[at : at + 12]}`" if 0 <= at < len(text) else "at its end"
        raise LimitError(f"The formula cannot be read {where}. {_ALLOWED}") from None


def _to_c(node: ast.expr) -> str:
    match node:
        case ast.Constant(value) if type(value) is int:
            if value > LARGEST:
                raise LimitError(f"{value:,} does not fit in an int.")
            return str(value)
        case ast.Name(name):
            if name not in NAMES:
                raise LimitError(f"`{name}` is not a name that a formula knows. {_ALLOWED}")
            return name
        case ast.UnaryOp(ast.Invert() | ast.USub() as sign, operand):
            return f"({'~' if isinstance(sign, ast.Invert) else '-'}{_to_c(operand)})"
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return f"({_to_c(left)} {_OPERATORS[type(sign)][0]} {_to_c(right)})"
    raise LimitError(f"`{ast.unparse(node)}` cannot be in a formula. {_ALLOWED}")


def _value(node: ast.expr, names: Mapping[str, int]) -> int:
    """Work the formula out only to find what C leaves undefined, which a GPU would not report."""
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(sign, operand):
            value = _value(operand, names)
            return _in_range(~value if isinstance(sign, ast.Invert) else -value)
    assert isinstance(node, ast.BinOp), f"`{ast.unparse(node)}` should have been refused."
    symbol, apply = _OPERATORS[type(node.op)]
    left, right = _value(node.left, names), _value(node.right, names)
    if symbol in ("/", "%") and right == 0:
        raise ArithmeticError("divides by zero")
    if symbol in ("/", "%") and min(left, right) < 0:
        raise ArithmeticError(
            f"works out {left} {symbol} {right}; keep both sides from going below 0"
        )
    if symbol in ("<<", ">>") and not 0 <= right < 32:
        raise ArithmeticError(f"shifts by {right}, and a shift is 0 to 31")
    return _in_range(apply(left, right))


def _in_range(value: int) -> int:
    if abs(value) > LARGEST:
        raise ArithmeticError(f"reaches {value:,}, which does not fit in an int")
    return value
