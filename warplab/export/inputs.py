"""What a code cell's input prints as. Calls that only put something on the screen do not."""

import ast

from nbformat import NotebookNode

from warplab.export import images, sliders
from warplab.export.exercises import tags


def printed_source(cell: NotebookNode) -> str:
    """Only the end is ever cut, so line numbers stay those of the notebook."""
    if "remove-input" in tags(cell):
        return ""
    try:
        statements = ast.parse(cell.source).body
    except (SyntaxError, ValueError):  # a magic, such as %%cuda
        return cell.source.rstrip()
    lines = cell.source.split("\n")
    if statements and _only_shows(statements, cell):
        lines = lines[: statements[-1].lineno - 1]
    return "\n".join(lines).rstrip()


def _only_shows(statements: list[ast.stmt], cell: NotebookNode) -> bool:
    """Whether the last statement declares sliders, lists a file, or is a lone call for a figure."""
    *before, last = statements
    if not (isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and cell.outputs):
        return False
    if last.col_offset or any(isinstance(node, ast.Lambda) for node in ast.walk(last)):
        return False
    if ast.unparse(last.value.func) in ("experiment", "show_source"):
        return True
    printed = (output for output in cell.outputs if not sliders.has_frames(output))
    is_figure = all(images.bundled(output.get("data", {})) for output in printed)
    return is_figure and not before and last.lineno == last.end_lineno
