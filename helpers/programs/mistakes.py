"""What went wrong in a program, whether the program noticed, and how that is told at its end."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from cuda.bindings.runtime import cudaError_t

from helpers.errors import KernelError
from helpers.programs.places import Place, Places
from helpers.programs.process import Request

MOST_TOLD = 5
MOST_UNCHECKED = 1000  # failed calls, after which the program is taken to be going round in vain

Code: TypeAlias = cudaError_t


class Refusal(Exception):
    """A CUDA call fails with `code`, as it would on a GPU. The message says why."""

    def __init__(self, message: str, code: Code = Code.cudaErrorInvalidValue) -> None:
        super().__init__(message)
        self.code = code


def note(text: str) -> None:
    """A word of ours, among the program's own."""
    print(f"Warplab: {text}", file=sys.stderr, flush=True)


def placed(message: str, place: Place | None, lead: str = "At") -> str:
    return f"{message}\n{lead} {place}:\n    {place.text}" if place else message


def error_at(kind: str, message: str, place: Place | None) -> KernelError:
    line, file = (place.line, place.file) if place else (None, None)
    return KernelError(kind, placed(message, place), line=line, file=file)


def reworded(error: KernelError, message: str) -> KernelError:
    where = {key: getattr(error, key) for key in ("line", "file", "block", "thread", "array")}
    return KernelError(error.kind, message, **where)


@dataclass
class Mistake:
    error: KernelError
    code: str | None = None  # the name of what the program was given for it
    checked: bool = False
    fatal: bool = False  # even if it was checked

    @property
    def stands(self) -> bool:
        return self.fatal or not self.checked


class Mistakes:
    def __init__(self, places: Places) -> None:
        self.places = places
        self._all: dict[object, Mistake] = {}
        self._unchecked = 0
        self._remarks: dict[str, None] = {}

    def add(self, mistake: Mistake) -> None:
        """Of one code at one line, the first is kept."""
        error = mistake.error
        self._all.setdefault((error.kind, error.file, error.line, mistake.code), mistake)

    def refused(self, request: Request, message: str, code: str) -> None:
        is_launch = "Launch" in request.name
        place = self.places.find(request.frames, is_launch)
        dropped = bool(
            place and (place.drops_result() or (is_launch and "cudaL" not in place.code))
        )
        error = error_at("launch" if is_launch else "host", message, place)
        self.add(Mistake(error, code, checked=not dropped))
        self.count(dropped)

    def failed_again(self, request: Request, code: str) -> None:
        """After a kernel's fault, every call gives the same code."""
        place = self.places.find(request.frames)
        dropped = "Launch" in request.name or not place or place.drops_result()
        if not dropped:
            self.seen(code)
        self.count(dropped)

    def count(self, dropped: bool) -> None:
        self._unchecked += dropped
        if self._unchecked > MOST_UNCHECKED:
            message = (
                f"The program was stopped after {MOST_UNCHECKED:,} failed calls, all unchecked."
            )
            raise KernelError("host", message)

    def seen(self, code: str) -> None:
        """The program has fetched this code, as with cudaGetLastError."""
        for mistake in self._all.values():
            mistake.checked |= mistake.code == code
        self._unchecked = 0

    def remark(self, text: str) -> None:
        self._remarks[text] = None

    def tell(self) -> KernelError | None:
        """Print the remarks and what the program dealt with. Gives the error for the rest."""
        handled = [m for m in self._all.values() if not m.stands]
        notes = [f"The program was given {m.code}. {m.error}" for m in handled]
        for text in [*_shortened(notes), *self._remarks]:
            note(text)
        if not (standing := [m for m in self._all.values() if m.stands]):
            return None
        first, *later = standing
        texts = [first.error.message + _unnoticed(first), *(f"Later: {m.error}" for m in later)]
        return reworded(first.error, "\n\n".join(_shortened(texts)))


def _shortened(texts: Sequence[str]) -> list[str]:
    return [*texts[:MOST_TOLD], *[f"And {len(texts) - MOST_TOLD} more."] * (len(texts) > MOST_TOLD)]


def _unnoticed(mistake: Mistake) -> str:
    if mistake.fatal or not mistake.code:
        return ""
    if mistake.error.kind == "launch":
        check = "Call cudaGetLastError() after each launch, and test what it returns."
    else:
        check = "Compare what each CUDA call returns with cudaSuccess."
    return f"\nCUDA's only sign of this is {mistake.code}, which the program never checked. {check}"
