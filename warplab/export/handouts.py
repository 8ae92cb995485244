"""Exports notebooks: checks all that it can first, then runs, lays out and writes each in turn."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from helpers import paths
from helpers.lab import START_PAGE
from helpers.modes import CELL_SECONDS, FRAMES, Mode
from helpers.pictures.fonts import INSTALL_CJK, first_cjk
from warplab import running
from warplab.export import ExportError, gradable, sliders
from warplab.export.attaching import attach_images
from warplab.export.document import Document, is_printed, lay_out
from warplab.export.editions import Edition, checksum
from warplab.export.exercises import tags
from warplab.export.page import GENERATOR, make_index, make_page
from warplab.export.pdf import cjk_font, make_pdf, require_font
from warplab.export.site import INDEX, Site

BOUND_NAME = "warplab"

_STARTUP = Path(__file__).with_name("startup.py")
_MISSING_GLYPH = re.compile(r"Glyph (\d+) .* missing from")  # matplotlib's warning


@dataclass(frozen=True)
class Options:
    format: str
    folder: Path
    solutions: bool = False
    run: bool = True
    paper: str = "a4"
    cell_seconds: float = CELL_SECONDS
    frames: int = FRAMES  # for the sliders of each experiment, in HTML

    def target(self, stem: str) -> Path:
        """Solutions get a name of their own, so they never take the place of a student's file."""
        if self.format == "nbgrader":
            return gradable.target(self.folder, stem)
        return self.folder / f"{stem}{'-solutions' if self.solutions else ''}.{self.format}"


def whole_course(options: Options, say: Callable[[str], None]) -> list[Path]:
    """The start page and the lessons. Its Chinese terms alone are no reason to stop."""
    if not (lessons := running.lessons()):
        raise ExportError(f"There are no lessons in {paths.course_folder() / 'notebooks'}.")
    if options.format == "nbgrader":  # the start page has nothing to mark
        return lessons
    if options.format == "pdf" and cjk_font() is None:
        say(f"The start page's glossary is left out: no font has its Chinese. {INSTALL_CJK}")
        return lessons
    return [*paths.course_folder().glob(START_PAGE), *lessons]


def export(
    sources: Sequence[Path], options: Options, say: Callable[[str], None], bind: bool = False
) -> Iterator[Path]:
    """Write a handout of each notebook, and with `bind` a book or a site. Yields each file."""
    editions = [_edition(running.read_notebook(path), path, options, say) for path in sources]
    _check_first(editions, options)
    if options.format == "nbgrader":
        seconds = options.cell_seconds if options.run else None
        yield from gradable.export(editions, options.folder, say, seconds)
        return
    book = _book(editions, options) if bind and options.format == "pdf" else None
    site = _site(editions, options) if bind and options.format == "html" else None
    documents: list[Document] = []
    for number, edition in enumerate(editions, 1):
        if options.run:
            say(f"[{number}/{len(editions)}] Running {edition.path.name}")
            environment = {"PYTHONSTARTUP": str(_STARTUP)}
            if options.format == "html":
                environment |= sliders.environment(options.frames, options.cell_seconds)
            edition.notebook = running.run_notebook(
                edition.notebook, edition.path, Mode.HANDOUT, environment, options.cell_seconds
            )
        content = _handout(edition, options, say, documents, site)
        yield _write(options.target(edition.path.stem), content)
    if book and len(documents) > 1:
        yield _write(book, make_pdf(documents, options.paper, options.solutions, lambda _: None))
    if site:
        index = make_index(documents, options.paper, options.solutions, site)
        yield _write(options.target(INDEX), index)
        secrets = [*options.folder.glob("*-solutions.*"), *options.folder.glob("source/*/*.ipynb")]
        if secrets and not options.solutions:
            say(f"{min(secrets)} holds answers. Do not publish {options.folder} with it inside.")


def from_saved(
    notebook: NotebookNode, path: Path, options: Options, say: Callable[[str], None]
) -> bytes:
    """The handout of a notebook as it stands. `path` says where its course and images are."""
    return _handout(_edition(notebook, path, options, say), options, say, [])


def _edition(
    notebook: NotebookNode, path: Path, options: Options, say: Callable[[str], None]
) -> Edition:
    path = path.absolute()
    with chdir(running.course_of(path)):
        edition = Edition(_checked(notebook, path), path, options.solutions, say)
    if options.target(path.stem).suffix == ".ipynb":
        attach_images(edition.notebook, path, say)  # only now, so that no answer's picture goes in
    return edition


