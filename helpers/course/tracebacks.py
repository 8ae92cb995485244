"""Shows an error from the learner's own code on, without the frames that led there."""

import linecache
import traceback
from typing import Any


def show_error(shell: Any, error: BaseException) -> None:
    frames = error.__traceback__
    if isinstance(error, KeyboardInterrupt):
        shorten(error, "Interrupted.")
    else:
        while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("helpers.course"):
            frames = frames.tb_next
    shell.showtraceback((type(error), error, frames or error.__traceback__), tb_offset=0)


def is_ours(error: BaseException) -> bool:
    """Whether a notebook or the course raised it, and not a library that they called."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("__main__", "warplab")


def shorten(error: BaseException, words: str) -> None:
    """Have IPython show only `words`, and the notebook's lines, in place of the whole stack."""
    lines = [words, *_own_lines(error)]
    vars(error)["_render_traceback_"] = lambda: lines


def _own_lines(error: BaseException) -> list[str]:
    """The notebook's lines that were running."""
    return [
        f"  {line} | {linecache.getline(frame.f_code.co_filename, line).strip()}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
