"""Finds the lines of source at which a thread can leave its kernel early."""

import re
from functools import lru_cache

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_LEAVES = r"\breturn\s*;|\breturn\s*$|\bexit\b"  # a kernel returns no value
_MACRO = re.compile(r"^\s*#\s*define\s+(\w+)((?:\\\n|.)*)", re.M)
_AT_THE_END = re.compile(r"(?<=[;}])\s*return\s*;(?=\s*\})")


@lru_cache(maxsize=16)
def leaving_lines(text: str) -> frozenset[int]:
    """Their numbers. A `return` in a macro counts where the macro is used."""
    code = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)

    def unless_last(found: re.Match[str]) -> str:
        depth = code.count("{", 0, found.start()) - code.count("}", 0, found.start())
        return found[0].replace("return", "") if depth == 1 else found[0]

    leaves = _LEAVES
    for name, body in _MACRO.findall(code):
        if re.search(leaves, body):
            leaves += rf"|\b{name}\b"
    lines = enumerate(_AT_THE_END.sub(unless_last, code).split("\n"), 1)
    return frozenset(number for number, line in lines if re.search(leaves, line))
