"""The words that every lesson's checks are written in.

launching.py   find the learner's kernel, and run it on the emulator
results.py     is the result right, and if not, which lane on which line wrote it?
costs.py       does it meet the lesson's goal: sectors, wavefronts, shared memory?
"""

from collections.abc import Callable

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
    unwritten,
)
from warplab.checking.results import require_right, require_shared_out, stores_to, who_wrote

__all__ = [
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
    "one_place_each",
    "output_name",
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
    "unwritten",
    "who_wrote",
]


def exercise(name: str) -> Callable[[Callable[..., str]], Callable[..., Verdict]]:
    """Make the check of LESSON/NAME, to which each of its stored stubs is "not attempted"."""
    digests = [stub.fingerprint for stub in stubs.versions(name) if stub.fingerprint]
    return exercises.exercise(name, digests)
