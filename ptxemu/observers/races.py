"""Reports two threads that touch one byte, one of them writing, in no set order.

Order comes from barriers, `__syncwarp`, waits for copies, and signals. A signal is an atomic or
volatile write that another thread waits for, or in a kernel with a fence, any atomic whose result
is used. Between blocks only a signal gives order, and a write needs a fence before it.
"""

from dataclasses import replace

import numpy as np

from ptxemu.datatypes import WARP, Array, split
from ptxemu.errors import KernelError
from ptxemu.machine.access import Access
from ptxemu.machine.barriers import BARRIERS
from ptxemu.machine.batch import Batch
from ptxemu.machine.masks import Mask
from ptxemu.machine.regions import Region
from ptxemu.observers.clocks import Clocks, somewhere_near
from ptxemu.observers.copies import Copies
from ptxemu.observers.global_ledger import GlobalLedger, GlobalRace
from ptxemu.observers.global_race_faults import global_race_fault
from ptxemu.observers.history import Stamps, Visit
from ptxemu.observers.ledger import Ledger, Race
from ptxemu.observers.observer import Observer
from ptxemu.observers.race_faults import race_fault
from ptxemu.observers.shadow import Touch
from ptxemu.observers.signals import Signals
from ptxemu.program.instruction import Instruction
from ptxemu.program.linker import Program
from ptxemu.program.roles import roles_of

_CLUSTER_BARRIER = BARRIERS  # to the clocks, it is one more after a block's own


