"""docs/teaching.md, from an empty folder to marks, with the real nbgrader."""

import csv
import re
import subprocess
from importlib import import_module

import pytest

from helpers.modes import Mode
from tests.export.samples import code
from tests.teaching.steps import PAGE, Terminal, commands, homework
from tests.tools import program
from warplab import checking, running
from warplab.export.exercises import verdict_of

SECRETS = ("n - 1 - i", "check_ragged", "1003")


def statuses(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [verdict["status"] for verdict in map(verdict_of, outputs) if verdict]


def stub_of(notebook):
    return next(c for c in notebook.cells if "exercise:flip" in c.metadata.get("tags", []))


def test_the_page_uses_public_names_only():
    code = "\n".join(cell.source for cell in homework().cells)
    imports = re.findall(r"^from (\S+) import (.*)", code, re.M)
    assert imports and {module for module, _ in imports} <= {"helpers", "warplab.checking"}
    for module, names in imports:
        assert set(names.split(", ")) <= set(import_module(module).__all__)
    table = PAGE.partition("| Name | Does |")[2].partition("\n\n")[0]
    listed = {
        name for row in table.splitlines() for name in re.findall(r"`(\w+)", row.split(" | ")[0])
    }
    assert len(listed) > 10 and listed <= set(checking.__all__)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The instructor's folder, after the steps of "Your own exercises"."""
    start, finish = commands("Your own exercises")
    terminal = Terminal(tmp_path_factory.mktemp("instructor"))
    terminal(start)
    path = terminal.folder / re.search(r"make the notebook `(.+?)`", PAGE)[1]
    ran = running.run_notebook(homework(), path, Mode.STATIC)
    assert statuses(ran) == ["passed", "passed"]
    running.write_notebook(ran, path)
    assert "no stored stub" not in terminal(finish)
    return terminal.folder


@pytest.mark.heavy
def test_the_handouts_hold_no_secret_and_the_solutions_all(course):
    def text(name):
        command = [program("pdftotext", package="poppler-utils"), course / "handouts" / name, "-"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    printed, notebook = text("homework.pdf"), (course / "handouts/homework.ipynb").read_text()
    assert "Your code goes here" in printed and "launch_for" not in printed
    assert not [secret for secret in SECRETS if secret in printed + notebook]
    solutions = text("homework-solutions.pdf")
    assert all(secret in solutions for secret in ("Your code goes here", *SECRETS))


@pytest.mark.heavy
def test_a_student_with_only_the_notebook_gets_each_verdict(course, tmp_path):
    notebook = running.read_notebook(course / "handouts/homework.ipynb")
    answer, call = homework().cells[3].source, notebook.cells[-1].source
    for attempt in (answer.replace("n - 1 - i", "i"), answer):
        cells = (attempt, call, "%load_ext warplab.grading", f"%%points 2\n{call}")
        notebook.cells += [code(source, tags=["raises-exception"]) for source in cells]
    ran = running.run_notebook(notebook, tmp_path / "homework.ipynb", Mode.STATIC)
    assert statuses(ran) == ["not attempted", "failed", "failed", "passed", "passed"]
    errors = [out.evalue for cell in ran.cells for out in cell.get("outputs", []) if "ename" in out]
    assert errors == ["0 of 2 points."]  # as an assignment's test shows in Lab


@pytest.mark.heavy
def test_nbgrader_marks_each_kind_of_submission(course):
    release, mark = commands("Marks")
    terminal = Terminal(course, WARPLAB_EMULATOR_PATIENCE="1")
    terminal(release)
    [handed_out] = (terminal.folder / "release/homework").iterdir()
    assert not [secret for secret in SECRETS if secret in handed_out.read_text()]
    stub, answer = (cell.source for cell in homework().cells[2:4])
    assert stub_of(running.read_notebook(handed_out)).source == stub

    attempts = {
        "right": answer,
        "wrong": answer.replace("if (i < n) ", ""),  # which only the hidden check can tell
        "untouched": stub,
        "endless": answer.replace("if (i < n) out", "while (i < n) ((volatile float*) out)"),
    }
    for student, attempt in attempts.items():
        notebook = running.read_notebook(handed_out)
        stub_of(notebook).source = attempt
        folder = terminal.folder / "submitted" / student / "homework"
        running.write_notebook(notebook, folder / handed_out.name)
    terminal(mark)

    rows = csv.DictReader((terminal.folder / "grades.csv").read_text().splitlines())
    marks = {row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in rows}
    expected = {"right": 3, "wrong": 2, "untouched": 0, "endless": 0}
    assert marks == {student: (score, 3) for student, score in expected.items()}
    graded = terminal.folder / "autograded/untouched/homework" / handed_out.name
    assert "Not attempted" in graded.read_text()

    terminal("nbgrader generate_feedback homework --student wrong")
    feedback = (terminal.folder / "feedback/wrong/homework/homework.html").read_text()
    assert "With n = 1," in feedback and "check_ragged" not in feedback and "1003" not in feedback
