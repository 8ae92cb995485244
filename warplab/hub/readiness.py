"""Checks, before the hub starts, that learners can use the course, cannot change it, and get no
secrets with it."""

import grp
import os
import pwd
import shlex
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

from helpers import paths
from helpers.errors import PlainError
from warplab.copying import FOLDERS
from warplab.export import regions
from warplab.export.exercises import complete_tags, is_withheld
from warplab.running import LessonFailed, read_notebook

_TRIAL = """
import os, sys, jupyterhub, warplab.hub.learner
for top in sys.argv[1:]:
    os.listdir(top)
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for path in (os.path.join(folder, n) for n in folders + files if not n.startswith(".")):
            if os.path.exists(path) and not os.access(path, os.R_OK):
                sys.exit(f"{path} is not readable")
"""


class NotReady(PlainError):
    """The machine is not ready for a class."""


def check(group: str, own_course: Path | None) -> None:
    try:
        group_id = grp.getgrnam(group).gr_gid
    except KeyError:
        raise NotReady(
            f"There is no Unix group {group}, whose members are the class. Make it with "
            f"`groupadd {group}`, and add each learner with `useradd -m -G {group} NAME`."
        ) from None
    if own_course and not all((own_course / name).is_dir() for name in ("notebooks", "kernels")):
        raise NotReady(f"{own_course} is not a course folder. Make one with `warplab init DIR`.")
    course = own_course or paths.installed_course()
    handed_out = [course / name for name in FOLDERS if (course / name).is_dir()]
    _require_readable(handed_out, group_id)
    for notebook in sorted(course.glob("notebooks/**/*.ipynb")):
        _require_no_secret(notebook)
    package = Path(__file__).parents[1]
    for folder in (Path(sysconfig.get_path("purelib")), package, package.parent, *handed_out):
        status = folder.stat()
        by_class = status.st_gid == group_id and status.st_mode & stat.S_IWGRP
        if by_class or status.st_mode & stat.S_IWOTH:
            raise NotReady(
                f"Learners can write to {folder}, so one could change what all the others run. "
                f"Mend that with `chmod -R go-w {shlex.quote(str(folder))}`."
            )


def _require_no_secret(notebook: Path) -> None:
    """Also in one of Lab's checkpoints, which is not copied, but which learners may read."""
    try:
        content = read_notebook(notebook)
    except (OSError, LessonFailed):  # a damaged one is only copied
        return
    complete_tags(content)
    for number, cell in enumerate(content.cells, 1):
        if is_withheld(cell) or regions.cut(cell.source) != cell.source:
            raise NotReady(
                f"{notebook}, cell {number} is an answer, a hint, a mark scheme or a hidden check, "
                "and learners could read it. Move that notebook out of the course, and hand out "
                "what `warplab export --format ipynb` makes of it."
            )


def _require_readable(folders: list[Path], group_id: int) -> None:
    """Start this Python as an ordinary member of the class, who owns nothing."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL, *folders],
            user=pwd.getpwnam("nobody").pw_uid,
            group=group_id,
            extra_groups=[],
            cwd="/",
            env={k: v for k, v in os.environ.items() if k in ("LD_LIBRARY_PATH", "PYTHONPATH")},
            capture_output=True,
            text=True,
            errors="replace",
        )
        cause = done.returncode and (done.stderr.strip().rpartition("\n")[2] or "Python stopped")
    except PermissionError:
        cause = f"they may not run {Path(sys.executable).resolve()}"
    if cause:
        raise NotReady(
            f"Learners cannot use this installation: {cause}. Python, Warplab and the course must "
            "be where every user can read them, such as /opt, and not in someone's home."
        )
