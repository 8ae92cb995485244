"""Runs each lesson once on the CPU, with its right answers, its wrong ones and its sliders.

WARPLAB_SWEEP=each moves every slider to every position, and WARPLAB_SWEEP=all tries every
combination. By default each slider goes to both ends.
"""

import os
import re
from itertools import pairwise

import pytest
from nbformat.v4 import new_code_cell

from helpers.course.solutions import solution
from helpers.lab import WIDGET_VIEW
from helpers.modes import Mode
from tests.lessons.answers import attempts
from tests.mutants.classroom import in_own_process
from tests.mutants.judging import unsteady_verdicts
from warplab import stubs
from warplab.running import lessons, read_notebook, run_notebook

LARGEST_NOTEBOOK = 2_000_000
# A check draws fresh inputs, and which of them first exposes a wrong answer depends on the draw.
SEED = "import random as _r, torch as _t; _r.seed(0); _t.manual_seed(0)"
# A picture of a wrong kernel says so and goes on. Here it must stop the run.
STRICT = """
from helpers.pictures.style import Picture as _Picture
def _refuse(_, failed_check):
    raise AssertionError(failed_check)
_Picture.alert = _refuse
"""
SWEEP = """
def _sweep(how):
    from helpers.course.experiments import latest

    for made in latest.values():
        settings = made.settings() if how == "all" else [
            made.start | {name: choice}
            for name, choices in made.controls.items()
            if not isinstance(choices, str)
            for choice in (choices if how == "each" else [choices[0], choices[-1]])
        ]
        for setting in settings:
            if setting not in made.shown:
                try:
                    frame = made.frame(setting)
                except Exception as error:
                    raise RuntimeError(f"{made.name} at {setting}: {error!r}") from error
                assert frame.png or frame.note.text
"""

each_lesson = pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)


def exercises(notebook):
    """The name of each exercise, and the cell that checks it."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell, check in pairwise(code):
        for tag in cell.metadata.get("tags", []):
            if tag.startswith("exercise:"):
                yield tag.removeprefix("exercise:"), check


def verdict_of(cell):
    (output,) = [output for output in cell.outputs if "warplab" in output.get("metadata", {})]
    return output.metadata.warplab.status, output.data["text/plain"]


@each_lesson
def test_lesson_runs_and_its_checks_tell_right_from_wrong(path, pytestconfig):
    notebook = read_notebook(path)
    expected = {}
    found = list(exercises(notebook))
    notebook.cells.insert(0, new_code_cell(STRICT))
    notebook.cells.append(new_code_cell(f"{SWEEP}\n_sweep({os.environ.get('WARPLAB_SWEEP')!r})"))
    for name, check in found:
        expected[check.id] = (name, "not attempted", "")
        tried = list(attempts(path.stem, name))
        if not pytestconfig.getoption("--heavy"):  # one wrong answer, and the shipped one
            tried = [tried[0], tried[-1]]
        for code, status, words in tried:
            again = new_code_cell(check.source)
            notebook.cells += [new_code_cell(code), new_code_cell(SEED), again]
            expected[again.id] = (name, status, words)

    done = run_notebook(notebook, path, Mode.HANDOUT, {"WARPLAB_DEVICE": "cpu"})

    surprises = []
    for cell in done.cells:
        if cell.id in expected:
            name, status, words = expected[cell.id]
            got, message = verdict_of(cell)
            if got != status or words not in message:
                surprises.append(f"{name}: wanted {status} {words!r}, got {message}")
    assert not surprises, "\n".join(surprises)
    assert len(found) >= 4
    shown = [output.get("data", {}) for cell in done.cells for output in cell.get("outputs", [])]
    assert not [data["text/plain"] for data in shown if "✗ FAIL" in data.get("text/plain", "")]


@pytest.mark.heavy
@each_lesson
def test_no_verdict_depends_on_the_draw(path):
    seeds = range(1, 1 + int(os.environ.get("WARPLAB_SEEDS", 3)))
    assert not in_own_process(unsteady_verdicts, path, seeds)


@each_lesson
def test_saved_lesson_is_whole_and_clean(path):
    notebook, text = read_notebook(path), path.read_text()
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    assert WIDGET_VIEW not in text and "widgets" not in notebook.metadata
    assert str(path.parents[1]) not in text
    assert path.stat().st_size < LARGEST_NOTEBOOK


@each_lesson
def test_every_exercise_has_hints_and_every_solution_an_exercise(path):
    names = {name for name, _ in exercises(read_notebook(path))}
    assert names == {file.stem for file in (path.parents[1] / "solutions" / path.stem).glob("*.md")}
    assert all(solution(f"{path.stem}/{name}").hints for name in names)


@each_lesson
def test_each_exercise_is_its_newest_stored_stub(path):
    for cell in read_notebook(path).cells:
        for tag in cell.metadata.get("tags", []):
            if tag.startswith("exercise:"):
                name = f"{path.stem}/{tag.removeprefix('exercise:')}"
                stored = [stub.source for stub in stubs.versions(name)]
                assert stored[-1:] == [cell.source], f"Run: warplab stubs {path.stem}"
                assert solution(name).code not in stored


@each_lesson
def test_the_first_cell_imports_from_us_at_most_twice(path):
    first = next(cell for cell in read_notebook(path).cells if cell.cell_type == "code")
    ours = re.findall(r"^(?:from|import) (?:helpers|warplab|chipmodel)", first.source, re.M)
    assert 1 <= len(ours) <= 2
