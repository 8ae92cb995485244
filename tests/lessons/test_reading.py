"""What every lesson promises a reader: breaks that can be resumed, and predictions not spoilt."""

import ast
import re
from itertools import pairwise

import pytest

from warplab.export.markdown import without_folded_answers
from warplab.running import find_lesson, lessons, read_notebook

STEP = "Run > Run All Above Selected Cell"
BREAK = (
    "*This is a good place for a break. When you come back, select the cell below and choose "
    f"{STEP}.*"
)
FOLD = "<details><summary><b>What happens, and why</b></summary>\n\n"

each_lesson = pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)


def tags(cell):
    return cell.metadata.get("tags", [])


@each_lesson
def test_a_break_stands_between_every_two_sittings(path):
    cells = read_notebook(path).cells
    sittings = re.search(r"Take it in (\w+) sittings", cells[0].source)[1]
    breaks = [pair for pair in pairwise(cells) if "place for a break" in pair[0].source]
    assert len(breaks) == {"two": 1, "three": 2, "four": 3}[sittings]
    for cell, below in breaks:
        assert cell.source == BREAK
        assert below.source.startswith("## ")


def test_the_start_page_says_how_to_resume():
    assert any(STEP in cell.source for cell in read_notebook(find_lesson("00")).cells)


@each_lesson
def test_a_half_done_exercise_does_not_stop_the_step_that_resumes(path):
    cells = read_notebook(path).cells
    last = max(number for number, cell in enumerate(cells) if cell.source == BREAK)
    for cell, check in pairwise(cell for cell in cells[:last] if cell.cell_type == "code"):
        if any(tag.startswith("exercise:") for tag in tags(cell)):
            assert "raises-exception" in tags(cell) and "raises-exception" in tags(check), cell.id


@each_lesson
def test_no_prediction_has_its_answer_in_view(path):
    cells = read_notebook(path).cells
    asking = [number for number, cell in enumerate(cells) if "> **Predict.**" in cell.source]
    assert len(asking) >= 4
    for number in asking:
        question = cells[number].source.partition("> **Predict.**")[2]
        for cell in cells[number + 1 :]:
            if cell.cell_type == "code":
                folded = cell.metadata.get("jupyter", {}).get("outputs_hidden")
                assert folded or "no-spoiler" in tags(cell) or not cell.outputs, question
                # Lab shows the first line of a folded output, and a table's is all of its markup.
                assert not (folded and "text/html" in cell.outputs[0].get("data", {})), question
            elif cell.source.startswith(FOLD):
                break
            else:  # only the description of a trial may come between
                assert cell.source.startswith("**Trial.**"), question
        else:
            pytest.fail(f"Nothing answers:{question}")


@each_lesson
def test_folds_are_closed_and_stay_in_a_students_handout(path):
    for cell in read_notebook(path).cells:
        assert cell.source.count(FOLD) == cell.source.endswith("\n\n</details>"), cell.id
        assert cell.source.count(FOLD) == without_folded_answers(cell.source).count(FOLD), cell.id


@each_lesson
def test_every_assert_says_what_was_wrong(path):
    for cell in read_notebook(path).cells:
        if cell.cell_type == "code" and not cell.source.startswith("%"):
            asserts = [n for n in ast.walk(ast.parse(cell.source)) if isinstance(n, ast.Assert)]
            assert all(node.msg and "summary" in ast.unparse(node.msg) for node in asserts), cell.id
