"""The student's edition of a notebook, with no answers, and the instructor's, with all of them."""

import copy
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from helpers.course.solutions import Solution
from warplab.export import ExportError
from warplab.export.dependents import forget_outputs
from warplab.export.exercises import (
    UNTOUCHED,
    Course,
    Exercise,
    code_of,
    exercises,
    find_solution,
    stands_in,
    tags,
)
from warplab.export.markdown import without_comments, without_folded_answers

ANSWER_TAGS = {"solution", "answer", "hint"}
FORMAT_VERSION = 1
FEWEST_LINES, USUAL_LINES, MOST_LINES = 3, 6, 12


class Edition:
    """A copy of a notebook. Cells are emptied, never removed, so that errors count them rightly."""

    def __init__(
        self, source: NotebookNode, path: Path, solutions: bool, say: Callable[[str], None]
    ) -> None:
        self.notebook = copy.deepcopy(source)
        self.path = path
        self.solutions = solutions
        self._course = Course()
        self._course.restore_tags(self.notebook)
        self._names = {
            exercise.name: self._course.full_name(exercise, path)
            for exercise in exercises(self.notebook)
        }
        if not solutions:
            self._take_out_answers(say)

    def solution(self, exercise: Exercise) -> Solution | None:
        try:
            return find_solution(exercise.verdict.get("exercise") or self._names[exercise.name])
        except ValueError as error:
            raise ExportError(str(error)) from None

    def lines_to_answer(self, exercise: Exercise) -> int:
        """How much room a learner needs on paper: what the answer adds, and some to spare."""
        if (solution := self.solution(exercise)) is None:
            return USUAL_LINES
        added = len(_new_lines(solution.code, exercise.cell.source))
        return min(max(added + 2, FEWEST_LINES), MOST_LINES)

    def _take_out_answers(self, say: Callable[[str], None]) -> None:
        changed = {}  # by id(cell): the text that was taken out
        for exercise in exercises(self.notebook):
            stub = self._course.stub(self._names[exercise.name], exercise.cell.source)
            if stub is None:
                say(
                    f"{self.path.name}: exercise {exercise.name} has no stored stub, so its cell "
                    "goes to students as it stands. See that it holds no answer."
                )
            elif self._was_worked_on(exercise, stub):
                say(f"{self.path.name}: exercise {exercise.name} was edited; its stub is put back.")
                changed[id(exercise.cell)] = exercise.cell.source
                exercise.cell.source = stub
            elif exercise.verdict.get("status", UNTOUCHED) != UNTOUCHED:
                changed[id(exercise.cell)] = stub  # solved, run, and then undone
            for cell in (cell for cell in exercise.between if stands_in(cell, exercise.cell)):
                say(f"{self.path.name}: a cell that answers exercise {exercise.name} is left out.")
                changed[id(cell)], cell.source = cell.source, ""
            if id(exercise.cell) in changed and exercise.check:
                exercise.check.outputs = []
        for cell in self.notebook.cells:
            if ANSWER_TAGS.intersection(tags(cell)):
                changed[id(cell)] = cell.source if cell.cell_type == "code" else ""
                cell.source = ""
            elif cell.cell_type == "markdown":
                cell.source = without_comments(without_folded_answers(cell.source))
        forget_outputs(self.notebook, changed)

    def _was_worked_on(self, exercise: Exercise, stub: str) -> bool:
        source = exercise.cell.source
        if code_of(source) != code_of(stub):
            return True
        # Comments may be translated, but the answer may not wait in one.
        solution = self.solution(exercise)
        telling = _new_lines(solution.code, stub) if solution else []
        return any(line in "".join(source.split()) for line in telling if len(line) > 8)

    def refuse_solved(self) -> None:
        """The last guard, for exercises that have no stub to go back to."""
        for exercise in [] if self.solutions else exercises(self.notebook):
            solution = self.solution(exercise)
            is_answer = solution and code_of(solution.code) == code_of(exercise.cell.source)
            if is_answer or exercise.verdict.get("status") == "passed":
                raise ExportError(
                    f"{self.path.name}: exercise {exercise.name} is solved, and the course has no "
                    "unsolved version of it. Put its stub back, or export with --solutions."
                )

    def as_notebook(self) -> NotebookNode:
        """The edition to open in Lab: no outputs, and with `solutions` the answers filled in."""
        notebook = copy.deepcopy(self.notebook)
        for exercise in exercises(notebook) if self.solutions else []:
            if solution := self.solution(exercise):
                if exercise.verdict.get("status") != "passed":
                    exercise.cell.source = solution.code
                last = exercise.check or exercise.cell
                place = next(n for n, cell in enumerate(notebook.cells) if cell is last)
                notebook.cells.insert(place + 1, new_markdown_cell(explanation(solution)))
        notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]
        for cell in notebook.cells:
            cell.metadata = NotebookNode({"tags": tags(cell)} if tags(cell) else {})
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
            for name in [name for name in cell.get("attachments", {}) if not _shows(cell, name)]:
                del cell.attachments[name]
        notebook.metadata.pop("widgets", None)
        notebook.metadata["warplab"] = {"version": FORMAT_VERSION, "handout": checksum(notebook)}
        return notebook


def checksum(notebook: NotebookNode) -> str:
    """Tells an exported notebook that nobody has edited or run, which may be written over."""
    cells = [(cell.source, cell.get("outputs")) for cell in notebook.cells]
    return hashlib.sha256(ascii(cells).encode()).hexdigest()[:16]


def explanation(solution: Solution) -> str:
    """Hints and answer, as Markdown."""
    hints = [f"**Hint {number}.** {hint}" for number, hint in enumerate(solution.hints, 1)]
    return "\n\n".join([*hints, "**Answer**:", solution.answer])


def _shows(cell: NotebookNode, attachment: str) -> bool:
    return f"attachment:{attachment}" in unquote(cell.source)


def _new_lines(answer: str, stub: str) -> list[str]:
    known = "".join(stub.split())
    lines = ("".join(re.sub(r"\s(//|#)\s.*", "", line).split()) for line in answer.splitlines())
    return [line for line in lines if line not in known]
