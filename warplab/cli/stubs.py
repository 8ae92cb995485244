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
    from warplab.export.exercises import UNTOUCHED, exercises

    new = []
    notebook = running.run_notebook(running.read_notebook(path), path, Mode.STATIC)
    for exercise in exercises(notebook):
        verdict, source = exercise.verdict, exercise.cell.source
        about = f"{path.name}: exercise {exercise.name}"
        if not verdict:
            raise CommandError(f"{about} has no check in the next code cell.")
        if verdict["status"] == "passed":
            raise CommandError(f"{about} is solved. Put its stub back first.")
        untouched = verdict["status"] == UNTOUCHED
        if not untouched and "fingerprint" not in verdict:
            raise CommandError(f"{about} needs a stub that is `...`, a function or a kernel.")
        known = [(old.source, old.check) for old in stubs.versions(verdict["exercise"])]
        if not untouched or (source, exercise.check_source) not in known:
            digest = None if untouched else verdict["fingerprint"]
            cell_id = exercise.cell.get("id", "")
            new.append(
                stubs.Stub(verdict["exercise"], cell_id, exercise.check_source, digest, source)
            )
    return new
