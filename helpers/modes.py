"""Why a lesson is being run. The `warplab` command tells the notebook through WARPLAB_MODE."""

import enum
import os

CELL_SECONDS = 600  # how long one cell may run without a browser, unless the command says
FRAMES = 36  # how many settings of an experiment a web handout offers, unless the command says


class Mode(enum.StrEnum):
    LIVE = "live"  # a learner, with sliders
    STATIC = "static"  # for the saved notebook: each experiment as one picture
    HANDOUT = "handout"  # each experiment as pictures of its `show` settings
    RECORD = "record"  # visit the `record` settings, and store what is missing or stale
    RERECORD = "rerecord"  # the same, but store everything anew
    CHECK = "check"  # visit the `record` settings, and measure nothing

    @property
    def visits_recordings(self) -> bool:
        return self in (Mode.RECORD, Mode.RERECORD, Mode.CHECK)


def mode() -> Mode:
    return Mode(os.environ.get("WARPLAB_MODE") or Mode.LIVE)
