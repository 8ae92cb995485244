"""Listens to a program that runs on a GPU, where CUDA itself answers its calls."""

from helpers.programs import crashes
from helpers.programs.mistakes import Mistake, Mistakes, error_at
from helpers.programs.process import Process, Request

TO_THE_EMULATOR = (
    "For the cause, run it on the emulator: inside `with trace():`, or with WARPLAB_DEVICE=cpu."
)

# After these, every call fails: the name of the code -> (kind, what the kernel did).
_FAULTS = {
    "cudaErrorIllegalAddress": ("out-of-bounds", "touched memory that is not the device's"),
    "cudaErrorMisalignedAddress": ("misaligned", "made a misaligned access"),
    "cudaErrorInvalidAddressSpace": ("out-of-bounds", "used the wrong kind of memory"),
    "cudaErrorHardwareStackError": ("out-of-bounds", "overflowed its stack"),
    "cudaErrorIllegalInstruction": ("unsupported", "ran an illegal instruction"),
    "cudaErrorLaunchTimeout": ("timeout", "ran for longer than the display driver allows"),
    "cudaErrorLaunchFailure": ("launch", "crashed"),
    "cudaErrorAssert": ("launch", "failed an assert"),
}


class Watcher:
    def __init__(self, process: Process, mistakes: Mistakes) -> None:
        self._process, self._mistakes = process, mistakes
        self._faults: set[str] = set()

    def answer(self, request: Request) -> int:
        mistakes, name = self._mistakes, request.name
        if name == "signal":
            advice = f"Is it a device pointer? {TO_THE_EMULATOR}"
            error = crashes.crash(request, mistakes.places.find(request.frames), None, advice)
            mistakes.add(Mistake(error, fatal=True))
            return 0
        code = self._process.string(request.words[1])
        if code in _FAULTS and code not in self._faults:
            self._faults.add(code)
            kind, deed = _FAULTS[code]
            when = "when the program ended" if name == "exit" else "at a later call"
            message = f"A kernel {deed}, and CUDA reported {code} {when}. {TO_THE_EMULATOR}"
            error = error_at(kind, message, mistakes.places.find(request.frames))
            mistakes.add(Mistake(error, code, fatal=code != "cudaErrorAssert"))
        if name in ("cudaGetLastError", "cudaPeekAtLastError"):
            mistakes.seen(code)
        elif code in _FAULTS:
            mistakes.failed_again(request, code)
        elif name != "exit":
            what = "The launch" if "Launch" in name else name
            mistakes.refused(request, f"{what} failed. {TO_THE_EMULATOR}", code)
        return 0

    def finish(self) -> None:
        pass
