"""Turns documents into Typst. A notebook's text only ever appears inside string literals."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from warplab.export import code, pandoc
from warplab.export.document import Document, join
from warplab.export.pandoc import Node, attribute
from warplab.export.wide_tables import LONGEST_WORD, fit_tables

COLUMNS = 100  # the width of the course's code
MOST_COLUMNS = 120  # longer lines shrink the type up to here, and then wrap
BOXES = ("answer", "aside", "ending", "lead-in", "note", "output", "predict")

# pandoc 3.9 writes names of symbols that Typst 0.15 has changed. Strings are matched to skip them.
_RENAMED = {"sect": "inter", ".circle": ".o", ".double": ".stroked"}
_OLD_NAME = re.compile(
    r'"(?:\\.|[^"\\])*"|\b(?:(sect)|(?:times|dot|minus|plus)(\.circle)|bracket\.[lr](\.double))\b'
)


def string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _array(items: Any) -> str:
    return "(" + "".join(f"{item}," for item in items) + ")"


def _pieces(text: str) -> list[str]:
    """`text`, with a word that is too long for a narrow column cut into pieces."""
    pieces: list[str] = []
    for number, part in enumerate(re.split(rf"([!-~]{{{LONGEST_WORD + 1},}})", text)):
        pieces += re.findall(r"[^\W_]{1,12}[\W_]{0,3}|[\W_]{1,12}", part) if number % 2 else [part]
    return [piece for piece in pieces if piece]


def _text(text: str) -> list[Node]:
    return [pandoc.inline("typst", "#may-break;".join(f"#{string(p)};" for p in _pieces(text)))]


def _inline_code(content: list[Any]) -> list[Node]:
    pieces = (f"#raw({string(piece)});" for piece in _pieces(content[1]))
    return [pandoc.inline("typst", "#may-break;".join(pieces))]


def _code_block(content: list[Any]) -> list[Node]:
    attributes, text = content
    language = attribute(attributes, "language")
    lines = code.highlight(text, language)
    longest = max((sum(code.width(run) for _, run in line) for line in lines), default=0)
    columns = longest if COLUMNS < longest <= MOST_COLUMNS else COLUMNS
    numbered = "cell" in attributes[1] and len(lines) > 1
    rows = []
    for number, line in enumerate(lines, 1):
        for part, row in enumerate(code.wrap(line, columns)):
            margin = "↪" if part else str(number) if numbered else ""
            runs = _array(_array(map(string, run)) for run in row)
            rows.append(_array([string(margin), runs]))
    kind = "leading" if "leading" in attributes[1] else "code" if language else "text"
    return [pandoc.block("typst", f"#listing({columns}, {string(kind)}, {_array(rows)})")]


def _div(content: list[Any]) -> list[Node]:
    attributes, blocks = content
    kind = next(iter(attributes[1]), "")
    if kind == "lesson":
        call = f"#lesson({string(attribute(attributes, 'name'))})<{attributes[0]}>"
        return [pandoc.block("typst", call)]
    if kind == "room":
        return [pandoc.block("typst", f"#room({int(attribute(attributes, 'lines'))})")]
    if kind in BOXES:
        return [pandoc.block("typst", f"#{kind}["), *blocks, pandoc.block("typst", "]")]
    return blocks


def _image(content: list[Any]) -> list[Node]:
    attributes, _, (name, _) = content
    share = float(attribute(attributes, "share"))
    return [pandoc.inline("typst", f"#picture({string(name)}, {share:.1%});")]


def _paragraph(inlines: list[Node]) -> list[Node] | None:
    """A picture on its own is centred, and a line that announces something stays with it."""
    last = inlines[-1]["c"][1] if inlines and inlines[-1]["t"] == "RawInline" else ""
    if len(inlines) == 1 and last.startswith("#picture("):
        return [pandoc.block("typst", f"#align(center, block(spacing: 1.2em)[{last}])")]
    if last.endswith((':";', '：";')):
        around = pandoc.block("typst", "#lead-in["), pandoc.block("typst", "]")
        return [around[0], {"t": "Para", "c": inlines}, around[1]]
    return None


def _write(tree: Any) -> str:
    def rename(found: re.Match[str]) -> str:
        old = found[found.lastindex] if found.lastindex else ""
        return found[0].removesuffix(old) + _RENAMED.get(old, "")

    return _OLD_NAME.sub(rename, pandoc.write(tree, "--to=typst-smart"))


class Source:
    """The documents' syntax tree, and the formulas in it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        soup = join(documents)
        fit_tables(soup)
        self.formulas: list[list[Any]] = []
        rules: pandoc.Rules = {
            "Str": _text,
            "Code": _inline_code,
            "CodeBlock": _code_block,
            "Div": _div,
            "Image": _image,
            "Para": _paragraph,
            "Math": self.formulas.append,
        }
        self._tree = pandoc.rewrite(pandoc.read(str(soup)), rules)

    def body(self, unset: Collection[str] = ()) -> str:
        """Typst markup, with the formulas that are in `unset` printed as their TeX."""
        rules = {"Math": lambda content: _inline_code(content) if content[1] in unset else None}
        return _write(pandoc.rewrite(self._tree, rules))

    def formula(self, content: list[Any]) -> str:
        blocks = [{"t": "Para", "c": [{"t": "Math", "c": content}]}]
        return _write({**self._tree, "blocks": blocks})
