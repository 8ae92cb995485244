"""Store a notebook's exercises as they stand, as the stubs that handouts go back to.

They go into stubs/ of your course folder. A new or changed stub is added after the earlier ones,
which stay. An exercise whose check passes is refused, and then nothing is stored.
"""

import argparse
import copy
from contextlib import chdir
from pathlib import Path

from helpers import paths
from warplab import stubs
from warplab.cli import CommandError
from warplab.cli._notebooks import add_time_limit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="+", metavar="LESSON", help="number or path")
    add_time_limit(parser)


def run(arguments: argparse.Namespace) -> int:
    from warplab import running

    lessons = dict.fromkeys(map(running.find_lesson, arguments.lessons))
    new = []
    for path, folder in {path: _home(path) for path in lessons}.items():
        with chdir(running.course_of(path)):
            new += [(stub, folder) for stub in _new_stubs(path, arguments.cell_timeout)]
    for stub, folder in new:
        print(f"Stored a stub of {stub.exercise} in {stubs.append(stub, folder)}.")
    if not new:
        print("Every stub is stored already.")
    return 0


def _home(path: Path) -> Path:
    """The stubs of the lessons that Warplab ships are a part of its source."""
    from warplab import running

    course = running.course_of(path)
    if course == paths.installed_course():
        is_inside = path.is_relative_to(course) or Path.cwd().is_relative_to(course)
        if not (is_inside and (course / "pyproject.toml").exists()):
            raise CommandError(
                f"{path} is in no course folder of yours, where its stubs would be kept. "
                "Make one with `warplab init DIR`, and put the notebook in DIR/notebooks."
            )
    with chdir(course):
        is_shipped = course == paths.installed_course() and path in running.lessons()
        return stubs.FOLDER if is_shipped else stubs.own_folder()


def _new_stubs(path: Path, cell_seconds: float) -> list[stubs.Stub]:
    from helpers.modes import Mode
    from warplab import running
    from warplab.export import regions
    from warplab.export.exercises import (
        UNTOUCHED,
        Course,
        code_of,
        complete_tags,
        exercises,
        find_solution,
        is_withheld,
    )

    whole = running.read_notebook(path)
    complete_tags(whole)
    if not (written := exercises(whole)):
        raise CommandError(f"{path.name} has no code cell with a tag like `exercise:NAME`.")
    unsolved = copy.deepcopy(whole)
    for cell in unsolved.cells:
        cell.source = "" if is_withheld(cell) else regions.cut(cell.source)
    ran = running.run_notebook(unsolved, path, Mode.STATIC, cell_seconds=cell_seconds)

    new, course = [], Course()
    for exercise, as_written in zip(exercises(ran), written, strict=True):
        source, verdict = exercise.cell.source, exercise.verdict
        name = course.full_name(exercise, path)
        status = verdict.get("status", UNTOUCHED)  # an exercise need not have a check
        about, solution = f"{path.name}: exercise {exercise.name}", find_solution(name)
        answers = [cell.source for cell in as_written.stand_ins]
        answers += [solution.code] if solution else []
        if status == "passed" or code_of(source) in map(code_of, answers):
            raise CommandError(
                f"{about} is solved. Put its stub back first, and keep the answer in a cell "
                "tagged `solution`."
            )
        if status != UNTOUCHED and "fingerprint" not in verdict:
            raise CommandError(f"{about} needs a stub that is `...`, a function or a kernel.")
        check, digest = exercise.check_source if verdict else "", verdict.get("fingerprint")
        same = [old for old in stubs.versions(name) if (old.source, old.check) == (source, check)]
        if not any(digest in (None, old.fingerprint) for old in same):
            new.append(stubs.Stub(name, exercise.cell.get("id", ""), check, digest, source))
    return new
