"""Finds the lessons, and runs a notebook without a browser."""

import asyncio
import copy
import os
import re
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.warnings import DuplicateCellId, MissingIDFieldWarning

from helpers import paths
from helpers.errors import PlainError
from helpers.lab import drop_widgets
from helpers.modes import CELL_SECONDS, Mode
from helpers.progress import Progress

_FIRST_NUDGE = 2.0  # seconds
_LONGEST_TMPDIR = 70  # bytes: the whole path of a Unix socket may have 107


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
    number = int(word) if word.isdecimal() else None
    found = [p for p in _numbered() if word in (p.stem, p.name) or number == int(p.name[:2])]
    if len(found) > 1:
        names = " and ".join(path.stem for path in found)
        raise LessonFailed(f"{names} have the same number. Give the name of the one that you mean.")
    if found:
        return found[0]
    numbers = ", ".join(str(int(path.name[:2])) for path in lessons())
    raise LessonFailed(f"{word!r} is neither a file nor a lesson. The lessons are {numbers}.")


def course_of(notebook: Path) -> Path:
    """The course folder that the notebook is in. For a notebook in none, the working folder's."""
    folder = notebook.absolute().parent
    with chdir(folder):
        own = paths.course_folder()
    return own if folder.resolve().is_relative_to(own) else paths.course_folder()


def describe_course(course: Path) -> str:
    if course != paths.installed_course() or Path.cwd().is_relative_to(course):
        return f"Course folder: {course}"
    near = [found.parent for found in Path().glob("*/kernels")]
    copies = sorted(str(folder) for folder in near if (folder / "notebooks").is_dir())
    which = f"the copy in {' or '.join(copies[:3])}" if copies else "a copy of your own"
    return (
        f"Course folder: {course}, as Warplab ships it. For {which}, "
        "work inside that folder, or give its notebook's path."
    )


def read_notebook(path: Path) -> NotebookNode:
    return parse_notebook(path.read_bytes(), path)


def parse_notebook(content: bytes, path: Path) -> NotebookNode:
    """A cell whose id is missing or repeated gets a new one."""
    try:
        with warnings.catch_warnings():
            for mended in (MissingIDFieldWarning, DuplicateCellId):
                warnings.simplefilter("ignore", mended)
            notebook = nbformat.reads(content.decode("utf-8-sig"), as_version=4)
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


@contextmanager
def _private_kernel() -> Iterator[AsyncKernelManager]:
    """Its sockets are in a closed folder. On TCP, any user of the machine could read its cells."""
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR
    with tempfile.TemporaryDirectory(prefix="warplab-", dir=None if fits else "/tmp") as folder:
        yield AsyncKernelManager(
            kernel_spec_manager=_ThisPython(),
            transport="ipc",
            connection_file=f"{folder}/kernel.json",
        )


class _Watch:
    """Kills the kernel, with all that it started, at Ctrl-C or when a cell has had its time.

    nbclient's own handler of Ctrl-C cleans up twice, and ends in a page of tracebacks. Its time
    limit asks the kernel to stop, which one that is stuck in native code does not hear.
    """

    def __init__(self, client: NotebookClient, seconds: float, bar: Progress) -> None:
        self._client: Any = client
        self._seconds, self._bar = seconds, bar
        self._timers: list[asyncio.TimerHandle] = []
        self.index = 0
        self.stopped_by = ""

    def start_cell(self, cell_index: int = 0, **_: Any) -> None:
        """Also for the greeting before the first cell, which nbclient would await for ever."""
        loop = asyncio.get_running_loop()
        with suppress(RuntimeError):  # not the main thread
            for interruption in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(interruption, self._stop, "user")
        self.rest()
        self._timers = [loop.call_later(self._seconds, self._stop, "clock")]
        self._nudge_after(_FIRST_NUDGE)
        if not self.stopped_by:
            self.index = cell_index
        self._bar.update(cell_index)

    def rest(self, **_: Any) -> None:
        for timer in self._timers:
            timer.cancel()

    def _nudge_after(self, seconds: float) -> None:
        """A kernel can overlook a request until another arrives, so send a harmless one."""

        def nudge() -> None:
            if self._client.kc:
                self._client.kc.kernel_info()
                self._nudge_after(2 * seconds)

        self._timers.append(asyncio.get_running_loop().call_later(seconds, nudge))

    def _stop(self, by: str) -> None:
        self.stopped_by = by
        self._killing = asyncio.ensure_future(self._client.km.signal_kernel(signal.SIGKILL))


def run_notebook(
    notebook: NotebookNode,
    path: Path,
    mode: Mode,
    environment: Mapping[str, str] | None = None,
    cell_seconds: float = CELL_SECONDS,
) -> NotebookNode:
    """A copy of `notebook` with fresh outputs and no widgets. It runs in the folder of `path`."""
    notebook = copy.deepcopy(notebook)
    progress = Progress(f"Running {path.name}", total=len(notebook.cells))
    with _private_kernel() as manager, progress as bar:
        client = NotebookClient(
            notebook, km=manager, record_timing=False, coalesce_streams=True, startup_timeout=180
        )
        watch = _Watch(client, cell_seconds, bar)
        client.on_notebook_start = client.on_cell_start = watch.start_cell
        client.on_notebook_complete = watch.rest
        variables = {**os.environ, "WARPLAB_MODE": mode.value, **(environment or {})}
        try:
            client.execute(cwd=str(path.parent), env=variables, cleanup_kc=True)
        except (CellExecutionError, DeadKernelError) as error:
            if watch.stopped_by == "user":
                raise KeyboardInterrupt from None
            cell = notebook.cells[watch.index]
            first_line = cell.source.strip().partition("\n")[0]
            what = (
                f"was stopped after {cell_seconds:g} s. If it needs longer, "
                f"raise the limit: --cell-timeout {3 * cell_seconds:g}"
                if watch.stopped_by == "clock"
                else f"failed. {_cause(cell, error)}"
            )
            where = f"{path.name}, cell {watch.index + 1} (`{first_line}`)"
            raise LessonFailed(f"{where} {what}") from None
        finally:
            watch.rest()
    _drop_widgets(notebook)
    return notebook


def _cause(cell: NotebookNode, error: Exception) -> str:
    if not isinstance(error, CellExecutionError):
        return "Python stopped."
    # The kernel's reply does not name an error that was raised while a result was displayed.
    shown = [output for output in cell.outputs if output.output_type == "error"]
    named: Any = shown[-1] if shown else error
    return f"{named.ename}: {named.evalue}"


def _drop_widgets(notebook: NotebookNode) -> None:
    """A widget means nothing without its kernel. An experiment's picture stays."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        drop_widgets(cell)
