"""What a class costs a server: learners who all run lesson 2 at once, for the first time.

WARPLAB_LEARNERS is their number, by default 10.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from nbformat.v4 import new_code_cell

from helpers import devices
from helpers.errors import PlainError
from helpers.modes import Mode
from helpers.tables import Table
from warplab import running
from warplab.hub.learner import move_in, own_caches

NEEDS_GPU = False
MOST_LEARNERS = 200
SAMPLE_SECONDS = 2.0
LAB_SECONDS = 600  # to start
CELL_SECONDS = 3600  # a crowded server is slow, and that is what we are here to see
MIB = 2**20

_CPU_SO_FAR = "import os; print(sum(os.times()[:4]))"


class _Learner:
    """A home, a copy of the course, empty caches, and a JupyterLab, as the hub gives them."""

    def __init__(self, home: Path) -> None:
        home.mkdir()
        self.course = move_in(home, None)
        self.variables = own_caches(home) | {"HOME": str(home), "OMP_NUM_THREADS": "1"}
        self.kernel_bytes = self.lab_bytes = 0
        self.seconds = self.cpu_seconds = 0.0
        self._log = home / "lab.log"
        command = [sys.executable, "-m", "warplab.cli", "lab", str(self.course), "--no-browser"]
        command += ["--port=0", "--LabApp.extension_manager=readonly"]
        with self._log.open("w") as log:
            self.lab = psutil.Popen(
                command, env=os.environ | self.variables, stdout=log, stderr=subprocess.STDOUT
            )

    def wait_for_lab(self) -> None:
        deadline = time.monotonic() + LAB_SECONDS
        while "To access the server" not in (said := self._log.read_text()):
            if self.lab.poll() is not None or time.monotonic() > deadline:
                raise PlainError(f"JupyterLab did not start:\n{said[-1000:]}")
            time.sleep(0.5)

    def run_lesson(self) -> None:
        [path] = self.course.glob("notebooks/02_*.ipynb")
        notebook = running.read_notebook(path)
        notebook.cells.append(new_code_cell(_CPU_SO_FAR))
        started = time.monotonic()
        done = running.run_notebook(notebook, path, Mode.LIVE, self.variables, CELL_SECONDS)
        self.seconds = time.monotonic() - started
        self.cpu_seconds = float(done.cells[-1].outputs[0].text)

    def processes(self) -> Iterator[psutil.Process]:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.course):
                    yield process

    def sample(self) -> int:
        """Note the peaks, and return the memory in use now."""
        lab = kernel = 0
        for process in self.processes():
            with suppress(psutil.Error):
                pss = process.memory_full_info().pss
                lab, kernel = (pss, kernel) if process.pid == self.lab.pid else (lab, kernel + pss)
        self.lab_bytes, self.kernel_bytes = max(self.lab_bytes, lab), max(self.kernel_bytes, kernel)
        return lab + kernel

    def leave(self) -> None:
        for process in (self.lab, *self.processes()):
            with suppress(psutil.Error):
                process.kill()
        self.lab.wait()


def _class_size() -> int:
    text = os.environ.get("WARPLAB_LEARNERS") or "10"
    if not text.isdecimal() or not 1 <= int(text) <= MOST_LEARNERS:
        raise PlainError(f"WARPLAB_LEARNERS is {text!r}. Set it to 1 to {MOST_LEARNERS}.")
    return int(text)


def run() -> Iterator[Table]:
    size, peak = _class_size(), 0
    with ExitStack() as stack:
        homes = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        pool = stack.enter_context(ThreadPoolExecutor(size))
        learners = []
        for number in range(size):
            learners.append(_Learner(homes / str(number)))
            stack.callback(learners[-1].leave)
        for learner in learners:
            learner.wait_for_lab()
        lessons = [pool.submit(learner.run_lesson) for learner in learners]
        while wait(lessons, SAMPLE_SECONDS).not_done:
            peak = max(peak, sum(learner.sample() for learner in learners))
        for lesson in lessons:
            lesson.result()
        rows = [
            [
                number,
                f"{one.seconds:.0f}",
                f"{one.cpu_seconds:.1f}",
                f"{sum(one.lab.cpu_times()[:4]):.1f}",
                one.kernel_bytes // MIB,
                one.lab_bytes // MIB,
            ]
            for number, one in enumerate(learners, 1)
        ]
    place = devices.card_name() if devices.has_gpu() else "no GPU"
    yield Table(
        ["learner", "seconds", "kernel CPU s", "Lab CPU s", "kernel MiB", "Lab MiB"],
        rows,
        note=f"{size} learners at once, on {len(os.sched_getaffinity(0))} cores and {place}. "
        f"Together they took {peak // MIB:,} MiB at the peak. Memory is the highest PSS of "
        f"samples {SAMPLE_SECONDS:g} s apart.",
    )
