"""What an nbgrader_config.py needs for Warplab's assignments. Only nbgrader imports this."""

import os
from typing import Any

from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearHiddenTests, ClearSolutions, NbGraderPreprocessor

from warplab.grading import limits, placeholders


class ClearPlaceholders(NbGraderPreprocessor):
    """Leaves an exercise's cell as its stub, and other assignments' cells as they are."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        cell.source = placeholders.cleared(cell.source)
        return cell, resources


def configure(c: Any) -> None:
    """`c` is the configuration, as `get_config()` gives it."""
    usual = GenerateAssignment.class_traits()["preprocessors"].default()
    c.GenerateAssignment.preprocessors.insert(usual.index(ClearSolutions) + 1, ClearPlaceholders)
    c.GenerateFeedback.preprocessors.append(ClearHiddenTests)
    os.environ.setdefault("PYTHONHASHSEED", "0")  # for its kernels: a set then has one order
    # nbgrader's 30 s are by the clock, so a busy machine would change marks. Ours come first.
    c.Execute.timeout = limits.seconds() * (limits.PATIENCE + 1)
    c.Execute.iopub_timeout = c.Execute.startup_timeout = 180
