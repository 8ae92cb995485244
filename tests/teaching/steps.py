"""Reads the steps of docs/teaching.md, and takes them as an instructor would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from nbformat import v4

PAGE = (Path(__file__).parents[2] / "docs/teaching.md").read_text()
_MODULES = {"warplab": "warplab.cli", "nbgrader": "nbgrader"}


def blocks(heading):
    """Each code block under a heading: the paragraph above it, its language and its text."""
    section = re.split(r"^#{2,3} ", PAGE.partition(f"\n## {heading}\n")[2], flags=re.M)[0]
    return re.findall(r"((?:^.+\n)+)\n```(\S+)\n((?s:.*?))\n```", section, re.M)


def homework():
    cells = []
    for above, language, text in blocks("Your own exercises"):
        if language != "sh":
            tags = re.findall("`(.+?)`", above.partition("tagged")[2])
            new = v4.new_markdown_cell if language == "markdown" else v4.new_code_cell
            cells.append(new(text, metadata={"tags": tags}))
    return v4.new_notebook(cells=cells)


def commands(heading):
    return [text for _, language, text in blocks(heading) if language == "sh"]


class Terminal:
    def __init__(self, folder, **variables):
        self.folder = folder
        # Jupyter's files of whoever runs the tests play no part.
        own = {f"JUPYTER_{kind}_DIR": str(folder / ".jupyter") for kind in ("CONFIG", "DATA")}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {**os.environ, **own, "PATH": path, **variables}

    def __call__(self, lines):
        """What the commands printed."""
        printed = ""
        for program, *arguments in map(str.split, lines.splitlines()):
            if program == "cd":
                self.folder = self.folder / arguments[0]
                continue
            command = [sys.executable, "-P", "-m", _MODULES[program], *arguments]
            done = subprocess.run(
                command, cwd=self.folder, env=self.variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            printed += done.stdout + done.stderr
        return printed
