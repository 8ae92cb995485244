"""Follows the cells of a notebook as they run, so that what they show can keep up."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from IPython import get_ipython

from helpers import doubts, edits

_running: str | None = None
_text = ""
_clean_ups: dict[str | None, list[Callable[[], None]]] = defaultdict(list)


def watch(shell: Any) -> None:
    if _before_cell not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _before_cell)


def running() -> str | None:
    """The id of the cell that is running; its text, where the front end gives it no id."""
    return _running


def running_text() -> str:
    return _text


def when_rerun(clean_up: Callable[[], None]) -> None:
    """Call `clean_up` when the cell that is running now starts again, and its output is gone."""
    if shell := get_ipython():
        watch(shell)  # for a notebook without `%load_ext helpers`
        _clean_ups[_running].append(clean_up)


def _before_cell(cell: Any) -> None:
    global _running, _text
    _text = cell.raw_cell
    _running = cell.cell_id or cell.raw_cell
    for clean_up in _clean_ups.pop(_running, []):
        clean_up()
    doubts.new_cell()
    edits.begin_cell()
