"""The one exception that a kernel's run can raise, and the one warning."""

from typing import Any

Dim3 = tuple[int, int, int]

KINDS = (
    "out-of-bounds",
    "misaligned",
    "race",
    "barrier",
    "timeout",
    "unsupported",
    "launch",
    "host",
)


class KernelError(RuntimeError):
    """A kernel did something wrong, or cannot be run.

    `kind` is one of `KINDS`. `line` is 1-based, in `file`. `block` and `thread` are (x, y, z)
    indices, and `array` names the tensor or array. Each is None where it is not known.

    A failed `assert` and a `trap` have the kind "launch": CUDA reports both as a failed launch.
    The kind "host" is for a mistake in the host code of a whole program.
    """

    def __init__(
        self,
        kind: str,
        message: str,
        *,
        line: int | None = None,
        file: str | None = None,
        block: Dim3 | None = None,
        thread: Dim3 | None = None,
        array: str | None = None,
    ) -> None:
        if kind not in KINDS:
            raise ValueError(f"{kind!r} is not a kind of KernelError; choose from {KINDS}")
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.line = line
        self.file = file
        self.block = block
        self.thread = thread
        self.array = array

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.message), self.__dict__

    def _render_traceback_(self) -> list[str]:
        """Make IPython show the message alone: the emulator's stack tells a learner nothing."""
        return [f"KernelError ({self.kind}): {self.message}"]


class KernelWarning(UserWarning):
    """A kernel ran to its end, but did something that makes its result doubtful.

    `kind` is "undefined", "race" or "compiler". `line` is 1-based, in `file`, or None.
    """

    def __init__(
        self, kind: str, message: str, *, line: int | None = None, file: str | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.line = line
        self.file = file

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.message), self.__dict__
