"""Keeps what a learner typed into an experiment's text boxes, through reruns and saves."""

from collections.abc import Mapping
from typing import Any

from helpers.lab.saved import saved_cells

VERSION = 1

_typed: dict[tuple[str | None, str, str], str] = {}  # (cell, control, its text in the code) -> text


def keep(cell: str | None, starts: Mapping[str, str], texts: Mapping[str, Any]) -> dict[str, Any]:
    """Remember the boxes' texts. Returns the metadata that stores them in the cell's output."""
    _typed.update({(cell, name, start): texts[name] for name, start in starts.items()})
    boxes = [[name, start, texts[name]] for name, start in starts.items()]
    return {"typed": {"version": VERSION, "boxes": boxes}} if boxes else {}


def recall(cell: str | None, starts: Mapping[str, str]) -> dict[str, str]:
    """The text that each box had. One whose start has been edited in the code takes that."""
    if cell is None or not starts:
        return {}
    known = dict(_saved(cell)) | _typed
    return {name: known.get((cell, name, start), start) for name, start in starts.items()}


def _saved(cell: str) -> list[tuple[tuple[str | None, str, str], str]]:
    outputs = [o for one in saved_cells() if one.get("id") == cell for o in one.get("outputs", [])]
    stored = [output.get("metadata", {}).get("warplab", {}).get("typed", {}) for output in outputs]
    boxes = [box for one in stored if one.get("version") == VERSION for box in one["boxes"]]
    return [((cell, name, start), text) for name, start, text in boxes]
