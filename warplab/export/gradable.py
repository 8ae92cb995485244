"""Writes assignments into a folder for nbgrader, once their marks have been tried."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from helpers import paths
from helpers.modes import Mode
from warplab import running
from warplab.export import ExportError, companions, regions
from warplab.export.assignment import Assignment, Task
from warplab.export.editions import Edition, sealed

CONFIG = "nbgrader_config.py"
_SETTINGS = """\
from warplab.grading.settings import configure

configure(get_config())
"""


def export(
    editions: Sequence[Edition],
    folder: Path,
    say: Callable[[str], None],
    cell_seconds: float | None,
) -> Iterator[Path]:
    """Yields each new file. With no `cell_seconds`, nothing is run."""
    prepared = []
    for edition in editions:
        with chdir(running.course_of(edition.path)):
            assignment = Assignment(edition, say)
            files = _files(assignment, edition, say)
        earlier = _earlier_copies(target(folder, edition.path.stem), files)
        prepared.append((assignment, files, earlier))
    for number, (assignment, files, earlier) in enumerate(prepared, 1):
        if cell_seconds:
            say(f"[{number}/{len(editions)}] Trying the marks of {assignment.path.name}")
            _try_marks(assignment, cell_seconds)
        yield from _write(assignment, target(folder, assignment.path.stem), files, earlier)
        listed = ", ".join(f"{task.name} {task.points:g}" for task in assignment.tasks)
        total = sum(task.points for task in assignment.tasks)
        say(f"{assignment.path.name}, points: {listed}; {total:g} in all.")
    if not (config := folder / CONFIG).exists():
        paths.write_whole(config, _SETTINGS.encode())
        yield config
    elif "warplab.grading.settings" not in paths.read_source(config):
        say(f"{config} is kept. Add these lines at its top:\n{_SETTINGS}")
    say(
        f"{folder / 'source'} holds answers. Students get only what "
        "`nbgrader generate_assignment` writes to release/."
    )


def target(folder: Path, stem: str) -> Path:
    return folder / "source" / stem / f"{stem}.ipynb"


def _files(
    assignment: Assignment, edition: Edition, say: Callable[[str], None]
) -> dict[str, bytes]:
    """What goes beside the notebook, by name. nbgrader hands all of it to students."""
    folder, name = assignment.path.parent, assignment.path.name
    shown = companions.beside(assignment.shown.values(), folder)
    for file in companions.beside(assignment.hidden.values(), folder):
        if file not in shown:
            raise ExportError(
                f"{name}: a hidden check needs {file}, and nbgrader gives students every file of "
                "an assignment. Move what it holds into a cell tagged `hidden`."
            )
    for file in shown:
        text = paths.read_source(file)
        if edition.holds_an_answer(text) or regions.cut(text) != text:
            raise ExportError(
                f"{name} needs {file}, which holds an answer or a hidden check, and students "
                "would get it. Move that part into a cell tagged `solution` or `hidden`."
            )
    for file in companions.own_kernels(assignment.shown.values()):
        say(f"{name} needs {file}. Hand that out too, and grade inside this course folder.")
    return {str(file.relative_to(folder)): file.read_bytes() for file in shown}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _earlier_copies(notebook: Path, files: dict[str, bytes]) -> list[Path]:
    """The files that the last export put beside `notebook`. Any other must not be replaced."""
    about = running.read_notebook(notebook).metadata.warplab if notebook.exists() else {}
    earlier, ours = about.get("files", {}), []
    for name in {*earlier, *files}:
        if (file := notebook.parent / name).is_file() and ".." not in Path(name).parts:
            if _digest(content := file.read_bytes()) == earlier.get(name):
                ours.append(file)
            elif name in files and content != files[name]:
                raise ExportError(f"{file} may hold someone's work. Move it, and export again.")
    return ours


def _write(
    assignment: Assignment, notebook: Path, files: dict[str, bytes], earlier: list[Path]
) -> Iterator[Path]:
    for file in earlier:  # one that is no longer needed may have become a secret
        file.unlink()
    about = sealed(assignment.notebook).metadata.warplab
    about["files"] = {name: _digest(content) for name, content in files.items()}
    running.write_notebook(assignment.notebook, notebook)
    yield notebook
    for name, content in files.items():
        paths.write_whole(notebook.parent / name, content)
        yield notebook.parent / name


def _try_marks(assignment: Assignment, cell_seconds: float) -> None:
    """One run, as under nbgrader, that marks each exercise as its stub and as its answer."""
    trial = copy.deepcopy(assignment.notebook)
    tasks = {task.cell.id: task for task in assignment.tasks}
    places = {cell.id: place for place, cell in enumerate(trial.cells)}
    last_tests = {
        max((test.id for test in task.tests), key=places.__getitem__): task
        for task in assignment.tasks
        if task.tests and task.has_answer
    }
    cells = []
    for cell in trial.cells:
        cells.append(cell)
        if cell.id in tasks:
            cell.source = tasks[cell.id].stub
        if task := last_tests.get(cell.id):
            cells += [
                new_code_cell(c.source, id=f"{c.id[:50]}-answered")
                for c in (task.cell, *task.tests)
            ]
    for cell in cells:
        cell.metadata["tags"] = ["raises-exception"]  # as nbgrader goes on after any error
    trial.cells = cells
    marking = {"NBGRADER_EXECUTION": "validate"}
    ran = running.run_notebook(trial, assignment.path, Mode.STATIC, marking, cell_seconds)
    for task in assignment.tasks:
        if complaint := next(_complaints(task, {cell.id: cell for cell in ran.cells}), None):
            raise ExportError(f"{assignment.path.name}: exercise {task.name} {complaint}")


def _complaints(task: Task, ran: dict[str, NotebookNode]) -> Iterator[str]:
    for test in (test for test in task.tests if test.metadata.nbgrader["points"]):
        if not _failure(ran[test.id]):
            yield (
                "earns points as it is handed out. If its cell holds the answer, put the stub "
                "back; if not, make the check fail the stub."
            )
        if task.has_answer and (failure := _failure(ran[f"{test.id}-answered"])):
            cause = _failure(ran[f"{task.cell.id[:50]}-answered"]) or failure
            yield (
                f"does not earn its points with its own answer, without a GPU. {cause}\n"
                "Mend the answer or the check, or tag the exercise `points:0`."
            )


def _failure(cell: NotebookNode) -> str:
    """What a cell that failed said. For one that did not, nothing."""
    errors = [output.evalue or output.ename for output in cell.outputs if "ename" in output]
    notes = [output.get("data", {}).get("text/plain", "") for output in cell.outputs]
    return " ".join([*(note for note in notes if "Passed." not in note), *errors]) if errors else ""
