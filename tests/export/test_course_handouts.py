"""The real lessons, from their saved outputs."""

import pytest

from helpers.course.solutions import solution
from tests.export.conftest import Exporter
from warplab.export.exercises import exercises
from warplab.running import lessons, read_notebook


@pytest.fixture
def export(tmp_path, capsys):
    return Exporter(tmp_path, capsys)


@pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)
def test_a_solved_copy_exports_as_the_lesson_itself(export, path):
    solved = read_notebook(path)
    for exercise in exercises(solved):
        exercise.cell.source = solution(f"{path.stem}/{exercise.name}").code
        exercise.check.outputs = []
    assert exercises(solved)
    assert export.text(solved, "ipynb") == export.text(read_notebook(path), "ipynb")


@pytest.mark.heavy
def test_the_course_prints_with_its_solutions(export, cjk_font):
    *handouts, bound = export("--no-run", "--solutions")
    assert "cannot be set" not in export.said and "no font" not in export.said
    assert len(handouts) == len(lessons()) + 1
    count = sum(len(exercises(read_notebook(path))) for path in lessons())
    assert export.read(bound).splitlines().count("Answer:") == count
