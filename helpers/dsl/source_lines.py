"""Leads a line of generated Triton, or of its PTX, back to the line that the learner wrote."""

import inspect
import linecache
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """The function that a file was generated from. `lines` maps that file's lines to its own."""

    function: Callable[..., Any]
    lines: Mapping[int, int]

    def advice_on(self, name: str) -> str:
        """A line to add for a name that the generated file lacks, if the learner did define it."""
        scope = {**self.function.__globals__, **inspect.getclosurevars(self.function).nonlocals}
        if name not in scope:
            return ""
        unseen = f"\nNineToothed copies only the application's text, so it cannot see `{name}`."
        if inspect.ismodule(scope[name]) or callable(scope[name]):
            return f"{unseen} Use a function of ninetoothed.language, such as ntl.exp."
        if isinstance(scope[name], int):
            return f"{unseen} Write {scope[name]} here, or take a tile's size from its .shape."
        if not isinstance(scope[name], float):
            return f"{unseen} Write its value in the application."
        return (
            f"{unseen} Write {scope[name]!r} here, or make it a parameter: add it to the "
            "arrangement and the application, give make a Tensor(0) for it, and pass it at the "
            "launch."
        )


origins: dict[str, Origin] = {}  # by the name of the generated file


def written_as(function: Any) -> Any:
    """The learner's function: this one, or the one that it was generated from."""
    origin = origins.get(function.__code__.co_filename)
    return origin.function if origin else function


def written_in(function: Callable[..., Any]) -> str:
    """The learner's file or cell that `function` is in, or was generated from."""
    return written_as(function).__code__.co_filename


def written_at(function: Callable[..., Any], line: int) -> int:
    """The line of `written_in(function)` that stands behind this line of its own file."""
    origin = origins.get(function.__code__.co_filename)
    return origin.lines.get(line, 0) if origin else line


def in_quotes(file: str) -> str:
    """A file's name as PTX writes it, in ASCII."""
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(file)) + '"'


def with_sources(ptx: str, function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """A kernel's PTX with line marks that point at the learner's code, and that code's text."""
    file = written_in(function)
    # Triton's cache ignores file names, so the name in the PTX may be that of an older cell.
    ptx = re.sub(r'(\.file\s+1\s+)".*"', lambda found: found[1] + in_quotes(file), ptx)

    def marked(found: re.Match[str]) -> str:
        # A comment lists the calls that were inlined here. The last is in the kernel itself.
        calls = re.findall(r":(\d+)(?::\d+)? \]", found[3])
        if not calls and found[1] != "1":
            return ""
        return f".loc 1 {written_at(function, int(calls[-1] if calls else found[2]))} 0"

    ptx = re.sub(r"\.loc\s+(\d+)\s+(\d+)(.*)", marked, ptx)
    return ptx, {file: "".join(linecache.getlines(file))}
