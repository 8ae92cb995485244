"""Writes a file again without its host code. Every line keeps its number."""

import re
from collections.abc import Collection, Iterable, Iterator

from helpers.cuda.whole import masking
from helpers.cuda.whole.outline import Declaration, Edit, Kind, Outline
from helpers.cuda.whole.unit import Include, Unit

# NVRTC names no system, and a file may refuse to compile for none.
_LINUX = re.compile(r"\b__(?:linux|unix)(?:__)?\b")


def rewritten(
    unit: Unit, file: str, kept: Collection[Declaration], edits: Iterable[Edit], lost: list[Include]
) -> str:
    """`lost` are #include lines to leave out. No edit touches a directive or a namespace."""
    text = unit.texts[file]
    characters = list(text)
    for edit in sorted(edits, key=lambda edit: bool(edit.text)):
        characters[edit.start : edit.end] = (c * (c == "\n") for c in text[edit.start : edit.end])
        if edit.text:
            characters[edit.start] = edit.text + characters[edit.start]
    for start, end in unit.outlines[file].scopes:
        characters[start:end] = text[start:end]
    for line, new in _directives(unit, file, kept, lost).items():
        characters[line.start : line.end] = [new, *[""] * (line.end - line.start - 1)]
    return "".join(characters)


def _directives(
    unit: Unit, file: str, kept: Collection[Declaration], lost: list[Include]
) -> dict[masking.Directive, str]:
    text, lines = unit.texts[file], {}
    gone = {d for d in unit.declarations if d not in kept}
    includes = {include.line: include for include in unit.includes if include.file == file}
    for line in masking.directives(unit.codes[file]):
        new, include = text[line.start : line.end], includes.get(line)
        ends = "\n" * new.count("\n")
        is_in_host_code = unit.outlines[file].at(line.start) in gone
        if include in lost or (is_in_host_code and line.word in ("include", "pragma", "error")):
            new = ends
        elif include and include.found:  # NVRTC is given the header's new text under this name
            new = f'#include "{include.found}"{ends}'
        elif line.word.startswith(("if", "elif")):
            new = _LINUX.sub("__CUDACC__", new)
        lines[line] = new
    for start, end in sorted(_launchers_in_macros(unit, file), reverse=True):
        line = next(line for line in lines if line.start < start <= line.end)
        start, end, old = start - line.start, end - line.start, lines[line]
        lines[line] = old[:start] + " \\\n" * old.count("\n", start, end) + old[end:]
    return lines


def _launchers_in_macros(unit: Unit, file: str) -> Iterator[masking.Span]:
    """A macro that makes a kernel often makes a host function to launch it."""
    for macro in unit.macros.among({word for d in unit.kernels for word in unit.words[d]}):
        if macro.file == file and "<<<" in macro.body:
            body = re.sub(r"\s*##\s*", lambda glue: "_" * len(glue[0]), macro.body)
            parts = Outline(file, body.replace("#", " "), unit.macros, macro.start).declarations
            yield from ((d.start, d.end) for d in parts if d.kind is Kind.FUNCTION and d.is_sure)
