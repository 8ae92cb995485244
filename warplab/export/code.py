"""Highlights code, for both kinds of handout."""

from functools import cache
from itertools import groupby

from ipython_pygments_lexers import IPython3Lexer
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound
from wcwidth import wcwidth

Line = list[tuple[str, str]]  # runs of (style, text)

_STYLES = {
    Token.Comment.Preproc: "keyword",
    Token.Comment.PreprocFile: "string",
    Token.Comment: "comment",
    Token.Keyword.Type: "type",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Builtin: "type",
    Token.Name.Decorator: "type",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Literal.String: "string",
    Token.Literal.Number: "number",
}


def width(text: str) -> int:
    """In columns. A Chinese character takes two."""
    return len(text) if text.isascii() else sum(max(wcwidth(character), 0) for character in text)


@cache
def _lexer(language: str) -> Lexer:
    if language == "ipython":
        return IPython3Lexer(stripnl=False)
    try:  # lessons fence CUDA as c++, which is what Lab can colour
        return get_lexer_by_name("cuda" if language in ("c++", "cpp") else language, stripnl=False)
    except ClassNotFound:
        return TextLexer(stripnl=False)


def _merged(characters: list[tuple[str, str]]) -> Line:
    runs = groupby(characters, key=lambda styled: styled[0])
    return [(style, "".join(character for _, character in run)) for style, run in runs]


def highlight(text: str, language: str) -> list[Line]:
    lines: list[Line] = [[]]
    for token, run in _lexer(language).get_tokens(text.expandtabs(4).rstrip()):
        style = next((style for kind, style in _STYLES.items() if token in kind), "")
        for number, part in enumerate(run.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append((style, part))
    return [_merged(line) for line in lines[:-1]]


def wrap(line: Line, columns: int) -> list[Line]:
    """Cut a line into rows, after a space where there is one near the edge."""
    rows: list[Line] = []
    row: Line = []
    used = 0
    for style, text in line:
        for character in text:
            if used + width(character) > columns:
                spaces = [n + 1 for n, (_, seen) in enumerate(row) if seen == " "]
                cut = spaces[-1] if spaces and spaces[-1] > 0.7 * len(row) else len(row)
                rows.append(row[:cut])
                row = row[cut:]
                used = sum(width(seen) for _, seen in row)
            row.append((style, character))
            used += width(character)
    return [_merged(each) for each in [*rows, row]]
