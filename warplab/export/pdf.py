"""A handout, or the bound course, as a PDF."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import matplotlib
import typst
from matplotlib.ft2font import FT2Font

from helpers.pictures.fonts import CJK_FAMILIES, CONDA_FONTS, INSTALL_CJK, first_cjk
from warplab.export import COURSE_SUBTITLE, COURSE_TITLE, ExportError
from warplab.export.document import Document, language_of
from warplab.export.typst_source import Source, string

PAPERS = {"a4": "a4", "letter": "us-letter"}


@cache
def _fonts() -> typst.Fonts:
    """The system's, Typst's own, and matplotlib's, whose DejaVu Sans has most symbols."""
    return typst.Fonts(font_paths=[Path(matplotlib.get_data_path()) / "fonts/ttf", CONDA_FONTS])


def cjk_font() -> str | None:
    families = set(_fonts().families())
    return next((family for family in CJK_FAMILIES if family in families), None)


def _has_bold(family: str | None) -> bool:
    return any(font.family == family and font.weight >= 600 for font in _fonts().fonts())


def require_font(name: str, text: str) -> None:
    """Typst would print empty boxes, and say nothing."""
    if (sample := first_cjk(text)) and cjk_font() is None:
        raise ExportError(f"{name} has Chinese text ({sample}), and no font has it. {INSTALL_CJK}")


def _without_glyph(text: str) -> list[str]:
    """The characters that no font file has."""
    wanted = {character for character in text if ord(character) > 0xFF and character.isprintable()}
    files = {font.path for font in _fonts().fonts() if font.path and "LastResort" not in font.path}
    for file in sorted(files):
        if wanted:
            with suppress(OSError, RuntimeError):
                font = FT2Font(file)
                wanted = {
                    character for character in wanted if not font.get_char_index(ord(character))
                }
    return sorted(wanted - {"\ufe0f"})


@contextmanager
def _scratch() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="warplab-") as folder:
            yield Path(folder)
    except OSError as error:
        raise ExportError(
            f"Typst's files could not be written in {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or set TMPDIR to another folder."
        ) from None


def _compile(folder: Path, text: str) -> bytes:
    (folder / "main.typ").write_text(text, encoding="utf-8")
    return typst.compile(folder / "main.typ", root=folder, font_paths=_fonts())


def _compiles(folder: Path, text: str) -> bool:
    try:
        return bool(_compile(folder, text))
    except typst.TypstError:
        return False


def _preamble(documents: Sequence[Document], paper: str, solutions: bool, bound: bool) -> str:
    settings = {
        "title": string(COURSE_TITLE if bound else documents[0].title),
        "subtitle": string(COURSE_SUBTITLE),
        "paper": string(PAPERS[paper]),
        "language": string(language_of(documents)),
        "cjk": string(cjk_font() or "DejaVu Sans"),
        "cjk-has-bold": str(_has_bold(cjk_font())).lower(),
        "solutions": str(solutions).lower(),
        "bound": str(bound).lower(),
    }
    pairs = ", ".join(f"{name}: {value}" for name, value in settings.items())
    template = Path(__file__).with_name("handout.typ").read_text(encoding="utf-8")
    return f"#let settings = ({pairs})\n{template}\n"


def make_pdf(
    documents: Sequence[Document], paper: str, solutions: bool, say: Callable[[str], None]
) -> bytes:
    """Several documents are bound: they get a title page and a table of contents."""
    bound = len(documents) > 1
    name = "The course" if bound else documents[0].name
    text = "".join(document.body for document in documents)
    require_font(name, text)
    if missing := _without_glyph(text):
        say(f"{name}: no font has {' '.join(missing[:10])}, so a box is printed instead.")
    source, preamble = Source(documents), _preamble(documents, paper, solutions, bound)
    with _scratch() as folder:
        for document in documents:
            for file, image in document.images.items():
                (folder / file).write_bytes(image.content)
        with suppress(typst.TypstError):
            return _compile(folder, preamble + source.body())
        # pandoc reads more TeX than Typst can set.
        unset = {f[1] for f in source.formulas if not _compiles(folder, source.formula(f))}
        for formula in sorted(unset):
            say(f"{name}: the formula {formula} cannot be set, and is printed as its source.")
        try:
            return _compile(folder, preamble + source.body(unset))
        except typst.TypstError as error:
            for document in documents:
                for file, cell in document.cell_of_image.items():
                    if not _compiles(folder, f"#image({string(file)})"):
                        name = f"{document.name}, cell {cell}, in an image"
            raise ExportError(f"{name}: Typst could not make the PDF: {error.message}") from None
