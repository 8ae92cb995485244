"""Lays a notebook out as plain HTML, from which both the PDF and the web page are made."""

import hashlib
import html
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from bs4 import BeautifulSoup, Tag
from nbformat import NotebookNode

from helpers.pictures.fonts import first_cjk
from warplab.export import ExportError, images, markdown, outputs, sliders
from warplab.export.cleaning import clean, parse
from warplab.export.editions import ANSWER_TAGS, Edition
from warplab.export.exercises import Exercise, exercises, tags
from warplab.export.inputs import printed_source
from warplab.export.page_breaks import keep_together

LINES_TO_PREDICT = 2

_HIDDEN = {"setup", "remove-cell", "check"}
_HEADINGS = re.compile(r"h[1-6]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Document:
    name: str  # of the notebook's file
    title: str
    body: str
    images: dict[str, images.Image]
    cell_of_image: dict[str, int] = field(default_factory=dict)
    experiments: list[sliders.Sliders] = field(default_factory=list)


def is_printed(cell: NotebookNode) -> bool:
    return bool(cell.source.strip()) and _HIDDEN.isdisjoint(tags(cell))


def _anchor(file_name: str, heading: str = "") -> str:
    """An id that is safe in Typst and HTML, for a link such as 02_banks.ipynb#A-heading."""
    key = f"{file_name}#{'-'.join(heading.lower().split())}"
    return "at-" + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:10]


def _box(kind: str, content: str) -> str:
    return f'<div class="{kind}">{content}</div>' if content else ""


def _fold(label: str, content: str) -> str:
    """Only a site folds. Elsewhere the content is printed, and the label is not."""
    return f'<div class="fold" data-label="{label}">{content}</div>' if content else ""


def _room(lines: int) -> str:
    return f'<div class="room" data-lines="{lines}"></div>'


def _notes_as_captions(markup: str) -> str:
    """The lines under a computed table say what it holds and where it came from."""
    soup = parse(markup)
    for table in soup.select("table:not(:has(caption))"):
        while (note := table.find_next_sibling()) and note.name == "p":
            if table.caption is None:
                table.insert(0, soup.new_tag("caption"))
            table.find_all("caption")[0].extend([*note.contents, " "])
            note.decompose()
    return str(soup)


class _Layout:
    def __init__(self, edition: Edition, say: Callable[[str], None]) -> None:
        self.edition = edition
        self.say = say
        self.images: dict[str, images.Image] = {}
        self.cell_of_image: dict[str, int] = {}
        self.experiments: list[sliders.Sliders] = []
        self.number = 0  # of the cell that is being laid out
        self._asking = False  # whether a Predict box awaits its answer
        self._after_code = False
        found = exercises(edition.notebook)
        self._exercises = {id(exercise.cell): exercise for exercise in found}
        self._checks = {id(exercise.check) for exercise in found if exercise.is_checked}

    def cell(self, cell: NotebookNode) -> Iterator[str]:
        if not is_printed(cell) or id(cell) in self._checks:
            return
        if cell.cell_type == "markdown":
            # Prose may lead from a prediction to its first cell, and a trial to a further one.
            leads_on = cell.source.startswith("**Trial.**") or not self._after_code
            self._asking &= leads_on and not re.search(r"^#+ |<details", cell.source, re.M)
            yield self._fragment(markdown.to_html(cell.source), cell)
        elif cell.cell_type == "raw":
            yield f"<pre>{html.escape(cell.source)}</pre>"
        else:
            yield from self._code(cell)
        self._after_code = cell.cell_type == "code"

    def _code(self, cell: NotebookNode) -> Iterator[str]:
        exercise = self._exercises.get(id(cell))
        if "hidden" in tags(cell):  # which only the solutions have
            yield '<div class="lead-in"><p><b>Hidden from students</b>:</p></div>'
        results = [] if "remove-output" in tags(cell) else outputs.all_to_html(cell.outputs)
        each = [markup and _notes_as_captions(self._fragment(markup, cell)) for markup in results]
        shown = self._outputs(cell, each)
        if source := self.edition.question(exercise).rstrip() if exercise else printed_source(cell):
            language = "cuda" if source.lstrip().startswith("%%cuda") else "ipython"
            # "leading" code stays on the page of what follows it.
            is_short = shown and source.count("\n") < 4
            kind = "cell leading stub" if exercise else "cell leading" if is_short else "cell"
            yield f'<pre class="{kind}" data-language="{language}">{html.escape(source)}</pre>'
        yield shown
        if exercise:
            yield self._after(exercise)

    def _outputs(self, cell: NotebookNode, each: list[str]) -> str:
        """An experiment's pictures are one group. What answers a prediction is a fold."""
        harmless = "no-spoiler" in tags(cell)  # at its start, but not at its other settings
        parts: list[str] = []
        start = 0
        for output, markup in zip(cell.outputs, each, strict=False):
            start = len(parts) if sliders.is_first_frame(output) else start
            if sliders.has_frames(output):
                about = f'class="experiment" data-sliders="{len(self.experiments)}"'
                parts[start:] = [f"<div {about}>{''.join(parts[start:])}</div>"]
                where = f"{self.edition.path.name}, cell {self.number}"
                self.experiments.append(sliders.Sliders(output, where))
            elif not sliders.is_printed_frame(output):
                parts.append(_box("output", markup))
            elif harmless and not sliders.is_first_frame(output):
                parts.append(_fold("Another setting", _box("output frame", markup)))
            else:
                parts.append(_box("output frame", markup))
        is_hidden = cell.metadata.get("jupyter", {}).get("outputs_hidden")
        if is_hidden or (self._asking and not harmless):
            return _fold("Show the result", "".join(parts))
        return "".join(parts)

    def _after(self, exercise: Exercise) -> str:
        if not self.edition.solutions:
            return _room(self.edition.lines_to_answer(exercise))
        if (answer := self.edition.answer_in_print(exercise)) is not None:
            return _box(
                "answer", answer and self._fragment(markdown.to_html(answer), exercise.cell)
            )
        self.say(f"{self.edition.path.name}: solutions/ has no answer to {exercise.name}.")
        return ""

    def _fragment(self, markup: str, cell: NotebookNode) -> str:
        soup = clean(markup)
        for image in soup.find_all("img"):
            self._embed(image, cell)
        for link in soup.find_all("a"):
            self._aim(link)
        for code in soup.select("pre > code[data-language]"):
            code.parent.attrs["data-language"] = code.attrs.pop("data-language")  # type: ignore[union-attr]
        for box in soup.find_all("blockquote"):
            predicts = re.match(r"\s*(Predict|预测)", box.get_text())
            box.name, box["class"] = "div", "predict" if predicts else "aside"
            self._asking |= bool(predicts)
            if predicts and not self.edition.solutions:
                box.append(parse(_room(LINES_TO_PREDICT)))
        return str(soup)

    def _embed(self, tag: Tag, cell: NotebookNode) -> None:
        source, alt = str(tag.get("src", "")), str(tag.get("alt", ""))
        if images.ON_THE_WEB.match(source):
            self._not_fetched(source)
            tag.name, tag.attrs, tag.string = "i", {}, f"[{alt or 'Image'}: {source}]"
            tag.can_be_empty_element = False
            return
        folder, attachments = self.edition.path.parent, cell.get("attachments", {})
        image = images.load(
            source, str(tag.get("width", "")), folder, attachments, self._not_fetched
        )
        self.images[image.name] = image
        self.cell_of_image[image.name] = self.number
        tag.attrs = {"src": image.name, "alt": alt, "data-share": f"{image.share:.3f}"}

    def _not_fetched(self, address: str) -> None:
        where = f"{self.edition.path.name}, cell {self.number}"
        self.say(f"{where}: {address} is not fetched. Save it beside the notebook, and link that.")

    def _aim(self, link: Tag) -> None:
        href = str(link.get("href", ""))
        if not re.match(r"https?://|mailto:", href):
            file, _, heading = unquote(href).partition("#")
            link["href"] = "#" + _anchor(Path(file).name or self.edition.path.name, heading)
            link["data-notebook"] = Path(file).name


