"""Finds the lessons, and runs a notebook without a browser."""

import asyncio
import copy
import os
import re
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from helpers import paths
from helpers.errors import PlainError
from helpers.lab import drop_widgets
from helpers.modes import Mode
from helpers.progress import Progress


class LessonFailed(PlainError):
    """A notebook cannot be found, read or run to its end."""


def lessons() -> list[Path]:
    """The course's lessons in order, from the learner's copy. The start page is not one."""
    return sorted(path for path in _numbered() if not path.name.startswith("00"))


def _numbered() -> list[Path]:
    """A copy that Lab made, such as 01_name-Copy1.ipynb, is not a lesson."""
    notebooks = (paths.course_folder() / "notebooks").glob("*.ipynb")
    return sorted(path for path in notebooks if re.fullmatch(r"\d\d_\w+", path.stem))


def find_lesson(word: str) -> Path:
    """`word` is a lesson's number, or the path of any notebook."""
    if Path(word).is_file():
        return Path(word).resolve()
    for path in _numbered():
        if word in (path.stem, path.name) or (word.isdecimal() and int(word) == int(path.name[:2])):
            return path
    numbers = ", ".join(str(int(path.name[:2])) for path in lessons())
    raise LessonFailed(f"{word!r} is neither a file nor a lesson. The lessons are {numbers}.")


def read_notebook(path: Path) -> NotebookNode:
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        if not all(cell.cell_type and isinstance(cell.source, str) for cell in notebook.cells):
            raise ValueError("a cell has no text")
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise LessonFailed(f"{path} is not a notebook: {str(error).splitlines()[0]}") from None
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    paths.write_whole(path, (nbformat.writes(notebook) + "\n").encode())


class _ThisPython(KernelSpecManager):
    """Whatever kernel a notebook names, run it in the Python that has Warplab."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*argv, "--log-level=ERROR"], language="python")


def run_notebook(
    notebook: NotebookNode, path: Path, mode: Mode, environment: Mapping[str, str] | None = None
) -> NotebookNode:
    """A copy of `notebook` with fresh outputs and no widgets. It runs in the folder of `path`."""
    notebook = copy.deepcopy(notebook)
    manager = AsyncKernelManager(kernel_spec_manager=_ThisPython())
    with Progress(f"Running {path.name}", total=len(notebook.cells)) as bar:
        started, stopping = [0], []

        def stop() -> None:
            stopping.append(asyncio.ensure_future(manager.signal_kernel(signal.SIGKILL)))

        def on_cell_start(cell_index: int, **_: Any) -> None:
            # nbclient's own handler of Ctrl-C cleans up twice, and ends in a page of tracebacks.
            with suppress(RuntimeError):  # not the main thread
                for interruption in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(interruption, stop)
            started.append(cell_index)
            bar.update(cell_index)

        client = NotebookClient(
            notebook,
            km=manager,
            on_cell_start=on_cell_start,
            record_timing=False,
            coalesce_streams=True,
            startup_timeout=180,
        )
        variables = {**os.environ, "WARPLAB_MODE": mode.value, **(environment or {})}
        try:
            client.execute(cwd=str(path.parent), env=variables, cleanup_kc=True)
        except (CellExecutionError, DeadKernelError) as error:
            if stopping:
                raise KeyboardInterrupt from None
            raise LessonFailed(_describe(path, notebook, started[-1], error)) from None
    _drop_widgets(notebook)
    return notebook


def _describe(path: Path, notebook: NotebookNode, index: int, error: Exception) -> str:
    first_line = notebook.cells[index].source.strip().partition("\n")[0]
    if isinstance(error, CellExecutionError):
        # The kernel's reply does not name an error that was raised while a result was displayed.
        shown = [out for out in notebook.cells[index].outputs if out.output_type == "error"]
        named: Any = shown[-1] if shown else error
        cause = f"{named.ename}: {named.evalue}"
    else:
        cause = "Python stopped."
    return f"{path.name}, cell {index + 1} (`{first_line}`) failed. {cause}"


def _drop_widgets(notebook: NotebookNode) -> None:
    """A widget means nothing without its kernel. An experiment's picture stays."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        drop_widgets(cell)
