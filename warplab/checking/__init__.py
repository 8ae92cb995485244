"""The words that every lesson's checks are written in.

values.py      inputs that leave nothing to luck, and the numbers that an answer returns
launching.py   find the learner's kernel, and run it on the emulator
results.py     is the result right, and if not, which lane on which line wrote it?
costs.py       does it meet the lesson's goal: sectors, wavefronts, shared memory?
"""

from collections.abc import Callable
from functools import partial

from helpers.course import exercises
from helpers.course.exercises import Verdict, Wrong, require, require_close
from warplab import stubs
from warplab.checking.costs import (
    SECTOR,
    WAVEFRONT,
    clash,
    describe_mixed_warp,
    describe_spread,
    require_no_conflicts,
    require_sectors,
    require_shared_bytes,
    require_through_shared,
    require_wavefronts,
)
from warplab.checking.launching import (
    describe_thread,
    kernel_of,
    launch,
    one_place_each,
    output_name,
    traced,
)
from warplab.checking.results import (
    EXACTLY,
    launch_for,
    require_right,
    require_shared_out,
    stores_to,
    who_wrote,
)
from warplab.checking.values import number, quarters, unwritten, whole_number

__all__ = [
    "EXACTLY",
    "SECTOR",
    "WAVEFRONT",
    "Wrong",
    "clash",
    "describe_mixed_warp",
    "describe_spread",
    "describe_thread",
    "exercise",
    "kernel_of",
    "launch",
    "launch_for",
    "number",
    "one_place_each",
    "output_name",
    "quarters",
    "require",
    "require_close",
    "require_no_conflicts",
    "require_right",
    "require_sectors",
    "require_shared_bytes",
    "require_shared_out",
    "require_through_shared",
    "require_wavefronts",
    "stores_to",
    "traced",
    "unwritten",
    "who_wrote",
    "whole_number",
]


def exercise(name: str) -> Callable[[Callable[..., str]], Callable[..., Verdict]]:
    """Make the check of LESSON/NAME, to which each of its stored stubs is "not attempted"."""
    return exercises.exercise(name, partial(stubs.fingerprints, name))
