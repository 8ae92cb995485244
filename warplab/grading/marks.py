"""Turns verdicts into what nbgrader reads: a cell that fails earns nothing, and any other all.

Only "Passed" earns. The imports wait until the device has been chosen.
"""

import ast
import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from IPython.display import display

from warplab.grading import limits

if TYPE_CHECKING:
    from helpers.course.exercises import Verdict

SEED = 0

_ON_A_GPU = (
    "A cell above `%load_ext warplab.grading` chose the GPU, where marks are not repeatable. "
    "Grade this submission again with WARPLAB_DEVICE=cpu."
)


class NoPoints(Exception):
    """Shown with no stack, which would quote the hidden tests."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass
class _Outcome:
    verdicts: list["Verdict"] = field(default_factory=list)
    error: str = ""
    named: dict[str, "Verdict"] = field(default_factory=dict)  # as by `verdict = check(lib)`


def make_repeatable() -> None:
    import numpy as np
    import torch

    torch.set_num_threads(1)  # sums then have one order, and a fork finds no pool of threads
    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)


def rehearse(shell: Any, source: str, points: float) -> None:
    """In a student's Lab, where the checks run as in any lesson."""
    if not _steps(shell, source):
        print("These checks are hidden, and run when your work is marked.")
        return
    outcome = _run(shell, source)
    display(*outcome.verdicts)
    _award(outcome, points)


def mark(shell: Any, source: str, points: float, seconds: float) -> None:
    """Under nbgrader. Whatever the answer does, the next exercise finds Python as it was."""
    from helpers import devices

    try:
        if devices.has_gpu():
            raise limits.Stopped(_ON_A_GPU)
        outcome = limits.apart(partial(_run_silently, shell, source), seconds)
    except limits.Stopped as error:
        outcome = _Outcome(error=str(error))
    shell.user_ns.update(outcome.named)
    _keep_definitions(shell, source)
    display(*(verdict.note() for verdict in outcome.verdicts))  # with no hints
    _award(outcome, points)


def _run_silently(shell: Any, source: str) -> _Outcome:
    shell.display_pub.publish = shell.display_pub.clear_output = lambda *_, **__: None
    make_repeatable()
    return _run(shell, source)


def _run(shell: Any, source: str) -> _Outcome:
    from helpers.course.exercises import Verdict, Wrong, require_no_denial, verdicts_given

    names = shell.user_ns
    with verdicts_given() as verdicts:
        outcome = _Outcome(verdicts)
        try:
            for step, file in _steps(shell, source):
                if isinstance(step, ast.Expr):
                    value = eval(compile(ast.Expression(step.value), file, "eval"), names)
                    require_no_denial(value)
                else:
                    exec(compile(ast.Module([step], []), file, "exec"), names)
        except NotImplementedError:
            outcome.error = "Not attempted."
        except Wrong as error:
            outcome.error = str(error) or "The check failed."
        except (Exception, SystemExit) as error:
            outcome.error = f"{type(error).__name__}: {error}".removesuffix(": ")
    outcome.named = {name: value for name, value in names.items() if type(value) is Verdict}
    return outcome


def _steps(shell: Any, source: str) -> list[tuple[ast.stmt, str]]:
    """Each statement, with a file name under which a DSL can read its text."""
    python = shell.transform_cell(source)
    file = shell.compile.cache(python)
    return [(step, file) for step in ast.parse(python).body]


def _keep_definitions(shell: Any, source: str) -> None:
    """A later exercise may be checked by a function that this cell defines."""
    for step, file in _steps(shell, source):
        if isinstance(step, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
            with suppress(Exception):  # the outcome tells of it
                exec(compile(ast.Module([step], []), file, "exec"), shell.user_ns)


def _award(outcome: _Outcome, points: float) -> None:
    worth = f"{points:g} point{'s' * (points != 1)}"
    if outcome.error or not all(outcome.verdicts):
        raise NoPoints(f"0 of {worth}. {outcome.error}".strip())
    print(f"The checks in this cell have passed. It is worth {worth}.")
