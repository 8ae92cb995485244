"""A handout as one HTML file that needs no network and runs no script."""

import html
from pathlib import Path
from typing import Any

from warplab.export import code, pandoc
from warplab.export.document import Document, join, language_of
from warplab.export.pandoc import Node, attribute
from warplab.export.wide_tables import fit_tables

_PAGE = """<!DOCTYPE html>
<html lang="{language}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}@page {{ size: {paper}; }}
</style>
</head>
<body class="{edition}">
{body}</body>
</html>
"""


def _code_block(content: list[Any]) -> list[Node]:
    attributes, text = content
    language = attribute(attributes, "language")
    lines = code.highlight(text, language)
    rows = []
    for line in lines:
        runs = ((style, html.escape(run)) for style, run in line)
        row = "".join(
            f'<span class="{style}">{run}</span>' if style else run for style, run in runs
        )
        rows.append(f'<span class="line">{row}\n</span>')
    numbered = "cell" in attributes[1] and len(lines) > 1
    kind = "code numbered" if numbered else "code" if language else "text"
    return [pandoc.block("html", f'<pre class="{kind}">{"".join(rows)}</pre>')]


def _div(content: list[Any]) -> list[Node] | None:
    if "room" in content[0][1]:
        lines = "<div></div>" * int(attribute(content[0], "lines"))
        return [pandoc.block("html", f'<div class="room">{lines}</div>')]
    return None


def _table(content: list[Any]) -> list[Node]:
    return [{"t": "Div", "c": [["", ["table"], []], [{"t": "Table", "c": content}]]}]


def make_page(document: Document, paper: str, solutions: bool) -> bytes:
    def image(content: list[Any]) -> list[Node]:
        attributes, alt, (name, _) = content
        style = [["style", f"width:{float(attribute(attributes, 'share')):.1%}"]]
        return [{"t": "Image", "c": [["", [], style], alt, [document.images[name].data_uri, ""]]}]

    rules = {"CodeBlock": _code_block, "Div": _div, "Image": image, "Table": _table}
    soup = join([document])
    fit_tables(soup)
    tree = pandoc.rewrite(pandoc.read(str(soup)), rules)
    return _PAGE.format(
        language=language_of([document]),
        title=html.escape(document.title),
        style=Path(__file__).with_name("handout.css").read_text(encoding="utf-8"),
        paper=paper,
        edition="solutions" if solutions else "student",
        body=pandoc.write(tree, "--to=html5", "--mathml"),
    ).encode()
