"""Shows code in a notebook from the one file that holds it."""

import ast
import os
import re
from dataclasses import dataclass

from helpers import paths
from helpers.cuda.source import find_source, without_comments


@dataclass(frozen=True, repr=False)
class Listing:
    """Text that displays as a highlighted block of code."""

    text: str
    language: str = "text"

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        fence = "`" * (max(map(len, re.findall("`+", self.text + "``"))) + 1)
        return f"{fence}{self.language}\n{self.text}\n{fence}"


def show_source(path: str | os.PathLike[str], *names: str) -> Listing:
    """A file of kernels/, or its functions and structs of these names, with their comments."""
    file = find_source(path)
    text = paths.read_source(file).strip()
    is_python = file.suffix == ".py"
    if names:
        pieces = _python_pieces(text) if is_python else _c_pieces(text)
        if missing := [name for name in names if name not in pieces]:
            raise KeyError(f"{file.name} defines no {missing[0]}. It has: {', '.join(pieces)}.")
        text = "\n\n".join(piece for name in names for piece in pieces[name])
    comment, language = ("#", "python") if is_python else ("//", "c++")
    return Listing(f"{comment} {file.parent.name}/{file.name}\n{text}", language)


def _python_pieces(text: str) -> dict[str, list[str]]:
    lines = text.split("\n")
    pieces: dict[str, list[str]] = {}
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            name, first = node.name, min(part.lineno for part in [node, *node.decorator_list])
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            name, first = node.targets[0].id, node.lineno
        else:
            continue
        while first > 1 and lines[first - 2].startswith("#"):
            first -= 1
        pieces.setdefault(name, []).append("\n".join(lines[first - 1 : node.end_lineno]))
    return pieces


def _c_pieces(text: str) -> dict[str, list[str]]:
    """Split at blank lines outside braces, and name each piece by what it defines first."""
    code = without_comments(text)
    pieces: dict[str, list[str]] = {}
    start = 0
    for gap in [*(found.start() for found in re.finditer(r"\n[ \t]*\n", text)), len(text)]:
        if code.count("{", start, gap) == code.count("}", start, gap):
            head = re.sub(
                r"(__\w+__|alignas)\s*\([^{]*?\)(?= |\n)", "", code[start:gap].partition("{")[0]
            )
            if found := re.search(r"(?:struct|enum class|enum) +(\w+)[^(]*$|(\w+)\s*\(", head):
                pieces.setdefault(found[1] or found[2], []).append(text[start:gap].strip("\n"))
            start = gap
    return pieces
