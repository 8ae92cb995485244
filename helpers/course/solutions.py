"""Reads solutions/LESSON/EXERCISE.md: a title, `## Hint` sections, and an `## Answer`."""

import re
from dataclasses import dataclass
from pathlib import Path

from helpers import paths

_HINT = re.compile(r"^ {0,3}##\s*Hint.*\n", re.M | re.I)
_ANSWER = re.compile(r"^ {0,3}##\s*Answer\b.*\n", re.M | re.I)


@dataclass(frozen=True)
class Solution:
    path: Path
    hints: list[str]
    answer: str  # Markdown: the code, and why it is right
    code: str  # the answer's first code block, which replaces the exercise's cell


def solution(name: str) -> Solution:
    """`name` is like "03_hgemm_ablation/tile_bytes"."""
    path = paths.find("solutions", f"{name}.md")
    before, *rest = _ANSWER.split(paths.read_source(path), maxsplit=1)
    answer = "".join(rest)
    code = re.search(r"^(`{3,}|~{3,})[^\n`]*\n(.*?)\n\1[ \t]*$", answer, re.S | re.M)
    if code is None:
        raise ValueError(f"{path} needs a heading '## Answer' with a code block under it.")
    hints = [" ".join(hint.split()) for hint in _HINT.split(before)[1:]]
    return Solution(path, hints, answer.strip(), code[2])
