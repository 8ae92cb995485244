"""The sliders of a web page: frames that were drawn as the notebook ran, within the page's size."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from nbformat import NotebookNode

from helpers.course.sliding import BUDGET, SLIDERS

MOST_BYTES = 8_000_000  # that frames add to one page
SHARE_OF_CELL_TIME = 0.25


def environment(frames: int, cell_seconds: float) -> dict[str, str]:
    """What makes a run's experiments draw their frames."""
    return {BUDGET: json.dumps([frames, SHARE_OF_CELL_TIME * cell_seconds])} if frames else {}


def is_printed_frame(output: NotebookNode) -> bool:
    return "frame" in output.get("metadata", {}).get("warplab", {})


def is_first_frame(output: NotebookNode) -> bool:
    return is_printed_frame(output) and output.metadata.warplab.frame == 0


def has_frames(output: NotebookNode) -> bool:
    return SLIDERS in output.get("data", {})


class Sliders:
    """Of one experiment. `where` names its notebook and cell."""

    def __init__(self, output: NotebookNode, where: str) -> None:
        self._about: dict[str, Any] = output.data[SLIDERS]
        self._frames = list(self._about["frames"])
        self._sizes = [len(json.dumps(frame)) for frame in self._frames[self._about["printed"] :]]
        self._where = where

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def drop_a_frame(self) -> None:
        del self._frames[-1], self._sizes[-1]

    def report(self, say: Callable[[str], None]) -> None:
        """Why there are fewer frames than were asked for."""
        about, start = self._about, f"{self._where}: {self._about['name']}"
        if failures := about["failures"]:
            more = f", and at {len(failures) - 1} more" if failures[1:] else ""
            first = " ".join(failures[0].split())[:300]
            say(f"{start} fails at {first}{more}. Its sliders skip that.")
        part = f"{start} offers {len(self._frames)} of its {about['total']:,} settings"
        if len(self._frames) < len(about["frames"]):
            say(f"{part}, to keep the page's frames within {MOST_BYTES / 1e6:g} MB.")
        elif about["cut"]:
            say(f"{part}, since they are slow to draw. Raise --cell-timeout for more.")

    def for_script(self) -> str:
        """What sliders.js reads."""
        wanted = {key: self._about[key] for key in ("name", "controls", "printed", "total")}
        return json.dumps(wanted | {"frames": self._frames}, separators=(",", ":"))


def fit(experiments: Sequence[Sliders], say: Callable[[str], None]) -> None:
    """The largest experiment gives up its least wanted frame, until all of them fit."""
    while sum(one.size for one in experiments) > MOST_BYTES:
        max(experiments, key=lambda one: one.size).drop_a_frame()
    for one in experiments:
        one.report(say)
