"""Tells whether a text holds a piece of code, whatever its spacing and comments."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache

from nbformat import NotebookNode

_SHORTEST_LINE, _SHORTEST_ANSWER = 9, 30  # characters: anything shorter turns up by chance


@lru_cache(maxsize=256)
def lines_of(code: str) -> Sequence[str]:
    """Without comments and spaces, and without the line of a magic."""
    # Python's `(n + 1) // 2` must stay whole.
    bare = re.sub(r"(^|[ \t])#[ \t].*|(^|(?<=[;{}]))[ \t]*//.*", "", code, flags=re.M)
    lines = ("".join(line.split()) for line in bare.splitlines())
    return [line for line in lines if line and not line.startswith("%%")]


def quotes(text: str, lines: Sequence[str]) -> bool:
    squeezed = "".join(text.split())
    return len("".join(lines)) >= _SHORTEST_ANSWER and all(line in squeezed for line in lines)


def new_lines(answer: str, stub: str) -> list[str]:
    known = "".join(stub.split())
    return [line for line in lines_of(answer) if line not in known]


def telling_lines(answer: str, stub: str) -> list[str]:
    return [line for line in new_lines(answer, stub) if len(line) >= _SHORTEST_LINE]


def text_of(output: NotebookNode) -> str:
    data = output.get("data", {})
    texts = [output.get("text", ""), output.get("evalue", "")]
    texts += [data.get("text/plain", ""), data.get("text/markdown", "")]
    texts.append(html.unescape(re.sub(r"<[^<>]*>", "", data.get("text/html", ""))))
    return "\n".join(texts)
