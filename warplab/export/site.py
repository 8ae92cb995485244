"""Several web handouts as one static site: the links between them, and a page of contents."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from warplab.export import COURSE_SUBTITLE, COURSE_TITLE
from warplab.export.cleaning import parse
from warplab.export.document import Document

INDEX = "index"


def _link(file: str, text: str, anchor: str = "") -> str:
    return f'<a href="{quote(file)}{"#" if anchor else ""}{anchor}">{html.escape(text)}</a>'


@dataclass(frozen=True)
class Site:
    index: str  # the file of the contents
    pages: Mapping[str, str]  # each notebook's name, in order, and the file of its page

    def navigation(self, name: str) -> str:
        files, place = list(self.pages.values()), list(self.pages).index(name)
        links = [_link(self.index, "Contents")]
        links += [_link(files[place - 1], "← Previous")] if place else []
        links += [_link(file, "Next →") for file in files[place + 1 : place + 2]]
        return f"<nav>{' '.join(links)}</nav>\n"

    def contents(self, documents: Sequence[Document]) -> str:
        parts = [f"<h1>{COURSE_TITLE}</h1>", f"<p>{COURSE_SUBTITLE}</p>"]
        for document in documents:
            file = self.pages[document.name]
            sections = "".join(
                f"<li>{_link(file, heading.get_text(), str(heading.get('id', '')))}</li>"
                for heading in parse(document.body).find_all("h2")
            )
            parts.append(f"<h2>{_link(file, document.title)}</h2>")
            parts.append(f'<ul class="contents">{sections}</ul>' if sections else "")
        return "\n".join(parts)
