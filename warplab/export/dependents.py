"""Finds the saved outputs that an answer had a part in, by the names that cells share."""

import ast
import re
from collections.abc import Mapping
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode


def forget_outputs(notebook: NotebookNode, answers: Mapping[int, str]) -> None:
    """`answers` is the code that was taken out of cells, by the `id` of the cell."""
    tainted: set[str] = set()
    uses: dict[str, set[str]] = {}  # of each function, which may be defined above the answer
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        if is_answer := id(cell) in answers:
            cell.outputs = []
        for statement in statements(answers.get(id(cell), cell.source)):
            used, defined = _names(statement)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                uses[statement.name] = used
            if is_answer or _reached(used, uses) & tainted:
                cell.outputs = []
                tainted |= defined | _passed_to(tainted, statement)
            else:
                tainted -= defined


@lru_cache(maxsize=1024)
def statements(source: str) -> list[ast.stmt]:
    """A cell as Python, with each magic as a call. None, if it is not valid."""
    if found := re.match(r"\s*%%cuda\s+([^\W\d]\w*)", source):
        source = f"{found[1]} = ..."
    try:
        return ast.parse(TransformerManager().transform_cell(source)).body
    except (SyntaxError, ValueError):
        return []


@lru_cache(maxsize=1024)
def defined_names(source: str) -> frozenset[str]:
    """Imports do not count: they hold no answer."""
    return frozenset(name for statement in statements(source) for name in _names(statement)[1])


def used_names(source: str) -> set[str]:
    return {name for statement in statements(source) for name in _names(statement)[0]}


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The names that it uses, and those that it defines."""
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    used = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    defined = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        parameters = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
        return used - defined - parameters, {statement.name}
    if "get_ipython" in used:  # as in `answer??`, where the name is in a string
        texts = (node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
        used |= {word for text in texts for word in re.findall(r"\w+", str(text))}
    return used | (defined if isinstance(statement, ast.AugAssign) else set()), defined


def _reached(used: set[str], uses: Mapping[str, set[str]]) -> set[str]:
    more = used.union(*(uses.get(name, ()) for name in used))
    return used if more == used else _reached(more, uses)


def _passed_to(tainted: set[str], statement: ast.stmt) -> set[str]:
    """A kernel leaves its result in an argument."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return set()
    return {
        argument.id
        for call in ast.walk(statement)
        if isinstance(call, ast.Call) and _names(ast.Expr(call.func))[0] & tainted
        for argument in call.args
        if isinstance(argument, ast.Name)
    }
