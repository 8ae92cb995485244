"""Pictures that a notebook only links, emphasis, dollars, and where pages break."""

import base64
import io
import re

import nbformat
import pytest
from PIL import Image, ImageChops

from tests.export.samples import code, notebook, png, prose, shown
from warplab.export import markdown, pdf

PNG = base64.b64decode(png()["image/png"])
SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    ' width="90" height="30"><image width="90" height="30" xlink:href="{}"/></svg>'
)


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"2$\times$32$\times$4", [r"\times", r"\times"]),
        (r"$2^k$3 and 2$n$ and $ \alpha $", ["2^k", "n", r"\alpha"]),
        (r"$5-$10, $5/$10, US$5,US$6", []),
        (r"2$n + 1$ and $x_{i}$2", ["n + 1", "x_{i}"]),
        (r"$HOME/$1 and $MY_DIR:$2", []),
        (r"5$/10$ or 5$ to 10$", []),
        (r"2\$\times\$3, $HOME or $PATH", []),
    ],
)
def test_dollars_beside_digits(text, formulas):
    assert re.findall('"math inline">(.*?)<', markdown.to_html(text)) == formulas


def test_pictures_beside_the_notebook_travel_in_the_students_copy(export):
    (export.folder / "图 (1).png").write_bytes(PNG)
    (export.folder / "b.png").write_bytes(PNG)
    (export.folder / "c.svg").write_text(SVG.format("b.png"))
    Image.new("RGB", (7, 7)).save(export.folder / "answer.png")
    text = (
        '![a](<图 (1).png> "title") ![a](%E5%9B%BE%20(1).png) <img width=9 src="b.png"> ![c](c.svg)'
        " ![d][named] `![code](b.png)`\n\n[named]: ./b.png\n[secret]: answer.png\n\n"
        "<details><summary>Answer</summary>\n\n![][secret]\n\n</details>"
    )
    source = export.save(notebook(prose(text), prose("![](gone.png)")))
    [file] = export(source, "--no-run", "--format=ipynb")
    assert "cell 2: the image 'gone.png' is missing" in export.said
    cell = nbformat.read(file, 4).cells[0]
    assert "`![code](b.png)`" in cell.source and list(cell.attachments.values()) == [png()]
    assert export(source, "--no-run", "--format=ipynb") == [file]
    for picture in [*export.folder.glob("*.png"), export.folder / "c.svg"]:
        picture.unlink()
    assert len(export.page(notebook(cell))("img")) == 5


def test_an_svg_brings_the_images_that_it_links(export):
    (export.folder / "b.png").write_bytes(PNG)
    links = ["b.png", "https://example.invalid/a.png"]
    cells = [code("x", shown({"image/svg+xml": SVG.format(link)})) for link in links]
    [file] = export(export.save(notebook(*cells)), "--no-run")
    assert re.search(r"image +90 +30", export.poppler("pdfimages", "-list", file))
    assert "cell 2: https://example.invalid/a.png is not fetched" in export.said


@pytest.mark.parametrize(
    ("svg", "words"),
    [
        (SVG.format("gone.png"), "'gone.png' is missing"),
        (SVG.format("a.svg"), "links itself"),
        ("<svg><g></svg>", "damaged SVG"),
        ('<svg xmlns="http://www.w3.org/2000/svg" width="0" height="-1"></svg>', "in an image"),
    ],
    ids=["missing", "circle", "damaged", "no-size"],
)
def test_an_svg_that_cannot_be_printed_names_its_cell(export, svg, words):
    (export.folder / "a.svg").write_text(svg)
    said = export.refusal(export.save(notebook(prose("a"), prose("![](a.svg)"))), "--no-run")
    assert "mine.ipynb, cell 2" in said and words in said


@pytest.mark.parametrize("marks", ["*", "**"])
def test_emphasis_shows_in_chinese(export, cjk_font, monkeypatch, marks):
    def picture(text):
        [file] = export(export.save(notebook(prose(text))), "--no-run")
        export.poppler("pdftoppm", "-png", "-singlefile", file, file.with_suffix(""))
        return Image.open(io.BytesIO(file.with_suffix(".png").read_bytes()))

    monkeypatch.setattr(pdf, "_has_bold", lambda _: False)
    changed = ImageChops.difference(picture("一个线程束"), picture(f"一个{marks}线程{marks}束"))
    left, _, right, _ = changed.getbbox()
    assert 1 < (right - left) / (11 * 150 / 72) < 2.3  # the two characters, in ems


def test_wherever_a_page_ends_a_stub_has_its_question_and_a_last_page_some_text(export):
    table = shown({"text/html": "<table><tr><td>bronze</td></tr></table><p>The pars.</p>"})
    points = "\n".join(f"- Point {n}: {'remember this, ' * 9}" for n in range(5))
    for lines in range(12, 35, 2):
        filler = prose("Filler.\n\n" * lines)
        cells = [
            filler,
            prose("## Challenge\n\nQuestion: make it faster.\n\n```\nlike this\n```"),
            code("PARS", table, shown(png((900, 200)))),
            code("stub = ...\n" + "pass\n" * 12, tags=["exercise:faster"]),
        ]
        export.save(notebook(*cells), f"notebooks/{lines}_question.ipynb")
        ending = prose(f"## Remember\n\n{points}\n\nNext time, more.")
        export.save(notebook(filler, ending), f"notebooks/{lines + 1}_ending.ipynb")
    (export.folder / "notebooks/01_small.ipynb").unlink()
    pages = export.read(export("--no-run")[-1]).split("\f")
    assert sum("stub = ..." in page for page in pages) == 12
    for page in pages:
        assert ("stub = ..." in page) == ("Question:" in page)
        assert "Next time" not in page or "Point 2" in page
