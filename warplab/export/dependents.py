"""Finds the saved outputs that an answer had a part in, by the names that cells share."""

import ast
import re
from collections.abc import Iterator, Mapping

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode


def forget_outputs(notebook: NotebookNode, answers: Mapping[int, str]) -> None:
    """`answers` is the code that was taken out of cells, by the `id` of the cell."""
    tainted: set[str] = set()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        if is_answer := id(cell) in answers:
            cell.outputs = []
        for used, defined in _statements(answers.get(id(cell), cell.source)):
            if is_answer or used & tainted:
                cell.outputs = []
                tainted |= defined
            else:
                tainted -= defined


def defined_names(source: str) -> set[str]:
    return {name for _, defined in _statements(source) for name in defined}


def _statements(source: str) -> Iterator[tuple[set[str], set[str]]]:
    """The names that each statement uses, and those it defines. Imports hold no answer."""
    if found := re.match(r"\s*%%cuda\s+(\w+)", source):
        yield set(), {found[1]}
        return
    try:
        statements = ast.parse(TransformerManager().transform_cell(source)).body
    except SyntaxError:
        return
    for statement in statements:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        used = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        defined = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield used - defined, {statement.name}
        else:
            yield used | (defined if isinstance(statement, ast.AugAssign) else set()), defined
