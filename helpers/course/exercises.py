"""Checked exercises. A check never stops Run All: it returns a verdict that displays itself."""

import functools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from helpers import doubts, edits
from helpers.comparison import Diff, diff
from helpers.course import cells, failures
from helpers.course.fingerprints import fingerprint
from helpers.course.notes import Note, inline_html
from helpers.course.solutions import solution
from helpers.errors import CompileError, KernelError, NeedsGPU, PlainError

# status -> the verdict's title and tone
_LOOKS = {
    "passed": ("✓ Passed.", "good"),
    "failed": ("✗ Not yet.", "bad"),
    "not attempted": ("Not attempted.", "note"),
    "needs a GPU": ("Skipped.", "note"),
}


class Wrong(PlainError):
    """Raised by a check, to say what is wrong in words that the learner can act on."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Wrong(message)


def require_close(actual: Any, expected: Any, case: str, **tolerances: Any) -> None:
    """`case` describes the inputs, as in "With n = 1,000"."""
    result = diff(actual, expected, **tolerances)
    require(result.ok, f"{case}, {result.summary}")


def require_no_denial(returned: object) -> None:
    """For a check that returns its finding, as in `return (out == x).all()`, and does not raise."""
    if isinstance(returned, Diff):
        require(returned.ok, returned.summary)
    flags: Any = returned
    is_flags = str(getattr(flags, "dtype", "")) in ("bool", "torch.bool")
    require(flags.all() if is_flags else flags is not False, "The check returned False.")


@dataclass(frozen=True, repr=False)
class Verdict:
    exercise: str
    status: str
    message: str
    fingerprint: str | None = None  # of the answer, if it is code

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.ok

    def note(self) -> Note:
        return Note(self.message, *_LOOKS[self.status])

    def __repr__(self) -> str:
        return repr(self.note())

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        page = self.note()._repr_html_() + ("" if self.ok else self._help())
        metadata = {"warplab": {"exercise": self.exercise, "status": self.status}}
        if self.fingerprint:  # for `warplab stubs`
            metadata["warplab"]["fingerprint"] = self.fingerprint
        return {"text/html": page, "text/plain": repr(self)}, metadata

    def _help(self) -> str:
        try:
            hints = solution(self.exercise).hints
        except FileNotFoundError:  # an instructor may withhold solutions/
            return ""
        except ValueError as error:
            return Note(str(error), "No hints.")._repr_html_()
        folds = {f"Hint {number}": hint for number, hint in enumerate(hints, 1)}
        folds["Answer"] = f"It is in `solutions/{self.exercise}.md`."
        return "".join(
            f'<details style="margin-left:14px"><summary>{title}</summary>'
            f"{inline_html(text)}</details>"
            for title, text in folds.items()
        )


_listener: ContextVar[list[Verdict] | None] = ContextVar("verdicts", default=None)


@contextmanager
def verdicts_given() -> Iterator[list[Verdict]]:
    """Collects the verdicts of this block, whatever it does with them."""
    given: list[Verdict] = []
    token = _listener.set(given)
    try:
        yield given
    finally:
        _listener.reset(token)


def exercise(
    name: str, stub: str | Collection[str] | Callable[[], Collection[str]] | None = None
) -> Callable[[Callable[..., str]], Callable[..., Verdict]]:
    """Make a check of a function that raises Wrong, or returns a sentence of praise.

    `name` is the exercise's file in solutions/, without `.md`. An answer is "not attempted" if it
    is `...`, raises NotImplementedError, or has the fingerprint `stub`: that of the kernel or
    function as the lesson hands it out. `stub` may be several, or a function that looks them up.
    """

    def stubs() -> Collection[str]:
        return stub() if callable(stub) else [stub] if isinstance(stub, str) else stub or []

    def decorate(check: Callable[..., str]) -> Callable[..., Verdict]:
        @functools.wraps(check)
        def tell(*answers: Any, **named: Any) -> Verdict:
            verdict = judge(*answers, **named)
            if (given := _listener.get()) is not None:
                given.append(verdict)
            return verdict

        def judge(*answers: Any, **named: Any) -> Verdict:
            untouched = Verdict(name, "not attempted", "Edit the cell above, and run both again.")
            given = [*answers, *named.values()]
            for answer in given:
                if reason := failures.why_outdated(answer, cells.running_text()):
                    return Verdict(name, "failed", reason)
            digest = _fingerprint(given[:1])
            if any(answer is ... for answer in given) or digest in stubs():
                return untouched
            try:
                with edits.one_text(), doubts.listening() as heard:
                    praise = check(*answers, **named)
                require_no_denial(praise)
                if isinstance(praise, Verdict) and not praise.ok:  # of a check that it passed on to
                    return Verdict(name, praise.status, praise.message, digest)
                if heard:
                    doubt = f"The result is right this time, but there is a warning. {heard[0]}"
                    return Verdict(name, "failed", doubt, digest)
                return Verdict(name, "passed", "" if praise is None else str(praise))
            except NotImplementedError:
                return untouched
            except NeedsGPU as error:
                return Verdict(name, "needs a GPU", str(error), digest)
            except (Wrong, KernelError, CompileError) as error:
                cause = f"\nThis may be why: {heard[0]}" if heard else ""
                return Verdict(name, "failed", f"{error}{cause}", digest)
            except Exception as error:  # the learner's code may raise anything
                return Verdict(name, "failed", f"{type(error).__name__}: {error}", digest)

        return tell

    return decorate


def _fingerprint(answer: list[Any]) -> str | None:
    # It may not be code, have no source of its own, or include a header that was just broken.
    with suppress(TypeError, OSError, SyntaxError, CompileError):
        return fingerprint(answer)
    return None
