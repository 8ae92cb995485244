"""CUDA's runtime, for a program on the emulator: answers each call that it makes."""

import re
import signal
from collections.abc import Sequence

import numpy as np

from helpers.cuda.source import Source
from helpers.estimating import cards
from helpers.programs import crashes, libraries
from helpers.programs.building import Executable
from helpers.programs.emulated.allocations import Allocations
from helpers.programs.emulated.calls import answers, handlers
from helpers.programs.emulated.copies import Copies
from helpers.programs.emulated.device import Device
from helpers.programs.emulated.launches import Launches
from helpers.programs.emulated.modules import Modules
from helpers.programs.emulated.timeline import Timeline
from helpers.programs.emulated.unfinished import Unfinished
from helpers.programs.mistakes import Code, Mistake, Mistakes, Refusal, error_at
from helpers.programs.process import BadPointer, Process, Request

CARD = "H200"
REGISTER_BYTES = 256  # at the start of a signal's context, on x86-64 and AArch64

# Not time(), which most programs call only for a seed.
_CLOCK = re.compile(
    r"^(clock|clock_gettime|gettimeofday|timespec_get|omp_get_wtime|difftime|ftime|times|getrusage)$"
    r"|chrono.*now"
)
# These still work after a kernel's fault.
_ALWAYS = {"signal", "errorText", "attribute", "deviceFacts", "cudaDeviceReset", "cudaThreadExit"}
_ALWAYS |= {"cudaGetDevice", "cudaGetDeviceCount", "cudaDeviceGetAttribute"}
_ALWAYS |= {"cudaGetLastError", "cudaPeekAtLastError"}


class Runtime:
    def __init__(
        self,
        process: Process,
        mistakes: Mistakes,
        executable: Executable,
        sources: Sequence[Source],
        arch: str,
    ) -> None:
        self._process, self._mistakes = process, mistakes
        self._reads_clock = any(map(_CLOCK.search, executable.imports))
        self._last_errors: dict[int, Code] = {}  # of each thread
        self._request: Request

        def current() -> Request:
            return self._request

        card, sm = cards.find(CARD), int(re.sub(r"\D", "", arch))
        self._allocations = memory = Allocations(process, mistakes.places, current)
        self._unfinished = unfinished = Unfinished(process, memory, mistakes)
        self._timeline = timeline = Timeline(process, mistakes, unfinished, card)
        self._modules = modules = Modules(process, memory, executable, sources, arch)
        launches = Launches(process, mistakes, memory, modules, timeline, unfinished, current)
        copies = Copies(process, memory, modules, timeline, unfinished, current)
        parts = self, Device(process, sm, card), memory, timeline, modules, copies, launches
        self._handlers = {name: handler for part in parts for name, handler in handlers(part)}

    def answer(self, request: Request) -> int:
        name, mistakes, unfinished = request.name, self._mistakes, self._unfinished
        self._request = request
        if name not in self._handlers:
            unfinished.wait()
            message = f"{libraries.unsupported(name)} This program needs a GPU."
            raise error_at("unsupported", message, mistakes.places.find(request.frames))
        self._timeline.host_worked(request.busy_ms)
        if name.startswith("cudaFree"):
            unfinished.wait()
        try:
            result = None if unfinished.fault and name not in _ALWAYS else self._handle(request)
        except Refusal as refusal:
            mistakes.refused(request, str(refusal), refusal.code.name)
            self._last_errors[request.thread] = refusal.code
            return int(refusal.code)
        if unfinished.fault and name not in _ALWAYS:
            mistakes.failed_again(request, unfinished.fault.name)
            self._last_errors[request.thread] = unfinished.fault
            return int(unfinished.fault)
        return result or 0

    def _handle(self, request: Request) -> int | None:
        try:
            return self._handlers[request.name](request.words)
        except BadPointer as bad:
            raise Refusal(
                f"{request.name} was given the address {bad.address:#x}, which is not the host's "
                "to use. For a result, pass a variable's address, with &."
            ) from None

    @answers("cudaPeekAtLastError")
    def peek_at_error(self) -> int:
        code = self._last_errors.get(self._request.thread, Code.cudaSuccess)
        self._mistakes.seen(code.name)
        return int(code)

    @answers("cudaGetLastError")
    def take_error(self) -> int:
        code = self.peek_at_error()
        self._last_errors.pop(self._request.thread, None)
        return code

    @answers("cudaDeviceReset", "cudaThreadExit")
    def reset(self) -> None:
        self._timeline.wait_for_all()
        self._unfinished.fault = None
        self._last_errors.clear()
        self._allocations.free_all()
        self._modules.reset()

    @answers("signal")
    def on_signal(self, number: int, address: int, registers: int) -> int:
        """Gives 1 if the program may go on."""
        request, cause = self._request, None
        if number in (signal.SIGSEGV, signal.SIGBUS):
            if self._unfinished.touched(address, request):
                return 1
            # x86-64 does not tell an address that no host could have, but a register holds it.
            held = self._process.read(registers, REGISTER_BYTES).view(np.uint64).tolist()
            beyond = [word for word in held if word >> 48 and not address]
            causes = map(self._allocations.misuse_by_host, [address, *beyond])
            cause = next(filter(None, causes), None)
        error = crashes.crash(request, self._mistakes.places.find(request.frames), cause)
        self._mistakes.add(Mistake(error, fatal=True))
        return 0

    def finish(self) -> None:
        if self._reads_clock and self._timeline.has_worked:
            self._mistakes.remark(
                "This ran on the emulator. Times from the host's clock say how long that took, "
                "and nothing about the speed of a GPU."
            )
        self._unfinished.finish()