def _book(editions: Sequence[Edition], options: Options) -> Path:
    book = options.target(BOUND_NAME)
    if any(edition.path.stem == BOUND_NAME for edition in editions):
        raise ExportError(f"The book is written to {book}. Rename {BOUND_NAME}.ipynb.")
    return book


def _site(editions: Sequence[Edition], options: Options) -> Site:
    index = options.target(INDEX)
    pages = {edition.path.name: options.target(edition.path.stem).name for edition in editions}
    if index.name in pages.values():
        raise ExportError(f"The contents are written to {index}. Rename {INDEX}.ipynb.")
    if index.exists() and GENERATOR.encode() not in index.read_bytes():
        raise ExportError(f"{index} belongs to another site. Move it, or choose another --out.")
    return Site(index.name, pages)


def _handout(
    edition: Edition,
    options: Options,
    say: Callable[[str], None],
    documents: list[Document],
    site: Site | None = None,
) -> bytes:
    """The content of one file. What is laid out for it is added to `documents`."""
    with chdir(running.course_of(edition.path)):  # where its solutions are looked for
        edition.refuse_solved()
        if options.run or options.format != "ipynb":
            _check_outputs(edition, options, say)
        if options.format == "ipynb":
            return (nbformat.writes(edition.as_notebook()) + "\n").encode()
        documents.append(lay_out(edition, say))
    if options.format == "html":
        return make_page(documents[-1], options.paper, options.solutions, site)
    return make_pdf(documents[-1:], options.paper, options.solutions, say)


def _write(target: Path, content: bytes) -> Path:
    paths.write_whole(target, content)
    return target


def _checked(notebook: NotebookNode, path: Path) -> NotebookNode:
    """A notebook in today's format, with nothing missing that the later steps count on."""
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with ids for cells
    _, notebook = nbformat.validator.normalize(notebook)
    for error in nbformat.validator.iter_validate(notebook, relax_add_props=True):
        place = list(error.absolute_path)
        where = f", cell {place[1] + 1}," if place[:1] == ["cells"] and place[1:] else ""
        raise ExportError(f"{path.name}{where} is damaged: {error.message[:200]}")
    return notebook


def _check_first(editions: Sequence[Edition], options: Options) -> None:
    """Fail before the minutes that running takes."""
    if options.format == "nbgrader" and options.solutions:
        raise ExportError(
            "An assignment's source holds its answers already. Leave out --solutions."
        )
    for stem, count in Counter(edition.path.stem for edition in editions).items():
        if count > 1:
            raise ExportError(f"{count} notebooks would be written to {options.target(stem)}.")
    for edition in editions:
        target = options.target(edition.path.stem)
        if target.is_dir():
            raise ExportError(f"{target} is a folder. Choose another --out.")
        if target.exists() and any(target.samefile(other.path) for other in editions):
            raise ExportError(f"{target} is the notebook being exported. Choose another --out.")
        if target.suffix == ".ipynb" and target.exists() and not _is_unused_handout(target):
            raise ExportError(
                f"{target} may hold someone's work. Move it, or choose another --out."
            )
        if options.format == "pdf":
            require_font(edition.path.name, "".join(c.source for c in edition.notebook.cells))
    nearest = next(place for place in (options.folder, *options.folder.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ExportError(f"{nearest} is not a folder that you can write to. Choose another --out.")


def _is_unused_handout(path: Path) -> bool:
    with suppress(running.LessonFailed):
        notebook = running.read_notebook(path)
        return notebook.metadata.get("warplab", {}).get("handout") == checksum(notebook)
    return False


def _check_outputs(edition: Edition, options: Options, say: Callable[[str], None]) -> None:
    """An error that a callback raised, or that was saved, is an output like any other."""
    name, cells = edition.path.name, edition.notebook.cells
    for number, cell in enumerate(cells, 1):
        for output in cell.get("outputs", []):
            if output.output_type == "error" and "raises-exception" not in tags(cell):
                when = "failed" if options.run else "had failed when it was saved"
                raise ExportError(f"{name}, cell {number} {when}. {output.ename}: {output.evalue}")
            warnings = output.text if output.get("name") == "stderr" else ""
            lost = "".join(chr(int(code)) for code in _MISSING_GLYPH.findall(warnings))
            if (sample := first_cjk(lost)) and options.format != "ipynb":
                raise ExportError(
                    f"{name}, cell {number}: a plot's font has no Chinese ({sample}). {INSTALL_CJK}"
                )
    code = [cell for cell in cells if cell.cell_type == "code" and is_printed(cell)]
    if code and not options.run and not any(cell.execution_count or cell.outputs for cell in code):
        say(
            f"{name} has no saved outputs. For its figures, run and save it, or leave out --no-run."
        )
