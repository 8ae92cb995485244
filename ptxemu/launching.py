"""Runs a kernel: checks the launch, cuts the grid into batches, and runs each to its end."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from warnings import warn as issue_warning

import numpy as np

from ptxemu import limits
from ptxemu.arguments import Argument, Buffer, copied
from ptxemu.datatypes import WARP, Array
from ptxemu.errors import Dim3, KernelError, KernelWarning
from ptxemu.heap import Heap
from ptxemu.limits import MAX_BLOCK, MAX_GRID, MAX_SHARED_BYTES, MAX_THREADS_PER_BLOCK
from ptxemu.machine.batch import Batch
from ptxemu.machine.console import Console
from ptxemu.machine.masks import MaskTable
from ptxemu.machine.memory import Memory
from ptxemu.machine.regions import round_up
from ptxemu.machine.scheduler import Scheduler
from ptxemu.machine.watchdog import Watchdog
from ptxemu.observers.accumulators import Accumulators
from ptxemu.observers.hopper_races import HopperRaces
from ptxemu.observers.observer import Observer
from ptxemu.observers.races import RaceChecker
from ptxemu.program.linker import Program, link
from ptxemu.syntax.entries import declared_shape
from ptxemu.syntax.names import function_name, of_file
from ptxemu.variables import values_of

# A batch is large enough to hide Python's overhead, and small enough to stay in the CPU's caches.
BATCH_THREADS = 1 << 15
BATCH_SHARED_BYTES = 1 << 21
BATCH_LOCAL_BYTES = 1 << 26
BATCH_THREADS_WITH_CAS = 1 << 10  # one thread wins each turn of a retry loop, and the rest go round

Shape = int | Sequence[int]


@dataclass(frozen=True)
class Launch:
    """A kernel with its shape and arguments, ready to run."""

    program: Program
    name: str
    grid: Dim3
    block: Dim3
    shared_bytes: int
    arguments: Sequence[Argument]
    variables: dict[str, Array]
    sources: Mapping[str, str]
    warnings: list[KernelWarning] = field(default_factory=list)  # of its run
    heap: Heap | None = None  # what a whole program has allocated
    homes: Mapping[str, int] = field(default_factory=dict)  # the variables that lie in it

    @classmethod
    def prepare(
        cls,
        ptx: str,
        entry: str,
        grid: Shape,
        block: Shape,
        arguments: Sequence[tuple[str, Buffer | Array | bytes]],
        *,
        shared_bytes: int = 0,
        name: str | None = None,
        sources: Mapping[str, str] | None = None,
        sampled: bool = False,
    ) -> Self:
        """`sources` maps file names to text. An instruction's line is the innermost among them.
        A launch that is only `sampled` may have any size."""
        name, sources = name or function_name(entry), sources or {}
        try:
            program = link(ptx, entry, tuple(sources))
        except KernelError as error:
            raise _placed(error, name, sources) from None
        values = [(n, Buffer.of(v) if isinstance(v, np.ndarray) else v) for n, v in arguments]
        variables = values_of(ptx) if program.variables("global", "const") else {}
        shapes = _dim3(grid, "grid", MAX_GRID), _dim3(block, "block", MAX_BLOCK)
        launch = cls(program, name, *shapes, shared_bytes, values, variables, sources)
        launch._check_arguments()
        launch._check_block()
        if not sampled:
            launch._check_size()
        return launch

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def cluster(self) -> Dim3:
        x, y, z = declared_shape(self.program.kernel, "reqnctapercluster") or (1, 1, 1)
        return x, y, z

    @cached_property
    def cluster_size(self) -> int:
        return math.prod(self.cluster)

    @property
    def threads_per_block(self) -> int:
        return math.prod(self.block)

    @property
    def warps_per_block(self) -> int:
        return -(-self.threads_per_block // WARP)

    @property
    def block_shared_bytes(self) -> int:
        return self.shared_bytes + sum(v.size for v in self.program.variables("shared"))

    def copy(self) -> Self:
        """The same launch on a copy of its memory as it is now."""
        variables = {name: data.copy() for name, data in self.variables.items()}
        heap = self.heap.copy() if self.heap else None
        arguments = copied(self.arguments, heap)
        return replace(self, arguments=arguments, variables=variables, warnings=[], heap=heap)

    def warn(self, kind: str, message: str, file: str | None, line: int | None) -> None:
        """Note a KernelWarning. Of one kind at one line, only the first is kept."""
        if not any((old.kind, old.file, old.line) == (kind, file, line) for old in self.warnings):
            message += _place(self.name, self.sources, file, line)
            self.warnings.append(KernelWarning(kind, message, line=line, file=file))

    def batches(self) -> Sequence[range]:
        threads = self.warps_per_block * WARP
        local = sum(variable.size for variable in self.program.variables("local"))
        retries = any(".cas." in instruction.opcode for instruction in self.program.instructions)
        size = min(
            (BATCH_THREADS_WITH_CAS if retries else BATCH_THREADS) // threads,
            BATCH_SHARED_BYTES // max(self.block_shared_bytes, 1),
            BATCH_LOCAL_BYTES // max(local * threads, 1),
        )
        starts = range(0, self.blocks, max(size - size % self.cluster_size, self.cluster_size))
        return [range(start, min(start + starts.step, self.blocks)) for start in starts]

    def run(
        self,
        observers: Sequence[Observer] = (),
        *,
        progress: Callable[[float], None] | None = None,
        batches: Sequence[range] | None = None,
        replay: bool = False,
        races: str | None = None,
        on_warning: Callable[[KernelWarning], None] = issue_warning,
        on_print: Callable[[str], object] | None = None,
    ) -> None:
        """Run in place. `progress` is told the fraction done. A replay is neither checked for
        races nor allowed to print or warn. With `races="warn"`, a race is only a warning."""
        batches = [self._in_whole_clusters(blocks) for blocks in batches or self.batches()]
        memory, console = Memory(self), Console()
        watchdog = Watchdog(sum(map(len, batches)), progress)
        if not replay:
            checkers = [RaceChecker, *([HopperRaces, Accumulators] * self.program.is_hopper)]
            warns = limits.race_policy(races) == "warn"
            observers = [*(checker(self.program, warns) for checker in checkers), *observers]
        masks = MaskTable((0, 0, 0))
        try:
            with np.errstate(all="ignore"):
                for blocks in batches:
                    if len(blocks) != masks.shape[0]:
                        masks = MaskTable((len(blocks), self.warps_per_block, WARP))
                    batch = Batch(self, blocks, masks, memory, observers, watchdog, console)
                    memory.begin_batch(batch.shape)
                    watchdog.begin_batch(len(blocks))
                    for observer in observers:
                        observer.on_batch(batch)
                    Scheduler(batch).run()
                    watchdog.end_batch()
        except KernelError as error:
            raise _placed(error, self.name, self.sources) from None
        finally:
            for observer in observers:
                observer.on_end()
            if not replay and console.text:
                (on_print or sys.stdout.write)(console.text)
            for warning in [] if replay else self.warnings:
                on_warning(warning)

    def _in_whole_clusters(self, blocks: range) -> range:
        """A block cannot run without the rest of its cluster. A sample lists whole ones."""
        if (size := self.cluster_size) == 1 or not isinstance(blocks, range):
            return blocks
        return range(blocks.start - blocks.start % size, round_up(blocks.stop, size))

    def _check_arguments(self) -> None:
        parameters = self.program.entry.parameters
        if len(parameters) != len(self.arguments):
            counts = f"takes {len(parameters)} arguments, and got {len(self.arguments)}"
            raise KernelError("launch", f"{self.name} {counts}.")
        for parameter, (name, value) in zip(parameters, self.arguments, strict=True):
            if not isinstance(value, Buffer | bytes):
                raise TypeError(f"`{name}` must be an array or bytes, not {type(value).__name__}.")
            if parameter.size != (
                size := len(value) if isinstance(value, bytes) else 8 + len(value.suffix)
            ):
                sizes = f"takes {parameter.size} bytes, and got {size}"
                raise KernelError("launch", f"In {self.name}, `{name}` {sizes}.")

    def _check_block(self) -> None:
        kernel = self.program.kernel
        if any(blocks % size for blocks, size in zip(self.grid, self.cluster, strict=True)):
            sizes = f"{self.grid} is not a whole number of its clusters of {self.cluster}"
            raise KernelError("launch", f"In {self.name}, the grid {sizes}.")
        if (required := declared_shape(kernel, "reqntid")) and required != self.block:
            raise KernelError("launch", f"{self.name} needs blocks of {required} threads.")
        bound = declared_shape(kernel, "maxntid") or MAX_BLOCK
        most = min(MAX_THREADS_PER_BLOCK, math.prod(bound))
        if self.threads_per_block > most:
            sizes = f"at most {most:,} threads, not {self.threads_per_block:,}"
            raise KernelError("launch", f"A block of {self.name} can have {sizes}.")
        if self.shared_bytes < 0 or self.block_shared_bytes > MAX_SHARED_BYTES:
            sizes = (
                f"0 to {MAX_SHARED_BYTES:,} bytes of shared memory, not {self.block_shared_bytes:,}"
            )
            raise KernelError("launch", f"A block can have {sizes}.")

    def _check_size(self) -> None:
        per_block, limit = self.warps_per_block * WARP, limits.THREADS.value
        if (threads := self.blocks * per_block) > limit:
            raise KernelError(
                "launch",
                f"This launch of {self.name} is too large for the emulator: it has {threads:,} "
                f"threads, counted in whole warps, and the limit is {int(limit):,}. Up to "
                f"{int(limit // per_block):,} such blocks fit. Use a smaller size, or raise the "
                f"limit: {limits.THREADS.advice(threads)}.",
            )


def launch(
    ptx: str,
    entry: str,
    grid: Shape,
    block: Shape,
    arguments: Sequence[tuple[str, Buffer | Array | bytes]],
    *,
    shared_bytes: int = 0,
    sources: Mapping[str, str] | None = None,
    observers: Sequence[Observer] = (),
) -> None:
    """Run a kernel on NumPy arrays, in place. Each argument is (name, array or bytes)."""
    prepared = Launch.prepare(
        ptx, entry, grid, block, arguments, shared_bytes=shared_bytes, sources=sources
    )
    prepared.run(observers)


def _dim3(shape: Shape, what: str, most: Dim3) -> Dim3:
    sizes = [int(size) for size in np.atleast_1d(shape)]
    if not 1 <= len(sizes) <= 3 or not all(1 <= n <= m for n, m in zip(sizes, most, strict=False)):
        raise KernelError("launch", f"A {what} is from (1, 1, 1) to {most}, not {shape}.")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def source_line(sources: Mapping[str, list[str]], file: str | None, line: int | None) -> str:
    lines = sources.get(file or "", [])
    return lines[line - 1].strip() if line and line <= len(lines) else ""


def _place(name: str, sources: Mapping[str, str], file: str | None, line: int | None) -> str:
    """The end of a message: the kernel's name, and the line of source."""
    place = f"\nIn {name}" + (f", line {line}{of_file(file)}" if line else "")
    text = source_line({f: t.split("\n") for f, t in sources.items()}, file, line)
    return place + (f":\n    {text}" if text else ".")


def _placed(error: KernelError, name: str, sources: Mapping[str, str]) -> KernelError:
    """The same error, with the kernel's name and the line of source in its message."""
    message = error.message + _place(name, sources, error.file, error.line)
    where = {key: getattr(error, key) for key in ("line", "file", "block", "thread", "array")}
    return KernelError(error.kind, message, **where)
