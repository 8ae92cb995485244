"""Finds a notebook's exercises, and the form in which the course handed each of them out."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from helpers.course.solutions import Solution, solution
from warplab import stubs
from warplab.export.dependents import defined_names

UNTOUCHED = "not attempted"
MOST_VERSIONS = 50  # a released name, which nothing here uses

_TAG = "exercise:"


@dataclass(frozen=True)
class Exercise:
    """A cell tagged `exercise:NAME`, and the next code cell, which checks it."""

    name: str
    cell: NotebookNode
    check: NotebookNode | None
    between: list[NotebookNode]  # code cells that were put before the check

    @property
    def check_source(self) -> str:
        return self.check.source.strip() if self.check else ""

    @property
    def is_checked(self) -> bool:
        """Whether `check` really is one. An instructor's own exercise may have none."""
        return bool(self.verdict or re.fullmatch(r"\w*checks?\.\w+\(.*\)", self.check_source, re.S))

    @property
    def verdict(self) -> dict[str, Any]:
        """What the check said when it last ran: its `exercise` and `status`, or nothing."""
        outputs = self.check.outputs if self.check else []
        return next(filter(None, map(verdict_of, outputs)), {})


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def verdict_of(output: NotebookNode) -> dict[str, Any]:
    about = output.get("metadata", {}).get("warplab", {})
    return about if "status" in about else {}


def exercises(notebook: NotebookNode) -> list[Exercise]:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = []
    for number, cell in enumerate(code):
        later = code[number + 1 :]
        for name in (tag.removeprefix(_TAG) for tag in tags(cell) if tag.startswith(_TAG)):
            gap = next((n for n, other in enumerate(later) if _is_check_of(other, name)), 0)
            found.append(Exercise(name, cell, later[gap] if later else None, later[:gap]))
    return found


def _is_check_of(cell: NotebookNode, name: str) -> bool:
    judged = (verdict_of(output).get("exercise", "") for output in cell.outputs)
    return cell.source.startswith(f"checks.{name}(") or any(n.endswith(f"/{name}") for n in judged)


def stands_in(cell: NotebookNode, stub: NotebookNode) -> bool:
    """Whether `cell` defines something that `stub` is there to define."""
    return _define_alike(cell.source, stub.source)


def _define_alike(one: str, other: str) -> bool:
    return not defined_names(one).isdisjoint(defined_names(other))


def code_of(source: str) -> str:
    """A cell less its comments and spacing, so that a translated stub is still the stub."""
    comment = r"//.*|/\*(?s:.*?)\*/" if source.lstrip().startswith("%%cuda") else r"#.*"
    return "".join(re.sub(comment, "", source).split())


class Course:
    """The exercises as they were handed out, which an instructor's notebook may descend from."""

    def __init__(self) -> None:
        self._stubs = stubs.everything()

    def restore_tags(self, notebook: NotebookNode) -> None:
        """A cell that was retyped, or saved by an editor without tags, is known by its check."""
        tagged = {exercise.name for exercise in exercises(notebook)}
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for stub in self._stubs:
            name = stub.exercise.partition("/")[2]
            for cell, following in pairwise(code):
                same_check = stub.check and following.source.strip() == stub.check
                if same_check and name not in tagged and _define_alike(cell.source, stub.source):
                    cell.metadata["tags"] = [*tags(cell), _TAG + name]
                    tagged.add(name)

    def full_name(self, exercise: Exercise, path: Path) -> str:
        """LESSON/NAME, as in solutions/. `path` is the notebook, which may have been renamed."""
        if name := exercise.verdict.get("exercise"):
            return name

        def likeness(stub: stubs.Stub) -> int:
            return (
                path.stem.startswith(stub.exercise.partition("/")[0])
                + (exercise.cell.get("id") == stub.cell_id)
                + (exercise.check_source == stub.check)
            )

        named = [stub for stub in self._stubs if stub.exercise.endswith(f"/{exercise.name}")]
        best = max(named, key=likeness, default=None)
        return best.exercise if best and likeness(best) else f"{path.stem}/{exercise.name}"

    def stub(self, full_name: str, like: str = "") -> str | None:
        """The unsolved cell of that exercise, if the course has it.

        Of several versions, it is the one that the cell `like` most resembles, or else the newest.
        """

        def resemblance(source: str) -> float:
            return SequenceMatcher(None, code_of(source), code_of(like), autojunk=False).ratio()

        versions = [stub.source for stub in self._stubs if stub.exercise == full_name]
        return max(reversed(versions), key=resemblance, default=None)


def find_solution(full_name: str) -> Solution | None:
    try:
        return solution(full_name)
    except FileNotFoundError:
        return None
