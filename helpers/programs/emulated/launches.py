"""A program's <<<...>>>: checked as CUDA checks it, and then run on ptxemu."""

import hashlib
import math
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from helpers import hardware, tracing
from helpers.cuda import shapes
from helpers.cuda.arguments import Parameter
from helpers.cuda.variables import unfilled_warnings
from helpers.emulation import run_launch
from helpers.errors import KernelError, LaunchError
from helpers.programs.crashes import NULL_REACH
from helpers.programs.emulated.allocations import Allocations
from helpers.programs.emulated.calls import answers
from helpers.programs.emulated.durations import Durations, identity
from helpers.programs.emulated.modules import Function, Modules
from helpers.programs.emulated.timeline import Timeline
from helpers.programs.emulated.unfinished import Unfinished
from helpers.programs.mistakes import Code, Mistake, Mistakes, Refusal, note, placed, reworded
from helpers.programs.process import BadPointer, Process, Request
from ptxemu import Buffer, Launch, limits
from ptxemu.arguments import pointing
from ptxemu.errors import Dim3
from ptxemu.machine.access import Access
from ptxemu.observers.observer import Observer
from ptxemu.program.linker import WAY_ON

HASHED_A_SECOND = 5e8  # bytes, roughly
SLOW_SECONDS = 10


class _Writes(Observer):
    """The stretch of each allocation that a launch writes. Atomics and flags may be meant for a
    host that is looking on, so they are kept apart."""

    def __init__(self) -> None:
        self.plain: dict[int, tuple[int, int]] = {}
        self.any: set[int] = set()

    def on_access(self, access: Access) -> None:
        if access.space == "global" and access.port.writes:
            for part in access.parts:
                self.any.add(base := part.region.base)
                if not access.port.instruction.strong:
                    start, end = part.offset, part.offset + part.pattern.span + access.port.width
                    low, high = self.plain.get(base, (start, end))
                    self.plain[base] = min(low, start), max(high, end)