class RaceChecker(Observer):
    """Watches one launch. With `warns`, a race is a warning, and the launch goes on."""

    _clocks: Clocks
    _signals: Signals

    def __init__(self, program: Program, warns: bool = False) -> None:
        self._roles, self._warns = roles_of(program), warns
        self._reported: set[Instruction] = set()
        self._tensors: dict[Region, GlobalLedger] = {}

    def on_batch(self, batch: Batch) -> None:
        if not hasattr(self, "batch"):
            self._begin_launch(batch)
        super().on_batch(batch)
        self._clocks, self._copies = Clocks(batch.shape, self._clocks.now), Copies(batch.shape)
        self._ledgers: dict[Region, Ledger] = {}
        self._in_global = False  # whether a tensor that may be written was touched since a barrier
        self._signals.begin_batch(batch, self._clocks)
        for ledger in self._tensors.values():
            ledger.begin_batch(batch, self._clocks)

    def _begin_launch(self, batch: Batch) -> None:
        launch, memory, written = batch.launch, batch.memory, self._roles.written
        self._clocks, self._signals = Clocks(batch.shape), Signals(launch.warps_per_block)
        threads = launch.blocks * launch.warps_per_block * WARP
        self._stamps = Stamps(threads, len(launch.program.instructions))
        tensors = {
            parameter: memory.region_at(int(memory.region_of(parameter, 0).data.view(np.int64)[0]))
            for parameter, (_, value) in zip(
                launch.program.entry.parameters, launch.arguments, strict=True
            )
            if not isinstance(value, bytes)
        }
        if launch.heap and written and not written <= tensors.keys():
            written = None  # it writes through a pointer in a struct, which may point anywhere
        self._only_read = set(tensors.values()) - {
            region for name, region in tensors.items() if written is None or name in written
        }

    def on_full_barrier(self) -> None:
        self._ledgers, self._in_global = {}, False
        self._clocks.meet_all()

    def on_barrier(self, number: int, arrived: Array, waited: Array, done: Array) -> None:
        alive = self.batch.alive.in_warp
        whole = done & (arrived == alive).all(axis=1)  # then it also follows the warps that exited
        self._clocks.arrive(number, arrived | whole[:, None])
        self._clocks.leave(number, waited)
        self._clocks.reset(number, done)

    def on_meeting(self, mask: Mask, members: Array, orders_memory: bool) -> None:
        if self._ledgers or self._in_global:
            self._clocks.meet(mask, members, orders_memory)

    def on_fence(self, mask: Mask, scope: str) -> None:
        if scope != "cta" and self._roles.listens:
            self._signals.fence(mask)

    def on_cluster_arrival(self, mask: Mask, releases: bool) -> None:
        if releases:
            self._clocks.arrive(_CLUSTER_BARRIER, mask.in_warp)
            self._signals.fence(mask)
        self._signals.note_cluster(mask, self.batch.launch.cluster_size, releases=True)

    def on_cluster_wait(self, mask: Mask) -> None:
        self._clocks.leave(_CLUSTER_BARRIER, mask.in_warp)
        self._signals.note_cluster(mask, self.batch.launch.cluster_size, releases=False)

    def on_commit(self, mask: Mask) -> None:
        self._copies.commit(mask)

    def on_wait(self, mask: Mask, pending: int) -> None:
        for touch in self._copies.finish(mask, pending):
            self._ledger(touch).add(replace(touch, time=self._clocks.now), touch.footprint)

    def on_access(self, access: Access) -> None:
        port, roles = access.port, self._roles
        if access.space not in ("shared", "global") or access.pattern.owners is not None:
            return
        instruction, kind = port.instruction, port.kind
        if kind == "async":
            kind = "store" if access.space == "shared" else "load"
        kind = roles.kind(instruction, kind)
        if access.space == "global":
            self._check_global(access, kind)
        elif kind != "peek" and instruction not in roles.waits:
            self._check_shared(access, kind)
        if instruction.strong and roles.listens:
            self._signal(access, releases=kind == "atomic")

    def on_end(self) -> None:
        super().on_end()
        self._tensors, self._only_read = {}, set()

    def _signal(self, access: Access, releases: bool) -> None:
        instruction, roles, mask = access.port.instruction, self._roles, access.pattern.mask
        opcode, acquires = instruction.opcode, instruction in roles.listens
        if opcode.startswith("cp.async.mbarrier"):
            self._copies.tie(access, self._clocks.now)
        elif opcode.startswith(("mbarrier.test_wait", "mbarrier.try_wait")):
            for touch in self._copies.finish_tied(access):
                self._ledger(touch).add(touch, touch.footprint)
        if access.space == "global" and (releases or acquires):
            if (".release" in opcode or ".acq_rel" in opcode) and ".cta" not in opcode:
                self._signals.fence(mask)
            self._signals.note(access, releases, acquires)
        if roles.fences or roles.waits:
            place = _place(access)
            if hears := instruction in roles.waits or (acquires and roles.fences):
                self._clocks.observe(place, mask.in_warp)
            if releases:
                self._clocks.signal(place, mask.in_warp)
            if hears and releases:
                self._clocks.queue(mask.in_warp)

    def _report(self, instruction: Instruction, fault: KernelError) -> None:
        if not self._warns:
            raise fault from None
        self._reported.add(instruction)
        self.batch.launch.warn("race", fault.message, fault.file, fault.line)

    def _check_global(self, access: Access, kind: str) -> None:
        instruction, values = access.port.instruction, access.values if kind == "store" else None
        for part in access.parts:
            region = part.region
            if region in self._only_read and not access.port.writes:
                continue
            if region not in self._tensors:
                self._only_read.discard(region)
                ledger = GlobalLedger(region, self._stamps, self._signals, self._roles)
                ledger.begin_batch(self.batch, self._clocks)
                self._tensors[region] = ledger
            self._in_global = True
            first_thread = self.batch.blocks.start * self.batch.shape[1] * WARP
            where = part.pattern, part.offset, access.port.width, first_thread
            replicated = self._roles.triton and kind == "load"
            visit = Visit(kind, instruction, *where, self._clocks.now, replicated)
            try:
                self._tensors[region].visit(visit, values, instruction not in self._reported)
            except GlobalRace as race:
                self._report(instruction, global_race_fault(self.batch, region, visit, race))
                self._tensors[region].visit(visit, values, check=False)

    def _ledger(self, touch: Touch) -> Ledger:
        region = touch.part.region
        if region not in self._ledgers:
            self._ledgers[region] = Ledger(region, self.batch.shape, self._clocks)
        return self._ledgers[region]

    def _check_shared(self, access: Access, kind: str) -> None:
        port, values = access.port, access.values if kind == "store" else None
        for part in access.parts:
            touch = Touch(kind, port.instruction, part, port.width, self._clocks.now)
            ledger, footprint, repeats = self._ledger(touch), touch.footprint, None
            try:
                if port.instruction not in self._reported:
                    self._copies.check(touch, footprint, values)
                    repeats = ledger.check(touch, footprint, values)
                    # Triton's copies of a sum may differ by a rounding, since each lane fuses its
                    # own product into it. They do on a GPU too, and Triton takes any of them.
                    if values is not None and not self._roles.triton:
                        self._check_sharers(touch, values)
            except Race as race:
                self._report(port.instruction, race_fault(self.batch, touch, race))
            if port.kind == "async":
                self._copies.start(touch, footprint)
            else:
                ledger.add(touch, footprint, repeats)

    def _check_sharers(self, touch: Touch, values: Array) -> None:
        """Threads that store to one address in one instruction must store one value."""
        first, second = touch.sharers
        if not first.size or values.size == 1:
            return
        flat = np.broadcast_to(values, self.batch.shape).reshape(-1)
        unit = f"u{min(touch.width, 8)}"
        differ = (split(flat[first], unit) != split(flat[second], unit)).any(axis=1)
        if differ.any():
            pair, threads = differ.argmax(), self.batch.shape[1] * 32
            block, thread = divmod(int(second[pair]), threads)
            pattern = touch.part.pattern
            offset = pattern.mask.value_of(pattern.distances, (block, *divmod(thread, 32)))
            other = int(first[pair]) % threads, touch.instruction.number, "store"
            raise Race(block, thread, offset + touch.part.offset, touch.width, *other)


def _place(access: Access) -> int | None:
    """Where a signal is given or heard, as `Clocks` takes it."""
    if len(access.parts) > 1:
        return None
    return somewhere_near(access.address) if access.pattern.span else access.address & -8
