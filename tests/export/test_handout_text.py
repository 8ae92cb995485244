"""What a handout looks like, and that a notebook's text stays text."""

import re

import pytest
import typst

from helpers.lab import WIDGET_VIEW
from tests.export.samples import code, notebook, png, printed, prose, shown, squeezed
from tests.tools import chromium
from warplab.export import pdf

both = pytest.mark.parametrize("kind", ["pdf", "html"])
AWKWARD = [
    "#panic() #set page(width: 1cm)",
    "@cite and <label>",
    "vector<float> and a<b and c>d",
    "<script>alert(1)</script>",
    "<iframe src=x></iframe>",
    "$5 and $10, $HOME or $PATH",
    r"C:\new\table",
    "= title // comment --flag ~ a;b ] [",
    "/ term: x",
]


@both
def test_awkward_text_stays_text_everywhere(export, kind):
    cells = []
    for text in AWKWARD:
        table = f"| {text} |\n|---|\n| `{text}` |"
        cells += [prose(f"# {text}\n\n{text}\n\n{table}"), code(text, printed(text))]
    found = squeezed(export.text(notebook(*cells), kind))
    for text in AWKWARD:
        assert found.count(squeezed(text)) >= 6, text


@both
def test_code_and_output_keep_quotes_and_backticks(export, kind):
    text = '"); #panic("\\ ``` $x$ <b>bold</b> &amp;'
    found = export.text(
        notebook(code(text, printed(text)), prose(f"~~~{{=typst}}\n{text}\n~~~")), kind
    )
    assert squeezed(found).count(squeezed(text)) == 3


def test_markup_cannot_bring_scripts_or_typst(export):
    markup = (
        '<div onclick="x()" typst:fill="panic()" class="room">a</div>'
        '<a href="javascript:x()">b</a><img src="https://example.org/c.png" onerror="x()">'
        '<table typst:fill="panic()"><tr><td style="color:red">d</td></tr></table>'
    )
    hostile = notebook(
        prose(markup), code("x", shown({"text/html": markup + "<script>x()</script>"}))
    )
    assert not re.search(r"x\(\)|panic|<script|<img|color:red", str(export.page(hostile).body))
    assert "example.org/c.png is not fetched" in export.said
    assert "panic" not in export.text(hostile, "pdf")


@both
def test_noise_is_not_printed(export, kind):
    outputs = [
        printed("\x1b[31mred\x1b[0m\x07\n 50%|██   | 1/2\rdone\n"),
        printed("a warning", "stderr"),
        shown({"text/html": '<progress value="0.5"></progress> Timing'}),
        shown({"text/plain": "A widget", WIDGET_VIEW: {"model_id": "0"}}),
        shown({"text/plain": "IntSlider(value=3)"}),
        shown({"text/plain": "[<matplotlib.lines.Line2D at 0x7f>]"}),
    ]
    noisy = notebook(prose("# T"), code("import x", tags=["setup"]), code("f()", *outputs))
    assert squeezed(export.text(noisy, kind)).removesuffix("Warplab1/1") == "Tf()red"


def test_calls_that_only_show_something_are_not_printed(export):
    figure = shown(png())
    showing = notebook(
        code("def draw(n): ...\nexperiment(\n    draw, n=[1])", figure),
        code("diagram()", figure),
        code("diagram(rule=lambda i: i)", figure),
        code("count()", printed("3")),
    )
    printed_code = [cell.text.strip() for cell in export.page(showing).select("pre.code")]
    assert printed_code == ["def draw(n): ...", "diagram(rule=lambda i: i)", "count()"]


def test_nothing_crosses_the_margin(export):
    numbers = [f"{1_000_000 + 1001 * column:,}" for column in range(40)]
    wide = "\n".join("|".join(row) for row in ([f"c{n}" for n in range(40)], ["-"] * 40, numbers))
    words = f"| a | b | c |\n|-|-|-|\n| {'word ' * 60} | `{'w_' * 60}` | {'W' * 90} |"
    long = notebook(
        prose(f"{'p' * 400} `{'q' * 400}`\n\n{wide}\n\n{words}"),
        code(f"x = '{'y' * 400}'", printed("z" * 400)),
    )
    [file] = export(export.save(long), "--no-run")
    boxes = export.poppler("pdftotext", "-bbox", file, "-")
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', boxes))) < 595.3 - 50
    text = squeezed(export.read(file))
    assert all(letter * 400 in text for letter in "pqyz")
    assert all(number in text for number in numbers)


