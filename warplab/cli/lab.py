"""Open the course in JupyterLab.

Flags that are not listed here, such as --no-browser and --port=8890, go to JupyterLab.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from helpers import lab, paths
from warplab.cli import CommandError
from warplab.diagnosis import probes

PASSES_ON_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "warplab lab [DIR] [JUPYTERLAB FLAGS]"
    parser.epilog = "DIR is a folder that `warplab init` made. The default is the one you are in."


def _enter_course(folder: str | None) -> Path:
    if folder is not None:
        if not Path(folder).is_dir():
            raise CommandError(f"There is no folder {folder}. Make it with `warplab init DIR`.")
        os.chdir(folder)
    course = paths.course_folder()
    in_a_copy = Path.cwd().is_relative_to(course)
    # An upgrade replaces the package's own notebooks, and a learner's work with them.
    if course.is_relative_to(Path(lab.__file__).resolve().parents[1]) or (folder and not in_a_copy):
        raise CommandError(
            f"There is no copy of the course in {Path.cwd()}. "
            "Make one with `warplab init DIR`, then run `warplab lab DIR`."
        )
    os.chdir(course)
    return course


def _command(course: Path, flags: list[str]) -> list[str]:
    command = [sys.executable, "-P", "-m", "jupyterlab"]
    defaults = {
        ("--ServerApp.ip", "--ip"): "127.0.0.1",
        ("--ServerApp.root_dir", "--notebook-dir"): str(course),
        # The installed copy of the extension is not renewed by a `git pull`.
        ("--LabApp.extra_labextensions_path",): str(lab.EXTENSIONS),
    }
    if (course / lab.START_PAGE).is_file():
        defaults["--LabApp.default_url",] = f"/lab/tree/{lab.START_PAGE}"
    given = {flag.partition("=")[0] for flag in flags}
    command += [
        f"{names[0]}={value}" for names, value in defaults.items() if given.isdisjoint(names)
    ]
    if os.geteuid() == 0 and "--allow-root" not in given:  # as in most GPU containers
        command.append("--allow-root")
    return command + flags


def run(arguments: argparse.Namespace) -> int:
    flags = list(arguments.unknown)
    # argparse would take the 8890 of `--port 8890` for DIR, so DIR is only ever the first word.
    folder = flags.pop(0) if flags and not flags[0].startswith("-") else None
    command = _command(_enter_course(folder), flags)
    # A "python3" kernel in the user's home must not win over the Python that has Warplab.
    variables = {"PYTHONSTARTUP": str(lab.STARTUP), **os.environ, "JUPYTER_PREFER_ENV_PATH": "1"}
    if os.environ.get("WARPLAB_LIMITS") and (problem := probes.wrong_setting()):
        raise CommandError(problem)  # or each lesson's first cell would
    if not os.access(Path.home(), os.W_OK):
        spare = tempfile.mkdtemp(prefix="warplab-jupyter-")
        variables = {"JUPYTER_DATA_DIR": spare, "JUPYTER_CONFIG_DIR": spare} | variables
        print(f"Your home is read-only, so Lab keeps its settings in {spare}.", file=sys.stderr)
    print("Starting JupyterLab. Its link appears below.", file=sys.stderr, flush=True)
    os.execve(command[0], command, variables)
