"""The student's edition of a notebook, with no answers, and the instructor's, with all of them."""

import copy
import hashlib
import shlex
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from helpers.course.solutions import Solution
from warplab import stubs
from warplab.export import ExportError, checks, regions
from warplab.export.dependents import defined_names, forget_outputs, used_names
from warplab.export.exercises import ANSWER_TAGS as ANSWER_TAGS
from warplab.export.exercises import (
    CHECK,
    HIDDEN,
    UNTOUCHED,
    Course,
    Exercise,
    add_tag,
    code_of,
    complete_tags,
    exercises,
    find_solution,
    is_answer,
    is_withheld,
    tags,
    verdict_of,
)
from warplab.export.markdown import without_comments, without_folded_answers
from warplab.export.mistags import mistags, passed_untagged
from warplab.export.quoting import lines_of, new_lines, quotes, telling_lines, text_of

FORMAT_VERSION = 1
FEWEST_LINES, USUAL_LINES, MOST_LINES = 3, 6, 12

_KEPT_METADATA = ("kernelspec", "language_info", "title", "authors")
_HANDED_OUT = """\
from warplab.stubs import handed_out

handed_out({!r})  # so that a check knows an exercise that you have not begun"""


class Edition:
    """A copy of a notebook. Cells are emptied, never removed, so that errors count them rightly."""

    def __init__(
        self, source: NotebookNode, path: Path, solutions: bool, say: Callable[[str], None]
    ) -> None:
        self.notebook = copy.deepcopy(source)
        self.path = path
        self.solutions = solutions
        self._say = say
        self._store = f"warplab stubs {shlex.quote(str(path))}"
        self._course = Course()
        self._course.restore_tags(self.notebook)
        complete_tags(self.notebook)
        for slip in () if solutions else mistags(self.notebook):
            raise ExportError(f"{path.name}, {slip}")
        self.whole = copy.deepcopy(self.notebook)  # with all that a student does not get
        found = exercises(self.notebook)
        self._names = {one.name: self._course.full_name(one, path) for one in found}
        self._questions = {one.name: self._question(one) for one in found}
        self._typed = {one.name: self._typed_answer(one) for one in found}
        self._fingerprints = _own_fingerprints(self._names.values())
        if not solutions:
            self._take_out_answers()

    def solution(self, exercise: Exercise) -> Solution | None:
        """The exercise's file in solutions/."""
        name = exercise.declared or exercise.verdict.get("exercise") or self._names[exercise.name]
        try:
            return find_solution(name) or find_solution(f"{self.path.stem}/{exercise.name}")
        except ValueError as error:
            raise ExportError(str(error)) from None

    def question(self, exercise: Exercise) -> str:
        """The exercise's cell as a student gets it."""
        return self._questions[exercise.name]

    def answer(self, exercise: Exercise) -> str | None:
        """Code that can take the place of the exercise's cell: from solutions/, or the notebook."""
        solution = self.solution(exercise)
        return solution.code if solution else self._typed[exercise.name]

    def answer_in_print(self, exercise: Exercise) -> str | None:
        """The Markdown to print under the question. It is "" if a cell below is the answer."""
        solution, source = self.solution(exercise), regions.opened(exercise.cell.source)
        parts = [explanation(solution)] if solution else []
        is_right = solution is None or exercise.verdict.get("status") == "passed"
        known = [self.question(exercise), solution.code if solution else ""]
        if is_right and code_of(source) not in map(code_of, known):
            title = "**This notebook's answer**:" if solution else "**Answer**:"
            language = "c++" if regions.is_cuda(source) else "python"
            parts.append(f"{title}\n\n~~~~~~{language}\n{source}\n~~~~~~")
        if parts or exercise.stand_ins or any(map(is_answer, exercise.below)):
            return "\n\n".join(parts)
        return None

    def lines_to_answer(self, exercise: Exercise) -> int:
        """How much room a learner needs on paper: what the answer adds, and some to spare."""
        if (answer := self.answer(exercise)) is None:
            return USUAL_LINES
        added = len(new_lines(answer, exercise.cell.source))
        return min(max(added + 2, FEWEST_LINES), MOST_LINES)

    def _question(self, exercise: Exercise) -> str:
        source = regions.cut(exercise.cell.source)
        stub = self._course.stub(self._names[exercise.name], source)
        if stub is None or regions.has(exercise.cell.source, regions.SOLUTION):
            return source
        if code_of(source) != code_of(stub):
            return stub
        # Comments may be translated, but the answer may not wait in one.
        solution = self.solution(exercise)
        answers = [cell.source for cell in exercise.stand_ins]
        answers += [solution.code] if solution else []
        telling = [line for answer in answers for line in telling_lines(answer, stub)]
        return stub if any(line in "".join(source.split()) for line in telling) else source

    def _typed_answer(self, exercise: Exercise) -> str | None:
        """The answer that the notebook itself holds, under the stub or in its place."""
        source = regions.opened(exercise.cell.source)
        question = self.question(exercise)
        below = [
            regions.opened(cell.source)
            for cell in exercise.stand_ins
            if is_answer(cell) or code_of(cell.source) != code_of(question)
        ]
        if below := [text for text in below if regions.is_cuda(text) == regions.is_cuda(question)]:
            return below[-1] if regions.is_cuda(question) else "\n\n".join(below)
        return source if code_of(source) != code_of(question) else None

    def _take_out_answers(self) -> None:
        changed: dict[int, str] = {}  # by id(cell): the text that was taken out
        for exercise in exercises(self.notebook):
            self._unsolve(exercise, changed, lambda text: self._say(f"{self.path.name}: {text}"))
        for cell in self.notebook.cells:
            is_code = cell.cell_type == "code"
            kept = "" if is_withheld(cell) else regions.cut(cell.source, is_code)
            if is_code and kept != cell.source:
                changed.setdefault(id(cell), cell.source)
            if cell.cell_type == "markdown":
                kept = without_comments(without_folded_answers(kept))
            cell.source = kept
        self._take_out_copies(changed)
        forget_outputs(self.notebook, changed)

    def _take_out_copies(self, changed: dict[int, str]) -> None:
        """Of an answer, in cells that are no exercise. A check's reference still has to run."""
        judging = [cell for cell in self.whole.cells if {CHECK, HIDDEN} & {*tags(cell)}]
        needed = {name for cell in judging for name in used_names(cell.source)}
        asked = {id(exercise.cell) for exercise in exercises(self.notebook)}
        for number, cell in enumerate(self.notebook.cells, 1):
            if id(cell) in asked or CHECK in tags(cell):
                continue
            serves = cell.cell_type == "code" and needed & defined_names(cell.source)
            if not (name := self.holds_an_answer(cell.source, whole=not serves)):
                continue
            about = f"{self.path.name}, cell {number} holds the answer to exercise {name}"
            if serves:
                self._say(f"{about}, for a check. It is not printed.")
                add_tag(cell, CHECK)
            else:
                self._say(f"{about}, so it is left out.")
                changed.setdefault(id(cell), cell.source)
                cell.source = checks.imports(cell.source) if cell.cell_type == "code" else ""

    def _hide_telling_checks(self, notebook: NotebookNode) -> None:
        """A check is never printed, but anyone can read it in a notebook."""
        pairs = list(zip(notebook.cells, self.whole.cells, strict=True))
        for number, (cell, original) in enumerate(pairs, 1):
            if CHECK in tags(cell) and (name := self.holds_an_answer(cell.source)):
                self._say(
                    f"{self.path.name}, cell {number} holds the answer to exercise {name}, so it "
                    "and the cells that call it count as `hidden`. To give students that check, "
                    "have it work out the result in another way."
                )
                add_tag(original, HIDDEN)
        complete_tags(self.whole)
        for cell, original in pairs:
            if HIDDEN in tags(original):
                cell.source = checks.imports(cell.source)

    def _unsolve(
        self, exercise: Exercise, changed: dict[int, str], say: Callable[[str], None]
    ) -> None:
        cell, question, name = exercise.cell, self.question(exercise), self._names[exercise.name]
        is_stored = self._course.stub(name) is not None
        if regions.cut(cell.source) != question:
            say(
                f"exercise {exercise.name} was edited; its stub is put back. To make the edit its "
                f"stub, run: {self._store}"
            )
            renamed = defined_names(cell.source) - defined_names(question)
            if exercise.check and used_names(exercise.check_source) & renamed:
                exercise.check.source = self._course.check_of(name, question)
        elif not is_stored and cell.source == question:
            say(
                f"exercise {exercise.name} has no stored stub, so its cell goes to students as it "
                f"stands. See that it holds no answer, and run: {self._store}"
            )
        was_undone = is_stored and exercise.verdict.get("status", UNTOUCHED) != UNTOUCHED
        if cell.source != question or exercise.stand_ins or was_undone:
            changed[id(cell)] = cell.source
            if exercise.check:
                exercise.check.outputs = []
        for other in exercise.stand_ins:
            if not is_answer(other):
                say(f"a cell that answers exercise {exercise.name} is left out.")
            changed.setdefault(id(other), other.source)
            other.source = ""
        cell.source = question

    def refuse_solved(self) -> None:
        """The last guard: for exercises that have no stub to go back to, and outputs that tell."""
        for exercise in [] if self.solutions else exercises(self.notebook):
            answer = self.answer(exercise)
            is_same = answer and code_of(answer) == code_of(exercise.cell.source)
            if (
                is_same
                or exercise.verdict.get("status") == "passed"
                or self._passed_unseen(exercise)
            ):
                raise ExportError(
                    f"{self.path.name}: exercise {exercise.name} is solved, and the course has no "
                    "unsolved version of it. Put its stub back, or export with --solutions."
                )
            self._refuse_copy(exercise)
        for name in () if self.solutions else passed_untagged(self.notebook):
            raise ExportError(
                f"{self.path.name}: the check of {name} passes, so students would get its answer. "
                f"Tag the stub `exercise:{name}`, and the cell with your answer `solution`."
            )
        for cell in [] if self.solutions else self.notebook.cells:
            if cell.cell_type == "code":  # `%history` may show anything, and so may `!cat`
                cell.outputs = [output for output in cell.outputs if not self._tells(output)]

    def _passed_unseen(self, exercise: Exercise) -> bool:
        """Whether a hidden check, which a student's edition does not run, passed this very cell."""
        if self._typed[exercise.name]:
            return False
        saved = (out for c in self.whole.cells if HIDDEN in tags(c) for out in c.get("outputs", []))
        passed = [
            one["exercise"] for one in map(verdict_of, saved) if one.get("status") == "passed"
        ]
        name = self._names[exercise.name]
        return name in passed and self._course.stub(name) is None

    def _tells(self, output: NotebookNode) -> bool:
        """Whether an output quotes the whole of an answer or of a hidden cell."""
        text = text_of(output)
        hidden = (lines_of(cell.source) for cell in self.whole.cells if HIDDEN in tags(cell))
        return any(quotes(text, some) for some in hidden) or bool(self.holds_an_answer(text, True))

    def holds_an_answer(self, text: str, whole: bool = False) -> str | None:
        """The exercise whose answer is in `text`: all its lines, or those that its stub lacks."""
        present = set() if whole else set(lines_of(text))
        for name, (answer, stub) in self._answers.items():
            new = telling_lines(answer, stub)
            if new and (quotes(text, lines_of(answer)) if whole else present.issuperset(new)):
                return name
        return None

    @cached_property
    def _answers(self) -> dict[str, tuple[str, str]]:
        found = exercises(self.notebook)
        return {one.name: (self.answer(one) or "", self.question(one)) for one in found}

    def _refuse_copy(self, exercise: Exercise) -> None:
        """A stored stub may well start from the answer to an earlier exercise."""
        if name := self.holds_an_answer(exercise.cell.source, whole=True):
            about = f"{self.path.name}: exercise {exercise.name} holds the answer to {name}"
            if name == exercise.name or self._course.stub(self._names[exercise.name]) is None:
                raise ExportError(
                    f"{about}, and students would get it. Take that out, or store the cell as its "
                    f"stub: {self._store}"
                )
            self._say(f"{about} in its stored stub, so students get that answer.")

    def as_notebook(self) -> NotebookNode:
        """The edition to open in Lab: no outputs, and with `solutions` the answers filled in."""
        notebook = copy.deepcopy(self.notebook)
        if not self.solutions:
            self._hide_telling_checks(notebook)
        for exercise in exercises(notebook) if self.solutions else []:
            if solution := self.solution(exercise):
                if exercise.verdict.get("status") != "passed":
                    exercise.cell.source = solution.code
                last = exercise.check or exercise.cell
                place = next(n for n, cell in enumerate(notebook.cells) if cell is last)
                notebook.cells.insert(place + 1, new_markdown_cell(explanation(solution)))
        notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]
        if self._fingerprints:
            insert_setup(notebook, "warplab-stubs", _HANDED_OUT.format(self._fingerprints))
        calls = [exercise.check for exercise in exercises(notebook)]
        for cell in notebook.cells:
            cell.metadata = NotebookNode({"tags": tags(cell)} if tags(cell) else {})
            if CHECK in tags(cell) and cell not in calls:
                cell.metadata["jupyter"] = {"source_hidden": True}
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
            for name in [name for name in cell.get("attachments", {}) if not _shows(cell, name)]:
                del cell.attachments[name]
        for key in notebook.metadata.keys() - {*_KEPT_METADATA}:
            del notebook.metadata[key]
        return sealed(notebook)


