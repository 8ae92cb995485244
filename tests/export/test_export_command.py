"""Running, binding and failing."""

import json
import re
import subprocess
import sys

import nbformat
import pytest
from bs4 import BeautifulSoup

from tests.export.samples import ANSWER, code, lesson, notebook, prose

EXPERIMENT = """\
from helpers import experiment
from helpers.pictures.style import Picture

def draw(n=1):
    picture = Picture(1.5)
    picture.subplots().set_title("存储体", family="monospace")
    1 / (n - 3)
    return picture

experiment(draw, n=[1, 2, 3], show=[{"n": %d}])
"""
INTERACT = """\
import ipywidgets
from matplotlib import pyplot

@ipywidgets.interact(n=(0, 5))
def own(n=%d):
    1 / n
    pyplot.title("线程")
    pyplot.show()
"""


def test_a_run_prints_each_setting_and_leaves_the_source_alone(export, cjk_font):
    source = export.save(lesson(ANSWER, "passed", code(EXPERIMENT % 2), code(INTERACT % 1)))
    before = source.read_bytes()
    [file] = export(source, "--format=html")
    page = BeautifulSoup(file.read_text(), "html.parser")
    assert [image["alt"] for image in page("img")] == ["draw: n = 1", "draw: n = 2", "A figure."]
    assert re.findall("With (.*):", page.body.text) == ["n = 1", "n = 2"]
    assert "7700" not in page.body.text and "interactive(" not in page.body.text
    assert "Running mine.ipynb" in export.said
    assert source.read_bytes() == before


@pytest.mark.parametrize("source", [EXPERIMENT % 3, INTERACT % 0], ids=["experiment", "interact"])
def test_a_failing_callback_names_lesson_and_cell_and_keeps_the_old_handout(export, source):
    export.text(notebook(prose("# Old")), "html")
    broken = export.save(notebook(prose("answer", "solution"), code(source)))
    said = export.refusal(broken, "--format=html")
    assert "mine.ipynb, cell 2" in said and "ZeroDivisionError" in said
    assert [export.read(file).strip() for file in export.out.iterdir()] == ["Old"]


def test_ctrl_c_stops_quietly_and_writes_nothing(export):
    press = "import os, signal, time\nos.kill(os.getppid(), signal.SIGINT)\ntime.sleep(300)"
    source = export.save(notebook(code(press)))
    command = [sys.executable, "-m", "warplab.cli", "export", source, "--out", export.out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[1:]) == (130, ["[1/1] Running mine.ipynb"])
    assert not export.out.exists()


def test_a_saved_error_fails_unless_it_is_meant(export):
    error = nbformat.v4.new_output("error", ename="KeyError", evalue="'k'", traceback=["\x1b[0m"])
    said = export.refusal(export.save(notebook(code("d['k']", error))), "--no-run")
    assert "cell 1" in said and "KeyError" in said
    meant = notebook(code("d['k']", error, tags=["raises-exception"]))
    assert "KeyError: 'k'" in export.text(meant, "html")


def test_a_plot_that_lost_its_chinese_stops_the_export(export):
    warning = "UserWarning: Glyph 32447 (\\N{CJK UNIFIED IDEOGRAPH-7EBF}) missing from font(s)"
    lost = notebook(code("f()", nbformat.v4.new_output("stream", name="stderr", text=warning)))
    assert "fonts-noto-cjk" in export.refusal(export.save(lost), "--no-run", "--format=html")


def test_the_whole_course_is_also_bound_with_contents(export):
    second = notebook(prose("# Lesson 2: Next\n\n## Halving\n\n[Back](01_small.ipynb#Doubling)"))
    export.save(second, "notebooks/02_next.ipynb")
    files = export("--no-run")
    assert [file.name for file in files] == ["01_small.pdf", "02_next.pdf", "warplab.pdf"]
    _, contents, first, second, _ = export.read(files[-1]).split("\f")
    entries = [
        " ".join(re.sub("[.\u2060]", "", line).split()) for line in contents.splitlines()[:5]
    ]
    assert entries == [
        "Contents",
        "Lesson 1: Small 3",
        "Doubling 3",
        "Lesson 2: Next 4",
        "Halving 4",
    ]
    assert "NotImplementedError" in first and "Back" in second


def test_an_exported_notebook_never_replaces_work(export, shipped):
    flags = ["--format=ipynb", "--no-run"]
    assert "being exported" in export.refusal("1", *flags, "--out", shipped / "notebooks")
    [file] = export("1", *flags)
    assert export("1", *flags) == [file]
    file.write_text(file.read_text().replace("raise NotImplementedError", "return 2 * x"))
    assert "someone's work" in export.refusal("1", *flags)
    assert "return 2 * x" in file.read_text()


def damaged(cell):
    return json.dumps(notebook() | {"cells": [cell]})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not a notebook"),
        ('{"cells": [', "not a notebook"),
        ("[1]", "not a notebook"),
        (damaged(code("x") | {"outputs": [{"output_type": "stream"}]}), "cell 1"),
        (damaged(prose("x") | {"metadata": {"tags": 3}}), "cell 1"),
        (json.dumps(notebook(prose("a"), prose("![](gone.png)"))), "cell 2: the image 'gone.png'"),
        (json.dumps(notebook(prose("![](mine.ipynb)"))), "is not a PNG"),
    ],
    ids=["empty", "cut", "list", "output", "tags", "no-image", "not-an-image"],
)
def test_a_broken_notebook_is_named(export, content, words):
    (export.folder / "mine.ipynb").write_text(content)
    said = export.refusal("mine.ipynb", "--no-run")
    assert "mine.ipynb" in said and words in said
    assert not export.out.exists()


def test_mistakes_on_the_command_line_fail_before_anything_runs(export):
    assert "The lessons are 1" in export.refusal("1", "9")
    assert "2 notebooks" in export.refusal("1", export.save(lesson(), "01_small.ipynb"))
    export.out.write_text("a file")
    said = export.refusal("1")
    assert f"warplab: {export.out} is not a folder" in said and "Running" not in said
