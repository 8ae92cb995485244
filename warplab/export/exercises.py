"""Finds a notebook's exercises, and the form in which the course handed each of them out."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from helpers.course.solutions import Solution, solution
from warplab import stubs
from warplab.export import checks, regions
from warplab.export.dependents import defined_names, used_names

UNTOUCHED = "not attempted"
MOST_VERSIONS = 50  # a released name, which nothing here uses

ANSWER_TAGS = {"solution", "answer", "hint"}
HIDDEN, CHECK = "hidden", "check"

_TAG = "exercise:"


@dataclass(frozen=True)
class Exercise:
    """A cell tagged `exercise:NAME`, and the code cell that checks it: as a rule, the next."""

    name: str
    cell: NotebookNode
    check: NotebookNode | None
    between: list[NotebookNode]  # code cells that were put before the check
    below: list[NotebookNode] = field(default_factory=list)  # all cells up to the next exercise
    declared: str | None = None  # what a check in the notebook calls it; "" if it does not say
    answers: list[NotebookNode] = field(default_factory=list)  # later cells, tagged as its answer

    @property
    def check_source(self) -> str:
        return self.check.source.strip() if self.check else ""

    @property
    def is_checked(self) -> bool:
        """Whether `check` really is one. An instructor's own exercise may have none."""
        return bool(
            self.verdict
            or self.declared is not None
            or re.fullmatch(r"\w*checks?\.\w+\(.*\)", self.check_source, re.S)
            or checks.passes(self.check_source, defined_names(self.cell.source))
        )

    @property
    def is_tested(self) -> bool:
        """Whether `check` is a check, or plain assertions, which a handout prints."""
        return self.is_checked or checks.asserts(self.check_source)

    @property
    def stand_ins(self) -> list[NotebookNode]:
        """The code cells under the stub that answer it in its place."""
        before = [c for c in self.between if self.is_tested and not {HIDDEN, CHECK} & {*tags(c)}]
        return [c for c in before if is_answer(c) or stands_in(c, self.cell)] or self.answers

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


def is_answer(cell: NotebookNode) -> bool:
    return not ANSWER_TAGS.isdisjoint(tags(cell))


def is_withheld(cell: NotebookNode) -> bool:
    """Whether no student gets this cell."""
    return is_answer(cell) or HIDDEN in tags(cell)


def add_tag(cell: NotebookNode, tag: str) -> None:
    cell.metadata["tags"] = list(dict.fromkeys([*tags(cell), tag]))


def complete_tags(notebook: NotebookNode) -> None:
    """Give `solution`, `hidden` and `check` to the cells that are so in all but the tag."""
    for cell in notebook.cells:
        for tag in tags(cell):  # a near miss must not hand out what it was meant to keep back
            pattern = r"(solution|answer|hint)s?|(hidden)(?:[-_ ](?:test|check)s?)?"
            if meant := re.fullmatch(pattern, tag.strip().lower()):
                add_tag(cell, meant[1] or meant[2])
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and not _names(cell)]
    shown = {name for cell in notebook.cells if _names(cell) for name in defined_names(cell.source)}
    hidden: set[str] = set()  # functions that a student's notebook will lack
    for cell in code:
        needed = used_names(regions.cut(cell.source)) - defined_names(cell.source)
        if needed & hidden and not is_withheld(cell):
            add_tag(cell, HIDDEN)
        if HIDDEN in tags(cell):
            hidden |= checks.functions(cell.source) - shown
        else:
            shown |= defined_names(cell.source)
            hidden -= shown
    found = exercises(notebook)
    calls = {name for one in found if one.is_checked for name in checks.called(one.check_source)}
    for cell in (cell for cell in code if not is_withheld(cell)):
        if checks.declared(cell.source) or checks.asserting(cell.source) & calls:
            add_tag(cell, CHECK)
    # Unlike a check of ours, an assertion stops the run when it meets the stub.
    plain = [one.check for one in found if one.declared == "" or checks.asserts(one.check_source)]
    for cell in code:
        if cell in plain or HIDDEN in tags(cell):
            add_tag(cell, "raises-exception")
            add_tag(cell, "remove-output")


def _names(cell: NotebookNode) -> list[str]:
    found = [tag.removeprefix(_TAG).strip() for tag in tags(cell) if tag.startswith(_TAG)]
    return found if cell.cell_type == "code" else []