def _own_fingerprints(names: Iterable[str]) -> dict[str, list[str]]:
    """Of the stubs that the instructor stored, which a student's Warplab does not know."""

    def digests(name: str, folder: Path) -> set[str]:
        return {stub.fingerprint for stub in stubs.versions(name, folder) if stub.fingerprint}

    found = {n: sorted(digests(n, stubs.own_folder()) - digests(n, stubs.FOLDER)) for n in names}
    return {name: some for name, some in found.items() if some}


def insert_setup(notebook: NotebookNode, cell_id: str, source: str) -> NotebookNode:
    """Put a cell above all other code, in place of any that an earlier export put there."""
    cells = notebook.cells = [cell for cell in notebook.cells if cell.get("id") != cell_id]
    place = next((n for n, cell in enumerate(cells) if cell.cell_type == "code"), 0)
    notebook.cells.insert(place, new_code_cell(source, id=cell_id, metadata={"tags": ["setup"]}))
    return notebook.cells[place]


def sealed(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata["warplab"] = {"version": FORMAT_VERSION, "handout": checksum(notebook)}
    return notebook


def checksum(notebook: NotebookNode) -> str:
    """Tells an exported notebook that nobody has edited or run, which may be written over."""
    cells = [(cell.source, cell.get("outputs")) for cell in notebook.cells]
    marking = (cell.metadata.get("nbgrader", {}) for cell in notebook.cells)
    points = [float(about["points"] or 0) for about in marking if "points" in about]
    return hashlib.sha256(ascii([*cells, *points]).encode()).hexdigest()[:16]


def explanation(solution: Solution) -> str:
    """Hints and answer, as Markdown."""
    hints = [f"**Hint {number}.** {hint}" for number, hint in enumerate(solution.hints, 1)]
    return "\n\n".join([*hints, "**Answer**:", solution.answer])


def _shows(cell: NotebookNode, attachment: str) -> bool:
    return f"attachment:{attachment}" in unquote(cell.source)
