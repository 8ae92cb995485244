"""Writes on a picture whether the kernels behind it gave the right result."""

from collections.abc import Mapping
from typing import Protocol

from helpers.pictures.style import Picture

# For a measurement that raises, with the summary of its diff, in place of timing a wrong kernel.
CHECKED_FIRST = "✓ Each result was checked before it was timed."


class Result(Protocol):
    """What `diff` returns."""

    @property
    def ok(self) -> bool: ...

    @property
    def summary(self) -> str: ...


def with_check(picture: Picture, results: Result | Mapping[str, Result]) -> Picture:
    """`results` is one `diff`, or one for each named kernel. A pass goes in the caption, and a
    failure above the plots, since a wrong kernel's counts and speed are worth nothing."""
    named = results if isinstance(results, Mapping) else {"": results}
    if not named:
        raise ValueError("with_check needs the result of at least one diff.")
    wrong = [name for name, result in named.items() if not result.ok]
    if not wrong:
        few = {1: "the result is", 2: "both results are"}
        which = few.get(len(named), f"all {len(named)} results are")
        picture.caption(f"✓ Checked: {which} right.")
        return picture
    who = f" for {wrong[0]}" if wrong[0] else ""
    others = f" Also wrong: {', '.join(wrong[1:])}." if wrong[1:] else ""
    picture.alert(f"✗ FAIL{who}: {named[wrong[0]].summary}{others}")
    return picture
