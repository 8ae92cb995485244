"""Copy the lessons, kernels and solutions into a folder of your own.

A file that is already there is never replaced. To get a fresh copy of one, move yours away and
run this again.
"""

import argparse
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from helpers import paths
from warplab.cli import CommandError

FOLDERS = ("notebooks", "kernels", "solutions", "recordings", "docs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def _course_files(course: Path) -> Iterator[Path]:
    for folder in FOLDERS:
        for path in sorted((course / folder).rglob("*")):
            name = path.relative_to(course)
            if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in name.parts):
                yield name


def run(arguments: argparse.Namespace) -> int:
    course, target = paths.installed_course(), arguments.folder.expanduser()
    names = list(_course_files(course))
    for folder in sorted({folder for name in names for folder in (target / name).parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise CommandError(f"{folder} is in the way: the course needs a folder of that name.")
    copied = 0
    for name in names:
        content, copy = (course / name).read_bytes(), target / name
        if not os.path.lexists(copy):
            paths.write_whole(copy, content)
            copied += 1
        elif not copy.is_file() or copy.read_bytes() != content:
            print(f"Kept your {name}, which differs from the course's.")
    print(f"Copied {copied} of the course's {len(names)} files to {target}.")
    print(f"Open it with: warplab lab {shlex.quote(str(target))}")
    return 0
