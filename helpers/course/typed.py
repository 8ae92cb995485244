"""Keeps what a learner typed into an experiment's text boxes, through reruns and saves."""

from collections.abc import Mapping
from typing import Any

from helpers.course.frames import Setting
from helpers.lab.saved import saved_cells

VERSION = 1

_typed: dict[str | None, dict[str, Any]] = {}  # by cell: what `keep` last gave


def keep(cell: str | None, controls: Mapping[str, Any], setting: Setting) -> dict[str, Any]:
    """Remember the setting. Returns the metadata that stores it, if there is a text box."""
    if not (starts := _starts(controls)):
        return {}
    values = {name: str(value) for name, value in setting.items()}
    _typed[cell] = {"version": VERSION, "starts": starts, "values": values}
    return {"typed": _typed[cell]}


def recall(cell: str | None, controls: Mapping[str, Any]) -> Setting:
    """The typed texts, and the sliders as they stood for them. A start edited in the code wins."""
    starts = _starts(controls)
    kept = (_typed.get(cell) or _saved(cell)) if cell and starts else {}
    if kept.get("version") != VERSION or kept["starts"] != starts:
        return {}
    values = kept["values"]
    if not (typed := {name: values[name] for name in starts if values[name] != starts[name]}):
        return {}
    sliders = {name: choices for name, choices in controls.items() if name not in starts}
    return typed | {n: c for n, cs in sliders.items() for c in cs if str(c) == values.get(n)}


def _starts(controls: Mapping[str, Any]) -> dict[str, str]:
    return {name: text for name, text in controls.items() if isinstance(text, str)}


def _saved(cell: str) -> dict[str, Any]:
    found = next((one for one in saved_cells() if one.get("id") == cell), {})
    return found.get("metadata", {}).get("warplab", {}).get("typed", {})
