"""A notebook as the source of an nbgrader assignment: its student edition, with the answers and
the hidden checks put back between the markers that nbgrader cuts at."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from warplab.export import ExportError, checks, regions
from warplab.export.dependents import defined_names, used_names
from warplab.export.editions import Edition, insert_setup
from warplab.export.exercises import CHECK, HIDDEN, Exercise, add_tag, exercises, is_answer, tags
from warplab.grading import placeholders

USUAL_POINTS = 1.0

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_RESERVED = re.compile(r"(?:BEGIN|END) (?:SOLUTION|HIDDEN TESTS|MARK SCHEME)|AUTOTEST")


@dataclass
class Task:
    """An exercise, with the cells of the assignment that are about it."""

    name: str
    cell: NotebookNode
    stub: str
    has_answer: bool
    tests: list[NotebookNode] = field(default_factory=list)

    @property
    def points(self) -> float:
        return sum(cell.metadata.nbgrader.get("points", 0) for cell in (self.cell, *self.tests))


class Assignment:
    def __init__(self, edition: Edition, say: Callable[[str], None]) -> None:
        edition.refuse_solved()
        self.path, self._edition, self._say = edition.path, edition, say
        self.notebook = edition.as_notebook()
        self.shown = {c.id: c.source for c in self.notebook.cells if c.cell_type == "code"}
        self._whole = edition.whole.cells
        self._kept = {cell.id: cell for cell in self.notebook.cells}
        self._found = exercises(edition.whole)
        self._declared = {
            function: name
            for cell in self._whole
            for function, name in checks.declared(cell.source).items()
        }
        self.hidden = {c.id: text for c in self._whole if (text := self._hidden_code(c))}
        self._refuse_what_nbgrader_would()
        self.tasks = [self._task(exercise) for exercise in self._found]
        insert_setup(self.notebook, "warplab-grading", "%load_ext warplab.grading")
        for cell in self.notebook.cells:
            if "nbgrader" not in cell.metadata and {"setup", CHECK} & {*tags(cell)}:
                _label(cell, f"fixed-{cell.id}", locked=True)
        self.notebook.metadata["kernelspec"] = _KERNEL | self.notebook.metadata.get(
            "kernelspec", {}
        )

    def _refuse_what_nbgrader_would(self) -> None:
        name = self.path.name
        if not self._found:
            raise ExportError(f"{name} has no code cell with a tag like `exercise:NAME` to mark.")
        if found := re.search(r"[+*?\[\](){}^$|\\]|^[\s.]|\s$", self.path.stem):
            raise ExportError(f"nbgrader cannot take {found[0]!r} in a name. Rename {name}.")
        for twice, count in Counter(exercise.name for exercise in self._found).items():
            if count > 1:
                raise ExportError(f"{name} has {count} exercises named {twice}. Rename one.")
        code_cells = [cell.source for cell in self._whole if cell.cell_type == "code"]
        used = {word for text in code_cells for word in used_names(text) | checks.called(text)}
        for number, cell in enumerate(self._whole, 1):
            kept = self._kept.get(cell.id, {}).get("source", "")
            if found := _RESERVED.search(kept + self.hidden.get(cell.id, "")):
                raise ExportError(
                    f"{name}, cell {number} says {found[0]}, which nbgrader would take for its "
                    "marker. Reword it."
                )
            if cell.id not in self._kept and any(cell is one.cell for one in self._found):
                raise ExportError(
                    f"{name}, cell {number} is an exercise that students would not get. Give it a "
                    "stub, and put its answer in another cell, tagged `solution`."
                )
            if (code := self.hidden.get(cell.id)) and not checks.is_valid(code):
                raise ExportError(f"{name}, cell {number} is hidden, and is not valid Python.")
            for function in checks.declared(code or "").keys() - used:
                self._say(
                    f"{name}, cell {number}: `{function}` is never called, so it marks nothing."
                )
            if sum(cell is one.cell for one in self._found) > 1:
                raise ExportError(f"{name}, cell {number} has several `exercise:` tags. Keep one.")

    def _hidden_code(self, cell: NotebookNode) -> str:
        if cell.cell_type != "code" or is_answer(cell) or any(cell is e.cell for e in self._found):
            return ""
        if HIDDEN not in tags(cell) and not regions.has(cell.source, regions.HIDDEN):
            return ""
        return _as_python(regions.opened(cell.source))

    def _task(self, exercise: Exercise) -> Task:
        cell, answer = self._kept[exercise.cell.id], self._edition.answer(exercise)
        task = Task(exercise.name, cell, cell.source, answer is not None)
        if found := _RESERVED.search(answer or ""):  # the rest of the answer would be handed out
            raise ExportError(
                f"{self.path.name}: the answer to exercise {task.name} says {found[0]}, which "
                "nbgrader would take for its marker. Reword it."
            )
        cell.source = placeholders.joined(cell.source, answer or cell.source)
        if answer is None:
            self._say(f"{self.path.name}: exercise {task.name} has no answer to try its checks on.")

        visible = self._visible_tests(exercise)
        if visible and sum(other.check is exercise.check for other in self._found) > 1:
            self._say(
                f"{self.path.name}: exercise {task.name} shares its check's cell with another, so "
                "it earns only if both pass. Give each a cell of its own."
            )
        hidden = [c for c in self._whole if self._tested_by(c) is exercise and c not in visible]
        apart = [other for other in hidden if self._points(other) is not None]
        together = visible + [other for other in hidden if other not in apart]
        given = next(
            (p for p in map(self._points, [exercise.cell, *visible]) if p is not None), None
        )
        points = USUAL_POINTS if given is None else given

        _label(cell, task.name, solution=True)
        if together:
            task.tests.append(self._test(f"{task.name}-check", together, points))
        elif given is not None or not apart:
            self._say(f"{self.path.name}: exercise {task.name} has no check. Mark it by hand.")
            _label(cell, task.name, solution=True, grade=True, points=points)
        for number, other in enumerate(apart, 1):
            name = f"{task.name}-hidden-{number}"
            task.tests.append(self._test(name, [other], self._points(other) or 0))
        return task

    def _visible_tests(self, exercise: Exercise) -> list[NotebookNode]:
        """Its check, and the cells that go on checking it with no other code between."""
        if exercise.check is None or not exercise.is_tested:
            return []
        below = [c for c in exercise.below if c.id in self.shown and c is not exercise.check]
        after = [c for c in below if self._whole.index(c) > self._whole.index(exercise.check)]
        defined = defined_names(exercise.cell.source)
        ours = [f for f, name in self._declared.items() if name.rpartition("/")[2] == exercise.name]
        more = takewhile(lambda cell: checks.tests(cell.source, defined, ours), after)
        return [exercise.check, *more]

    def _points(self, cell: NotebookNode) -> float | None:
        for tag in (tag for tag in tags(cell) if tag.lower().startswith("points")):
            found = re.fullmatch(r"points: ?(\d+(?:\.\d+)?)", tag.strip(), re.I)
            if found is None or not math.isfinite(float(found[1])):
                raise ExportError(
                    f"{self.path.name}, cell {self._whole.index(cell) + 1} has the tag {tag!r}. "
                    "Write points as in `points:2` or `points:0.5`."
                )
            return float(found[1])
        return None

    def _only_helps(self, cell: NotebookNode) -> bool:
        """Whether the cell is hidden, and defines what hidden checks use."""
        if (code := self.hidden.get(cell.id)) is None:
            return False
        judges = checks.called(code) & self._declared.keys()
        return regions.is_cuda(cell.source) or (checks.only_defines(code) and not judges)

    def _tested_by(self, cell: NotebookNode) -> Exercise | None:
        """The exercise above a hidden check that it names, or else uses, or else follows."""
        if cell.id not in self.hidden or self._only_helps(cell):
            return None
        code, place = self.hidden[cell.id], self._whole.index(cell)
        above = [one for one in reversed(self._found) if self._whole.index(one.cell) < place]
        if not above:
            raise ExportError(
                f"{self.path.name}, cell {place + 1} is a hidden check above every exercise. "
                "Move it below the one that it checks."
            )
        named = {self._declared.get(call, "").rpartition("/")[2] for call in checks.called(code)}
        used = [one for one in above if defined_names(one.cell.source) & used_names(code)]
        return [*(one for one in above if one.name in named), *used, *above][0]

    def _test(self, name: str, cells: list[NotebookNode], points: float) -> NotebookNode:
        """One cell for all of `cells`. It takes the place of the first."""
        source = "\n".join([f"%%points {points:g}", *self._body(cells)])
        test = new_code_cell(source, id=_digest(name))
        add_tag(test, "raises-exception")  # so that Run All goes on
        _label(test, name, grade=True, locked=True, points=points)
        first, placed = cells[0], self.notebook.cells
        before = self._whole[: self._whole.index(first) + 1]
        anchor = next(self._kept[c.id] for c in reversed(before) if c.id in self._kept)
        place = placed.index(anchor)
        if anchor.id == first.id:
            placed[place] = test
        else:
            placed.insert(place + 1, test)
        placed[:] = [cell for cell in placed if all(cell.id != other.id for other in cells)]
        self._kept |= {cell.id: test for cell in cells if cell is first or cell.id in self._kept}
        return test

    def _body(self, cells: list[NotebookNode]) -> Iterator[str]:
        if any(cell.id in self.hidden for cell in cells):
            yield "# Hidden checks are added here when this is marked."
        last = max(map(self._whole.index, cells))
        for cell in self._whole[: last + 1]:
            if cell in cells and cell.id in self.shown:
                yield _as_python(self.shown[cell.id])
            if cell.id in self.hidden and (cell in cells or self._only_helps(cell)):
                yield f"### BEGIN HIDDEN TESTS\n{self.hidden[cell.id]}\n### END HIDDEN TESTS"


def _as_python(source: str) -> str:
    """A cell magic, such as a reference kernel's, must be a call to stand inside another cell."""
    is_magic = source.lstrip().startswith("%%")
    return (TransformerManager().transform_cell(source) if is_magic else source).strip()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _label(cell: NotebookNode, name: str, **roles: Any) -> None:
    """nbgrader's ids are ASCII. It matches a submission's cells to the source's by them."""
    plain = re.sub(r"[^\w-]", "_", name, flags=re.A)
    grade_id = name if plain == name else f"{plain}-{_digest(name)}"
    usual = {"grade": False, "solution": False, "locked": False, "task": False}
    cell.metadata["nbgrader"] = {"schema_version": 3, "grade_id": grade_id} | usual | roles