def exercises(notebook: NotebookNode) -> list[Exercise]:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    declared = {k: v for cell in code for k, v in checks.declared(cell.source).items()}
    plain = {name for cell in code for name in checks.asserting(cell.source)}
    found = []
    for number, cell in enumerate(notebook.cells):
        for name in _names(cell):
            rest = notebook.cells[number + 1 :]
            below = list(takewhile(lambda other: not _names(other), rest))
            later = [other for other in rest if other.cell_type == "code"]
            place = _place_of_check(name, defined_names(cell.source), later, declared)
            between = [other for other in later[: place or 0] if not _names(other)]
            check = None if place is None else later[place]
            calls = sorted(checks.called(check.source)) if check else []
            known = [declared[call] for call in calls if call in declared]
            if check and checks.passes(check.source, defined_names(cell.source), plain):
                known.append("")
            alike = [other for other in later if stands_in(other, cell)]
            answers = [*filter(is_answer, takewhile(lambda other: not _names(other), alike))]
            called = next(iter(known), None)
            found.append(Exercise(name, cell, check, between, below, called, answers))
    return found


def _place_of_check(
    name: str, defined: frozenset[str], later: list[NotebookNode], declared: dict[str, str]
) -> int | None:
    """The first cell that checks it by name, or checks at all, or else does anything."""

    def names_it(cell: NotebookNode) -> bool:
        judged = [verdict_of(output).get("exercise", "") for output in cell.outputs]
        judged += [declared.get(call, "") for call in checks.called(cell.source)]
        by_name = any(other.rpartition("/")[2] == name for other in judged)
        return by_name or cell.source.startswith(f"checks.{name}(")

    end = next((n for n, cell in enumerate(later) if _names(cell)), len(later))
    shown = [n for n, cell in enumerate(later) if cell.source.strip() and not is_withheld(cell)]
    near = [n for n in shown if n < end]
    if (named := next((n for n in shown if names_it(later[n])), None)) is not None:
        return named
    places = [n for n in near if checks.tests(later[n].source, defined, declared)]
    places += [n for n in near if not checks.only_defines(later[n].source)]
    return next(iter(places + near), None)


def stands_in(cell: NotebookNode, stub: NotebookNode) -> bool:
    """Whether `cell` defines something that `stub` is there to define."""
    return _define_alike(cell.source, stub.source)


def _define_alike(one: str, other: str) -> bool:
    return not defined_names(one).isdisjoint(defined_names(other))


def code_of(source: str) -> str:
    """A cell less its comments and spacing, so that a translated stub is still the stub."""
    comment = r"//.*|/\*(?s:.*?)\*/" if regions.is_cuda(source) else r"#.*"
    return "".join(re.sub(comment, "", source).split())


class Course:
    """The exercises as they were handed out, which an instructor's notebook may descend from."""

    def __init__(self) -> None:
        self._stubs = stubs.everything()
        self._shipped = {stub.exercise for stub in stubs.everything(stubs.FOLDER)}

    def restore_tags(self, notebook: NotebookNode) -> None:
        """A cell that was retyped, or saved by an editor without tags, is known by its check."""
        tagged = {exercise.name for exercise in exercises(notebook)}
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for stub in self._stubs:
            name = stub.exercise.rpartition("/")[2]
            for cell, following in pairwise(code):
                same_check = stub.check and following.source.strip() == stub.check
                is_free = name not in tagged and not _names(cell) and not is_withheld(cell)
                if same_check and is_free and _define_alike(cell.source, stub.source):
                    add_tag(cell, _TAG + name)
                    tagged.add(name)

    def full_name(self, exercise: Exercise, path: Path) -> str:
        """LESSON/NAME, as in solutions/. `path` is the notebook, which may have been renamed."""
        if name := exercise.declared or exercise.verdict.get("exercise"):
            return name

        own = f"{re.sub(r'-Copy[0-9]+$', '', path.stem)}/{exercise.name}"
        if self.stub(own) is not None:
            return own

        def likeness(stub: stubs.Stub) -> int:
            return (
                path.stem.startswith(stub.exercise.partition("/")[0])
                + (exercise.cell.get("id") == stub.cell_id)
                + (exercise.check_source == stub.check)
            )

        # Not an instructor's own: next week's homework is often a copy, with the same tags.
        shipped = [stub for stub in self._stubs if stub.exercise in self._shipped]
        named = [stub for stub in shipped if stub.exercise.endswith(f"/{exercise.name}")]
        best = max(named, key=likeness, default=None)
        return best.exercise if best and likeness(best) else f"{path.stem}/{exercise.name}"

    def check_of(self, full_name: str, stub: str) -> str:
        """The cell that was last stored as the check of that stub, if any."""
        stored = [one for one in self._stubs if (one.exercise, one.source) == (full_name, stub)]
        return stored[-1].check if stored else ""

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