class Launches:
    def __init__(
        self,
        process: Process,
        mistakes: Mistakes,
        allocations: Allocations,
        modules: Modules,
        timeline: Timeline,
        unfinished: Unfinished,
        current: Callable[[], Request],
    ) -> None:
        self._process, self._mistakes, self._allocations = process, mistakes, allocations
        self._modules, self._timeline, self._unfinished = modules, timeline, unfinished
        self._current = current
        self._durations = Durations(timeline.card, mistakes)
        self._seconds: dict[Hashable, float] = {}  # that each launch took here the last time
        self._idle: dict[Hashable, bytes] = {}  # memory that a launch was seen to leave as it was
        self._spent = 0.0
        self._count = 0

    @answers("cudaLaunchKernel", "cudaLaunchCooperativeKernel")
    def launch(
        self, address: int, grid: Dim3, block: Dim3, pointers: int, shared: int, stream: int
    ) -> None:
        function = self._modules.function(address)
        self._timeline.stream(stream)
        _check_shape(function, grid, block, shared)
        if self._unfinished.coming:
            return
        self._process.show_output()
        started = time.thread_time()
        try:
            launch = self._prepare(function, grid, block, shared, pointers)
            ms, timeline = 0.0, self._timeline
            if timeline.timed:
                ms = self._durations.ms(launch, function.image.build.ptx, timeline.after_kernel)
            timeline.add(stream, "SMs", ms)
            self._run(launch)
        except KernelError as error:
            self._fail(error)
        self._count += 1
        self._spend(time.thread_time() - started)

    def _spend(self, seconds: float) -> None:
        self._spent, limit = self._spent + seconds, limits.SECONDS.value
        if self._spent - seconds <= SLOW_SECONDS < self._spent <= limit:
            note(
                f"This program is large for the emulator, which has spent {self._spent:.0f} s on "
                f"it and stops at {limit:,g} s. A smaller size, or fewer repeats, is quicker."
            )
        if self._spent > limit:
            raise KernelError(
                "launch",
                f"This program is too long for the emulator: its first {self._count:,} launches "
                f"have used up the limit of {limit:,g} s. Use a smaller size or fewer repeats, or "
                f"raise the limit: {limits.SECONDS.advice(10 * limit)}.",
            )

    def _prepare(
        self, function: Function, grid: Dim3, block: Dim3, shared: int, pointers: int
    ) -> Launch:
        module, image, heap = function.module, function.image, self._allocations.heap
        places = self._process.read(pointers, 8 * len(function.parameters)).view(np.uint64).tolist()
        arguments = [
            (parameter.name, self._argument(parameter, place))
            for parameter, place in zip(function.parameters, places, strict=True)
        ]
        launch = Launch.prepare(
            *(module.build.ptx, image.symbol, grid, block, arguments),
            shared_bytes=shared,
            name=function.name,
            sources=module.files,
        )
        launch = replace(launch, heap=heap, homes=module.homes)
        heap.explain = partial(self._explain, function, launch)
        filled = {symbol for symbol, one in module.blocks.items() if one in self._modules.filled}
        mend = "cudaMemcpyToSymbol({}, values, bytes)"
        launch.warnings.extend(unfilled_warnings(image, function.name, module.files, filled, mend))
        self._allocations.mirror()
        return launch

    def _argument(self, parameter: Parameter, place: int) -> Buffer | bytes:
        value = self._process.read(place, parameter.size).tobytes()
        if parameter.size != 8 or (parameter.ctype and not parameter.is_pointer):
            return value
        pointer = self._allocations.on_device(int.from_bytes(value, "little"))
        return pointing(self._allocations.heap, pointer, parameter.itemsize) or value

    def _run(self, launch: Launch) -> None:
        """A benchmark repeats one launch many times. Once that has left memory as it found it, it
        would again, so it is not run."""
        key, heap = identity(launch), self._allocations.heap
        worth_it = key in self._seconds and self._seconds[key] > 4 * heap.size / HASHED_A_SECOND
        before = _digest(launch) if worth_it and not tracing.tracing() else None
        if before and self._idle.get(key) == before:
            return
        started, writes = time.thread_time(), _Writes()
        printed: list[str] = []
        try:
            run_launch(launch, [writes] * self._allocations.shares, on_print=printed.append)
        finally:
            self._unfinished.print("".join(printed))
        self._seconds[key] = time.thread_time() - started
        if before and not printed and _digest(launch) == before:
            self._idle[key] = before
        self._hand_to_host(writes)

    def _hand_to_host(self, writes: _Writes) -> None:
        for address in writes.any:
            if (block := self._allocations.block_at(address)) is None or block.data is None:
                continue
            if block.mirrors:
                self._process.write(block.mirrors, block.data)
            elif address in writes.plain:
                start, end = writes.plain[address]
                self._unfinished.add(block, address + start, end - start, self._current())

    def _fail(self, error: KernelError) -> None:
        """A fault that a GPU reports lets the program go on, to find its code. Others end it."""
        place = self._mistakes.places.find(self._current().frames, launch=True)
        message = error.message.replace(WAY_ON, "This program needs a GPU.")
        error = reworded(error, placed(message, place, "Launched at"))
        if error.kind == "out-of-bounds":
            code = Code.cudaErrorIllegalAddress
        elif error.kind == "misaligned":
            code = Code.cudaErrorMisalignedAddress
        elif "failed the assertion" in message:
            code = Code.cudaErrorAssert
        else:
            self._unfinished.wait()
            raise error
        self._unfinished.coming = code
        self._mistakes.add(Mistake(error, code.name, fatal=code is not Code.cudaErrorAssert))

    def _explain(self, function: Function, launch: Launch, address: int) -> str | None:
        if block := self._allocations.block_at(address, exactly=False):
            return f"{self._allocations.gone(block)}. Free it after its last use."
        if variable := self._modules.shadowed_by(address):
            return (
                f"the host's stand-in for `{variable.name()}`. Host code cannot take the address "
                "of a __device__ variable: name it in the kernel, or use cudaGetSymbolAddress."
            )
        given = {
            name: int.from_bytes(value, "little")
            for (name, value), parameter in zip(launch.arguments, function.parameters, strict=True)
            if isinstance(value, bytes) and parameter.is_pointer
        }
        name = min(given, key=lambda name: (address - given[name]) % 2**64, default=None)
        if name and not given[name] and 0 <= address < 2**32:
            return f"through `{name}`, which is a null pointer. Did its cudaMalloc succeed?"
        if name and not 0 <= address - given[name] < 2**32:
            name = None
        if self._is_the_hosts(given[name] if name else address):
            what = f"`{name}`, which is a host pointer" if name else "host memory"
            return (
                f"{what}. A kernel cannot reach the host's arrays, or memory from malloc or new. "
                "Allocate with cudaMalloc, copy with cudaMemcpy, and pass that pointer."
            ) + " So too for each pointer inside a struct or an array." * (not name)
        if 0 <= address < NULL_REACH:
            return None
        return f"address {address % 2**64:#x}, which is in no allocation. Was the pointer ever set?"

    def _is_the_hosts(self, address: int) -> bool:
        try:
            return self._process.read(address, 1).size == 1
        except BadPointer:
            return False


def _digest(launch: Launch) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    for one in launch.heap.live() if launch.heap else ():
        digest.update(one.address.to_bytes(8))
        digest.update(memoryview(np.asarray(one.data).data))
    for data in launch.variables.values():
        digest.update(data.data)
    return digest.digest()


def _check_shape(function: Function, grid: Dim3, block: Dim3, shared: int) -> None:
    opening, image = f"The launch of {function.name} failed.", function.image
    code = Code.cudaErrorInvalidValue
    try:
        shapes.parse((grid, block))
        if shared > (most := function.most_dynamic_shared):
            raise Refusal(
                f"{opening} It asks for {shared:,} bytes of dynamic shared memory, and may have "
                f"{most:,}. For more, first call cudaFuncSetAttribute with "
                "cudaFuncAttributeMaxDynamicSharedMemorySize."
            )
        if math.prod(block) <= (image.entry.max_threads or hardware.MAX_THREADS):
            code = Code.cudaErrorLaunchOutOfResources  # only its registers can be too many
        shapes.check_fit(image, math.prod(block), shared, hardware.generation(image.sm))
    except LaunchError as error:
        advice = " To divide and round up, write (n + block - 1) / block." * (0 in grid)
        raise Refusal(f"{opening} {error}{advice}", code) from None
