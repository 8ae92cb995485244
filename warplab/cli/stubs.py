"""Store the exercises of lessons as they stand, as stubs. For authors, in a checkout.

A new or changed stub is added after the earlier ones, which stay. An exercise whose check passes
is refused, and then nothing is stored.
"""

import argparse
from pathlib import Path

from helpers import paths
from warplab import stubs
from warplab.cli import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="+", metavar="LESSON", help="number or path")


def run(arguments: argparse.Namespace) -> int:
    from warplab import running

    if not (paths.installed_course() / "pyproject.toml").exists():
        raise CommandError("Stubs are part of Warplab's source, so store them from a checkout.")
    lessons = dict.fromkeys(map(running.find_lesson, arguments.lessons))
    new = [stub for path in lessons for stub in _new_stubs(path)]
    for stub in new:
        stubs.append(stub)
        print(f"Stored a stub of {stub.exercise}.")
    if not new:
        print("Every stub is stored already.")
    return 0


def _new_stubs(path: Path) -> list[stubs.Stub]:
    from helpers.modes import Mode
    from warplab import running
    from warplab.export.exercises import UNTOUCHED, code_of, exercises, find_solution

    new = []
    notebook = running.run_notebook(running.read_notebook(path), path, Mode.STATIC)
    for exercise in exercises(notebook):
        source, verdict = exercise.cell.source, exercise.verdict
        name = verdict.get("exercise", f"{path.stem}/{exercise.name}")
        status = verdict.get("status", UNTOUCHED)  # an exercise need not have a check
        about, answer = f"{path.name}: exercise {exercise.name}", find_solution(name)
        if status == "passed" or (answer and code_of(answer.code) == code_of(source)):
            raise CommandError(f"{about} is solved. Put its stub back first.")
        if status != UNTOUCHED and "fingerprint" not in verdict:
            raise CommandError(f"{about} needs a stub that is `...`, a function or a kernel.")
        check = exercise.check_source if verdict else ""
        known = [(old.source, old.check) for old in stubs.versions(name)]
        if status != UNTOUCHED or (source, check) not in known:
            cell_id, digest = exercise.cell.get("id", ""), verdict.get("fingerprint")
            new.append(stubs.Stub(name, cell_id, check, digest, source))
    return new
