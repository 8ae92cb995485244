"""The errors that a learner meets."""

from ptxemu import KernelError, KernelWarning

__all__ = [
    "ArgumentError",
    "CompileError",
    "KernelError",
    "KernelWarning",
    "LaunchError",
    "LimitError",
    "NeedsGPU",
]


class PlainError(Exception):
    """An error whose message says it all, so IPython shows it without a stack."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class CompileError(PlainError):
    """The compiler refused a kernel. `line` is 1-based in `file`; `log` is all that it said."""

    def __init__(
        self, message: str, line: int | None = None, file: str | None = None, log: str = ""
    ) -> None:
        super().__init__(message)
        self.line = line
        self.file = file
        self.log = log


class NeedsGPU(PlainError, RuntimeError):
    """Only a GPU can do this. Experiments and exercises show it as a note and go on."""


class LimitError(PlainError, ValueError):
    """A setting breaks a limit of the hardware or the kernel. Experiments show it as a note."""


class LaunchError(KernelError, LimitError):
    """A launch that no GPU of this kind would accept."""


class ArgumentError(KernelError, TypeError):
    """The arguments of a launch do not match the kernel's parameters."""
