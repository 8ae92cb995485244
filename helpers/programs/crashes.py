"""Says why a program's host code crashed."""

import signal

from helpers.errors import KernelError
from helpers.programs.mistakes import error_at
from helpers.programs.places import Place
from helpers.programs.process import Request

NULL_REACH = 1 << 16

_CAUSES = {
    signal.SIGFPE: "divided a whole number by zero.",
    signal.SIGABRT: (
        "was aborted. A failed assert does that, and so do an exception that nothing catches, "
        "and malloc or free when they find their memory damaged or freed twice."
    ),
    signal.SIGILL: "ran off the end of a function. Does one lack its return statement?",
}
_CAUSES[signal.SIGTRAP] = _CAUSES[signal.SIGILL]


def crash(
    request: Request, place: Place | None, cause: str | None, advice: str = ""
) -> KernelError:
    """`cause` ends the sentence "The host code ...", if the caller knows better."""
    number, address, _, on_stack = request.words[:4]
    cause = cause or _CAUSES.get(signal.Signals(number)) or _bad_access(address, on_stack, advice)
    return error_at("host", f"The program crashed: its host code {cause}", place)


def _bad_access(address: int, on_stack: int, advice: str) -> str:
    if on_stack:
        return (
            "ran out of stack. Take a large array from malloc or std::vector instead of declaring "
            "it in a function, and check that each recursion ends."
        )
    if address < NULL_REACH:
        return "used a null pointer, or one that was never set."
    return f"used address {address:#x}, which is not its own. Check the index. {advice}".strip()


def killed(number: int) -> KernelError:
    cause = " The system does that when memory runs out." * (number == signal.SIGKILL)
    return KernelError("host", f"The program was ended by signal {number}.{cause}")
