"""Gives a learner a copy of the course, and never writes over a file of theirs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from helpers import paths
from helpers.errors import PlainError

FOLDERS = ("notebooks", "kernels", "solutions", "recordings", "docs")


class CannotCopy(PlainError):
    """Something that is not a folder stands where the course needs one."""


@dataclass
class Copy:
    total: int
    new: int = 0
    different: list[Path] = field(default_factory=list)  # the learner's files, which were kept


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__pycache__")):
            yield from _files_under(path) if path.is_dir() else [path] * path.is_file()


def copy_course(target: Path, own_course: Path | None = None) -> Copy:
    """Copy what `target` lacks of the installed course, or of an instructor's own.

    Each file appears whole or not at all, so the next call completes a copy that was cut short.
    """
    course = own_course or paths.installed_course()
    folders = [course / folder for folder in FOLDERS]
    files = [path for folder in folders if folder.is_dir() for path in _files_under(folder)]
    names = [path.relative_to(course) for path in files]
    for folder in sorted({folder for name in names for folder in (target / name).parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise CannotCopy(f"{folder} is in the way: the course needs a folder of that name.")
    copy = Copy(len(names))
    for name in names:
        content, theirs = (course / name).read_bytes(), target / name
        if not os.path.lexists(theirs):
            paths.write_whole(theirs, content, durable=True)
            copy.new += 1
        elif not theirs.is_file() or theirs.read_bytes() != content:
            copy.different.append(name)
    return copy