def test_long_tables_boxes_and_code_continue_on_the_next_page(export):
    rows = [f"row{number:03}" for number in range(120)]
    table = "\n".join(f"| {row} |" for row in ["head", "-", *rows])
    quote = "\n>\n".join(f"> {row}" for row in rows)
    long = notebook(prose(table), prose(quote), code("\n".join(rows), tags=["exercise:long"]))
    [file] = export(export.save(long), "--no-run")
    boxes = export.poppler("pdftotext", "-bbox", file, "-")
    bottoms = [float(y) for y in re.findall(r'yMax="([\d.]+)">row', boxes)]
    assert len(bottoms) == 3 * len(rows) and max(bottoms) < 841.9 - 50


def test_a_very_long_output_says_what_is_left_out(export):
    text = export.text(
        notebook(code("f()", printed("".join(f"{n}\n" for n in range(5000))))), "html"
    )
    assert "[4,800 lines are left out here]" in text and "4999" in text


def test_maths_is_set(export):
    formulas = notebook(
        prose(r"$a \otimes b \cap c$, $\nosuch{x}$, sect.circle $$\frac{\alpha}{2}$$")
    )
    text = export.text(formulas, "pdf")
    assert all(part in text for part in ("⊗", "∩", "𝛼", r"\nosuch{x}", "sect.circle"))
    assert export.page(formulas).select('math[display="block"] mfrac')


def test_a_formula_that_typst_refuses_prints_as_its_source(export, monkeypatch):
    monkeypatch.setattr("warplab.export.typst_source._RENAMED", {"sect": "nosuch"})
    text = export.text(notebook(prose(r"$a \cap b$ and $\alpha$")), "pdf")
    assert r"a \cap b" in text and "𝛼" in text and "cannot be set" in export.said


def test_cuda_is_highlighted(export):
    source = "__global__ void f() { int i = threadIdx.x; }  // why"
    page = export.page(notebook(code(f"%%cuda lib\n{source}"), prose(f"```c++\n{source}\n```")))
    for style, word in {"keyword": "__global__", "type": "threadIdx", "comment": "// why"}.items():
        assert [span.text for span in page.select(f".{style}")].count(word) == 2


@pytest.mark.parametrize(("paper", "size"), [("a4", "595.276 x 841.89"), ("letter", "612 x 792")])
def test_paper_and_page_numbers(export, paper, size):
    [file] = export(export.save(notebook(prose("text\n\n" * 60))), "--no-run", "--paper", paper)
    assert size in export.poppler("pdfinfo", file)
    assert "2 / 2" in export.read(file)


def test_chinese_comes_out(export, cjk_font):
    chinese = notebook(prose("# 线程束\n\n$\\text{字节}$"), code("x = 1  # 注释", printed("输出")))
    [file] = export(export.save(chinese, "第一课 #1.ipynb"), "--no-run")
    assert file.name == "第一课 #1.pdf"
    assert all(word in export.read(file) for word in ("线程束", "字节", "注释", "输出"))
    assert pdf.cjk_font().replace(" ", "").lower() in export.poppler("pdffonts", file).lower()


def test_without_a_cjk_font_the_export_names_the_package(export, monkeypatch):
    monkeypatch.setattr(pdf, "_fonts", lambda: typst.Fonts(include_system_fonts=False))
    in_output = export.save(notebook(code("f()", printed("输出"))))
    assert "fonts-noto-cjk" in export.refusal(in_output, "--no-run")
    assert "fonts-noto-cjk" in export.refusal(export.save(notebook(prose("线程"), code("1 / 0"))))
    assert not export.out.exists()
    export.save(notebook(prose("术语")), "notebooks/00_start.ipynb")
    assert [file.name for file in export("--no-run")] == ["01_small.pdf"]
    assert "glossary is left out" in export.said and "fonts-noto-cjk" in export.said


def illustrated(folder):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="20"><circle r="9"/></svg>'
    (folder / "图 2.svg").write_text(svg)
    return notebook(
        prose("![](attachment:图%201.png) ![](<图 2.svg>) $x^2$", attachments={"图 1.png": png()}),
        code("x = f()  # " + "long " * 80, shown(png((900, 4000))), shown({"image/svg+xml": svg})),
    )


def test_images_reach_the_pdf(export):
    [file] = export(export.save(illustrated(export.folder)), "--no-run")
    sizes = re.findall(r"image +(\d+) +(\d+)", export.poppler("pdfimages", "-list", file))
    assert sizes == [("90", "30"), ("900", "4000")]


def test_the_web_page_is_whole_and_works_offline(export):
    [file] = export(export.save(illustrated(export.folder)), "--format=html", "--no-run")
    with chromium() as browser:
        page, requests = browser.new_context(offline=True).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths == [90, 80, 900, 80]
        assert page.evaluate("document.body.scrollWidth <= document.body.clientWidth")
    assert requests == [file.as_uri()]