def _name_headings(soup: BeautifulSoup, path: Path) -> None:
    """Make sure of a title, and give each heading the id that links to it use."""
    for empty in [tag for tag in soup.find_all(_HEADINGS) if not tag.text.strip() and not tag.img]:
        empty.extract()
    if soup.h1 is None:
        soup.insert(0, parse(f"<h1>{html.escape(path.stem)}</h1>"))
    named = {_anchor(path.name, tag.get_text()): tag for tag in reversed(soup.find_all(_HEADINGS))}
    named.pop(_anchor(path.name), None)  # a heading that is only an image
    for anchor, heading in named.items():
        heading["id"] = anchor


def lay_out(edition: Edition, say: Callable[[str], None]) -> Document:
    layout, parts, name = _Layout(edition, say), [], edition.path.name
    for number, cell in enumerate(edition.notebook.cells, 1):
        layout.number = number
        try:
            content = "".join(layout.cell(cell))
        except ExportError as error:
            raise ExportError(f"{name}, cell {number}: {error}") from None
        parts.append(_box("answer", content) if ANSWER_TAGS.intersection(tags(cell)) else content)
    soup = parse(_UNPRINTABLE.sub("", "\n".join(parts)))
    keep_together(soup)
    _name_headings(soup, edition.path)
    title = " ".join(soup.find_all("h1")[0].get_text().split())
    start = f'<div class="lesson" id="{_anchor(name)}" data-name="{html.escape(title)}"></div>'
    sliders.fit(layout.experiments, say)
    return Document(
        name, title, start + str(soup), layout.images, layout.cell_of_image, layout.experiments
    )


def join(documents: Sequence[Document], pages: Mapping[str, str] | None = None) -> BeautifulSoup:
    """The documents as one. `pages` has the files that other notebooks are exported to.

    A link to any other notebook or file becomes text.
    """
    soup = parse("\n".join(document.body for document in documents))
    targets = {f"#{tag['id']}" for tag in soup.find_all(id=True)}
    for link in soup.select('a[href^="#"]'):
        page = (pages or {}).get(str(link.attrs.pop("data-notebook", "")))
        if link["href"] not in targets and page:
            link["href"] = f"{quote(page)}{link['href']}"
        elif link["href"] not in targets:
            link.unwrap()
    return soup


def language_of(documents: Sequence[Document]) -> str:
    """Chinese has its own rules for breaking lines, and its own forms of shared characters."""
    return "zh" if any(first_cjk(document.title) for document in documents) else "en"
