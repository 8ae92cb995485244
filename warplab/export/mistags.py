"""Finds the slips in an instructor's tags that would hand out an answer or a hidden check."""

from collections.abc import Iterator
from difflib import get_close_matches

from nbformat import NotebookNode

from warplab.export import checks
from warplab.export.exercises import exercises, is_withheld, tags, verdict_of

_WITH_VALUES = ("exercise", "points")


def mistags(notebook: NotebookNode) -> Iterator[str]:
    """What is wrong and its mend, to follow the notebook's name."""
    for number, cell in enumerate(notebook.cells, 1):
        words = [tag.partition(":")[0] for tag in tags(cell) if ":" in tag]
        for word in words:
            meant = get_close_matches(word.strip().lower(), _WITH_VALUES, 1, 0.8)
            if meant and word != meant[0]:
                yield f"cell {number} has a tag `{word}:`. Write `{meant[0]}:`."
        if "points" in words and "exercise" not in words and not is_withheld(cell):
            yield (
                f"cell {number} has points, so it should be tagged `exercise:NAME` or `hidden`. "
                "As it is, students would get all of it."
            )


def passed_untagged(notebook: NotebookNode) -> Iterator[str]:
    """The exercises that a check in the notebook has passed, and that no cell is tagged as."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    declared = {name for cell in code for name in checks.declared(cell.source).values()}
    tagged = {name for one in exercises(notebook) for name in (one.declared, one.name)}
    for verdict in (verdict_of(output) for cell in code for output in cell.outputs):
        name = verdict.get("exercise", "")
        short = name.rpartition("/")[2]
        if verdict.get("status") == "passed" and name in declared and not tagged & {name, short}:
            yield short
