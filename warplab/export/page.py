"""A handout as one HTML file that needs no network. Its only script works the sliders."""

import base64
import hashlib
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warplab.export import COURSE_TITLE, code, images, pandoc
from warplab.export.document import Document, join, language_of
from warplab.export.pandoc import Node, attribute
from warplab.export.site import Site
from warplab.export.wide_tables import fit_tables

GENERATOR = '<meta name="generator" content="Warplab">'

_PAGE = """<!DOCTYPE html>
<html lang="{language}">
<head>
<meta charset="utf-8">
{generator}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'{allowed}">
<title>{title}</title>
<style>
{style}@page {{ size: {paper}; }}
</style>
</head>
<body class="{edition}">
{body}{script}</body>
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


def _room(attributes: list[Any]) -> list[Node]:
    lines = "<div></div>" * int(attribute(attributes, "lines"))
    return [pandoc.block("html", f'<div class="room">{lines}</div>')]


def _between(before: str, blocks: list[Node], after: str) -> list[Node]:
    return [pandoc.block("html", before), *blocks, pandoc.block("html", after)]


def _fold(attributes: list[Any], blocks: list[Node]) -> list[Node]:
    """A fold with no label of ours was a `<details>`, and begins with its summary."""
    if label := attribute(attributes, "label"):
        summary = [pandoc.block("html", label)]
    else:
        summary, blocks = blocks[:1], blocks[1:]
    return _between(
        "<details>", [*_between("<summary>", summary, "</summary>"), *blocks], "</details>"
    )


def _table(content: list[Any]) -> list[Node]:
    return [{"t": "Div", "c": [["", ["table"], []], [{"t": "Table", "c": content}]]}]


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _whole(
    body: str, title: str, language: str, paper: str, solutions: bool, script: str = ""
) -> bytes:
    """The page's policy lets no script run but this very one."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _PAGE.format(
        language=language,
        generator=GENERATOR,
        allowed=script and f"; script-src 'sha256-{digest}'",
        title=html.escape(title),
        style=_beside("handout.css"),
        paper=paper,
        edition="solutions" if solutions else "student",
        body=body,
        script=script and f"<script>{script}</script>\n",
    ).encode()


def make_page(document: Document, paper: str, solutions: bool, site: Site | None = None) -> bytes:
    """A page of a `site` links to the others, and its folds are closed."""

    def image(content: list[Any]) -> list[Node]:
        attributes, alt, (name, _) = content
        style = [
            ["style", f"width:calc({float(attribute(attributes, 'share')):.3f} * var(--column))"]
        ]
        picture = document.images[name]
        address = images.compact_uri(picture) if site else picture.data_uri
        return [{"t": "Image", "c": [["", [], style], alt, [address, ""]]}]

    def div(content: list[Any]) -> list[Node] | None:
        attributes, blocks = content
        match attributes[1]:
            case ["room"]:
                return _room(attributes)
            case ["fold"]:
                return _fold(attributes, blocks) if site else blocks
            case ["experiment"]:
                frames = document.experiments[int(attribute(attributes, "sliders"))].for_script()
                opening = f'<div class="experiment" data-sliders="{html.escape(frames)}">'
                return _between(opening, blocks, "</div>")
        return None

    rules = {"CodeBlock": _code_block, "Div": div, "Image": image, "Table": _table}
    soup = join([document], site.pages if site else None)
    fit_tables(soup)
    body = pandoc.write(pandoc.rewrite(pandoc.read(str(soup)), rules), "--to=html5", "--mathml")
    links = site.navigation(document.name) if site else ""
    script = _beside("sliders.js") if document.experiments else ""
    language = language_of([document])
    return _whole(links + body + links, document.title, language, paper, solutions, script)


def make_index(documents: Sequence[Document], paper: str, solutions: bool, site: Site) -> bytes:
    return _whole(site.contents(documents), COURSE_TITLE, language_of(documents), paper, solutions)
