"""Hides from the parser what only a preprocessor could read, and what an outline does not need.

Each function returns a text as long as the one it was given, so an offset means the same in all.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

Span = tuple[int, int]

WORD = re.compile(r"\b[A-Za-z_]\w*")
ATTRIBUTES = {
    *("__global__", "__device__", "__host__", "__constant__", "__shared__", "__managed__"),
    *("__forceinline__", "__noinline__", "__inline__", "__inline", "__forceinline"),
    *("__restrict__", "__restrict", "__grid_constant__", "CUDART_CB", "WINAPI", "CALLBACK"),
}
ATTRIBUTES_WITH_ARGUMENTS = {
    *("__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__align__", "alignas"),
    *("__attribute__", "__declspec", "_Pragma", "__builtin_align__"),
}

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\\n|[^\n])*)", re.M)
_BODY = re.compile(r"\)(?:\s*\b(?:const|noexcept|override|final|try)\b)*\s*(?:->[^;{}()]*)?\{")
_SCOPE = re.compile(r'\b(?:(?:inline\s+)?namespace\b[\w\s:]*|extern\s*" *"\s*)\{')
_MACRO = re.compile(r"[A-Z_][A-Z0-9_]*$|[A-Z]{3,}_")
_CALL = re.compile(r"(?:\A|(?<=[;{}]))\s*([A-Za-z_]\w*)\s*")


@dataclass(frozen=True)
class Directive:
    word: str  # "include", "define", ...
    start: int
    rest: int  # where what follows the word starts
    end: int


def directives(code: str) -> list[Directive]:
    return [Directive(d[1], d.start(), d.start(2), d.end()) for d in _DIRECTIVE.finditer(code)]


def blank(text: str, spans: Iterable[Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            parts += [text[done:start], " " * (end - start)]
            done = end
    return "".join([*parts, text[done:]])


def closer(code: str, opening: int) -> int | None:
    """The offset of the bracket that closes the one at `opening`."""
    depth, pair = 0, re.compile("[{}]" if code[opening] == "{" else "[()]")
    for bracket in pair.finditer(code, opening):
        depth += 1 if bracket[0] in "{(" else -1
        if depth == 0:
            return bracket.start()
    return None


def unmatched_braces(code: str) -> list[int]:
    left: list[int] = []
    for brace in re.finditer("[{}]", code):
        if brace[0] == "}" and left and code[left[-1]] == "{":
            left.pop()
        else:
            left.append(brace.start())
    return left


def conditionals(found: Iterable[Directive]) -> Iterator[list[Directive]]:
    """Each #if with its #elif, #else and #endif, the inner ones first."""
    opened: list[list[Directive]] = []
    for directive in found:
        if directive.word.startswith("if"):
            opened.append([directive])
        elif opened and directive.word.startswith(("el", "endif")):
            opened[-1].append(directive)
            if directive.word == "endif":
                yield opened.pop()


def without_if_0(code: str) -> str:
    """What is under #if 0 need not be C++ at all."""
    groups = conditionals(directives(code))
    return blank(
        code, [(a.end, b.start) for a, b, *_ in groups if code[a.rest : a.end].strip() == "0"]
    )


def without_directives(code: str) -> str:
    """Every branch of an #if stays, unless they are rival parts of one declaration."""
    found = directives(code)
    code = blank(code, [(directive.start, directive.end) for directive in found])
    for first, second, *others in conditionals(found):
        branch = code[first.end : second.start].strip()
        if others and branch and (branch[-1] not in ";}" or unmatched_braces(branch)):
            code = blank(code, [(second.end, others[-1].start)])
    return code


def without_attributes(code: str, plain: Collection[str], called: Collection[str]) -> str:
    """`plain` and `called` are macros that stand for attributes, without and with arguments."""
    spans = []
    for word in WORD.finditer(code):
        if word[0] in ATTRIBUTES or word[0] in plain:
            spans.append(word.span())
        elif word[0] in ATTRIBUTES_WITH_ARGUMENTS or word[0] in called:
            spans.append((word.start(), _after_arguments(code, word.end())))
    return blank(code, spans)


def _after_arguments(code: str, position: int) -> int:
    opening = re.compile(r"\s*\(").match(code, position)
    end = opening and closer(code, opening.end() - 1)
    return end + 1 if end else position


def without_bodies(code: str) -> str:
    """With every function empty, so that nothing in one can mislead the parser."""
    spans: list[Span] = []
    position = 0
    while body := _BODY.search(code, position):
        end = closer(code, body.end() - 1)
        if end is None:
            return blank(code, [*spans, (body.end(), len(code))])[:-1] + "}"
        spans.append((body.end(), end))
        position = end
    return blank(code, spans)


def without_scopes(code: str) -> tuple[str, list[Span]]:
    """A `;` for each end of a namespace or `extern "C"` block, and where those ends are.

    The parser recovers from an error better outside them.
    """
    ends = []
    for scope in _SCOPE.finditer(code):
        end = closer(code, scope.end() - 1)
        ends += [scope.span(), (end, end + 1)] if end else [scope.span()]
    characters = list(blank(code, ends))
    for _, end in ends:
        characters[end - 1] = ";"
    return "".join(characters), ends


def namespaces(code: str) -> set[str]:
    return set(re.findall(r"\b(\w+)\s*::", code))


def with_macros_as_statements(code: str, macros: Collection[str]) -> str:
    """A macro that stands alone, for any number of declarations, becomes `0;`."""
    position, classes = 0, set(re.findall(r"\b(?:struct|class)\s+(\w+)", code))
    while call := _CALL.search(code, position):
        start, position = call.start(1), call.end()
        end = _after_arguments(code, call.end(1))
        looks_it = _MACRO.match(call[1]) and call[1] not in classes  # AABB(); is a constructor
        is_macro = call[1] in macros or (looks_it and end > call.end(1) + 1)
        ending = re.compile(r"\s*;|[ \t]*(?=\n|\Z)(?!\s*[{:(=])").match(code, end)
        if is_macro and ending and ending.end() - start > 1:
            position = ending.end()
            code = f"{code[:start]}{'0'.ljust(position - start - 1)};{code[position:]}"
    return code
