"""`%load_ext warplab.grading`: the first cell of an assignment for nbgrader.

marks.py          `%%points`, the cell that earns an exercise's points or fails
limits.py         what stops code that never ends
placeholders.py   a cell that holds both stub and answer
settings.py       what nbgrader_config.py sets

Assignments that were handed out name this extension and its magic, so neither may change.
"""

import os
import warnings
from typing import Any

from warplab.grading import limits, marks


def load_ipython_extension(shell: Any) -> None:
    is_marking = "NBGRADER_EXECUTION" in os.environ  # autograde and validate set it
    if is_marking:
        seconds = limits.seconds()
        # Before torch is imported. A GPU's timings would make a mark depend on the day.
        os.environ.update(WARPLAB_DEVICE="cpu", CUDA_VISIBLE_DEVICES="", WARPLAB_MODE="static")
        marks.make_repeatable()
        # Python warns of a fork beside threads, and to nbgrader any warning is a failure.
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        limits.limit_cells(shell, seconds)

    def points(line: str, cell: str) -> None:
        """%%points N: fail unless the cell runs to its end, and each check in it passes."""
        if is_marking:
            marks.mark(shell, cell, float(line), seconds)
        else:
            marks.rehearse(shell, cell, float(line))

    shell.register_magic_function(points, "cell")
