"""Parts of a cell between nbgrader's markers, such as `// BEGIN SOLUTION` and `// END SOLUTION`."""

import re

from warplab.export.dependents import defined_names

SOLUTION, HIDDEN, SCHEME = "SOLUTION", "HIDDEN TESTS", "MARK SCHEME"

_KINDS = f"{SOLUTION}|{HIDDEN}|{SCHEME}"
_COMMENT = r"(?:#|//|/\*)[^\w\n`]*"
_MARKER = re.compile(
    rf"^[^\w\n`]*(?:BEGIN|END) (?:{_KINDS})\b.*\n?|[ \t]*{_COMMENT}(?:BEGIN|END) (?:{_KINDS})\b.*",
    re.M,
)
# As for nbgrader, code on a marker's line is inside. One that is never closed takes the rest.
_REGION = re.compile(
    rf"^(?=.*BEGIN )([ \t]*)(?:[^\w\n`]*|[^\n`]*{_COMMENT})BEGIN ({_KINDS})\b"
    r"(?s:.*?)(?:^[^\n]*END \2\b.*|\Z)",
    re.M,
)


def has(source: str, kind: str) -> bool:
    return any(found[2] == kind for found in _REGION.finditer(source))


def is_cuda(source: str) -> bool:
    return source.lstrip().startswith("%%cuda")


def opened(source: str) -> str:
    """The cell with what its regions hold, and without their markers."""
    return _MARKER.sub("", source).rstrip()


def cut(source: str, is_code: bool = True) -> str:
    """The cell as a student gets it."""

    def gap(found: re.Match[str]) -> str:
        if not is_code:
            return ""
        indent, is_solution = found[1], found[2] == SOLUTION
        if is_cuda(source):
            return f"{indent}// Your code goes here." if is_solution else ""
        if indent:
            return indent + ("raise NotImplementedError" if is_solution else "pass")
        names = sorted(defined_names(found[0])) if is_solution else []
        return "\n".join(f"{name} = ..." for name in names)

    shorter, count = _REGION.subn(gap, source)
    return shorter.rstrip() if count else source
