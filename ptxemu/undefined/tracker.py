"""Keeps a batch's marks up to date, and warns when an undefined value comes to matter: when it
reaches global memory, an address or a branch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import UNITS, Array
from ptxemu.machine.batch import Batch
from ptxemu.machine.regions import Region
from ptxemu.observers.observer import Observer
from ptxemu.program.instruction import Barrier, Collective, Instruction
from ptxemu.syntax.tree import Register
from ptxemu.undefined.marks import (
    Mark,
    Marks,
    assign,
    choose,
    either,
    from_bytes,
    highest,
    overlaid,
    to_bytes,
    wholly,
)
from ptxemu.undefined.origins import Origins, Unset, Unwritten
from ptxemu.undefined.rules import rule_for
from ptxemu.undefined.storage import Storage

if TYPE_CHECKING:
    from ptxemu.machine.access import Access, Part, Port
    from ptxemu.machine.bulk_sides import Side
    from ptxemu.machine.group import Group
    from ptxemu.machine.masks import Mask, Thread
    from ptxemu.program.linker import Routine

_FOLLOWED = ("shared", "local")
_STORES = ("st", "atom", "red")  # their sources are data
_BRANCH, _ADDRESS = "decides a branch", "becomes part of an address"


class Tracker(Observer):
    # Set by the scheduler: the group that is running, and its threads before any guard.
    group: Group
    threads: Mask

    def __init__(self, batch: Batch) -> None:
        self.origins = Origins(batch)
        self._storage: dict[Region, Storage] = {}
        self._loaded: Array | None = None
        self.made: Sequence[Mark | None] = ()  # by the collective that is running, for its outputs

    def storage(self, region: Region) -> Storage:
        if region not in self._storage:
            self._storage[region] = Storage(region)
        return self._storage[region]

    def unset(self, routine: Routine) -> Marks:
        """The marks that a function starts with."""
        return {
            register.slot: wholly(register.type, self.origins.new(Unset(routine), index))
            for index, register in enumerate(routine.nodes[0].live)
        }

    # Registers

    def before_step(self, group: Group, instruction: Instruction) -> None:
        marks = group.undefined
        if marks.keys().isdisjoint(instruction.slots):
            return
        guard = marks.get(instruction.guard_register.slot) if instruction.guard_register else None
        chosen = group.mask.where(instruction.guard(group)) if instruction.guard else group.mask
        if instruction.addresses or not instruction.writes:
            self._check_effect(group, instruction, guard, chosen)
            return
        inputs = {
            register: marks[register.slot]
            for register in instruction.reads
            if register.slot in marks
            and (register is not instruction.guard_register or register in instruction.sources)
        }
        outputs = rule_for(instruction.opcode)(group, instruction, inputs) if inputs else {}
        for register in instruction.writes:
            mark, old = outputs.get(register), marks.get(register.slot)
            if chosen is not group.mask:
                mark = choose(chosen.bits, mark, old) if chosen else old
            if guard:
                mark = either(mark, wholly(register.type, guard.origin))
            assign(marks, register.slot, mark, group.mask)

    def _check_effect(
        self, group: Group, instruction: Instruction, guard: Mark | None, chosen: Mask | None
    ) -> None:
        if guard:
            self.origins.report(guard.origin, group.mask.bits, group.blame(instruction), _BRANCH)
        if chosen and instruction.addresses:
            steering = [] if instruction.name in _STORES else instruction.sources
            self._check(group, instruction, [*instruction.addresses, *steering], chosen, _ADDRESS)

    def before_end(self, group: Group) -> None:
        """Check what steers the threads at the end of their node."""
        node, end = group.node, group.node.end
        if node.condition_register:
            branch = end or node.targets[0].instructions[-1]
            self._check(group, branch, [node.condition_register], group.mask, _BRANCH)
        going = group.mask.where(node.condition(group)) if node.condition else group.mask
        if not (end and going):
            return
        steering, outcome = end.sources, _BRANCH
        if isinstance(end.action, Collective):
            steering = [*end.addresses, *steering[len(end.action.inputs) :]]
            outcome = _ADDRESS if end.addresses else "becomes the mask of a warp instruction"
            going = going if end.action.addressing is None else going.where(end.action.addressing)
        elif isinstance(end.action, Barrier):
            steering, outcome = steering[: -1 if end.action.vote else None], "chooses a barrier"
        if going:
            self._check(group, end, steering, going, outcome)

    def _check(
        self,
        group: Group,
        instruction: Instruction,
        registers: Iterable[Register | None],
        threads: Mask,
        outcome: str,
    ) -> None:
        for mark in group.marks_of(registers):
            if mark:
                self.origins.report(mark.origin, threads.bits, group.blame(instruction), outcome)

    # Memory

    def on_access(self, access: Access) -> None:
        group, port = self.group, access.port
        if access.space not in _FOLLOWED and not group.undefined:
            return
        instruction, marked = port.instruction, None
        if instruction.name in _STORES and group.undefined:
            marked = self._operands(access)
        if port.kind == "atomic":
            self._deliver(access, self._update(access, marked))
        elif port.writes:
            self._store(access, marked)
        elif isinstance(instruction.action, Collective):
            self._loaded = self._load(access)
        elif (marked := self._load(access)) is not None or group.undefined:
            self._deliver(access, marked)

    def loaded(self) -> Array | None:
        """The marks of the bytes that a collective has just loaded."""
        marked, self._loaded = self._loaded, None
        return marked

    def store(self, group: Group, port: Port, addresses: Array | None, marked: Array) -> None:
        """Give marks to the bytes that a collective has just stored."""
        for access in port.locate(group, group.mask, addresses):
            self._store(access, marked)

    def origins_in(
        self, read: Instruction, reader: Thread, region: Region, places: Array
    ) -> Array | None:
        """For a transfer's read of these bytes of a shared array: each one's origin, or 0. None
        if all are defined."""
        if (marked := self.storage(region).marks_at(places)) is None:
            return None
        fresh = self.origins.of(Unwritten(read, region, False), places % region.stride, reader)
        return np.where(marked > 0xFF, marked >> 8, fresh * (marked != 0))

    def check_copied(self, copy: Instruction, issuer: Thread, source: Side) -> None:
        if (found := self.origins_in(copy, issuer, source.region, source.places)) is not None:
            origin = np.zeros(self.threads.shape, np.int64)
            origin[issuer] = found[(found != 0).argmax()]
            self.origins.report(origin, origin != 0, copy, "is sent on by a bulk copy")

    def _operands(self, access: Access) -> Array | None:
        port = access.port
        if not any(marks := self.group.marks_of(port.instruction.sources)):
            return None
        if port.kind == "atomic":
            return overlaid(to_bytes([mark], port.width) for mark in marks)
        return to_bytes(marks, port.width // len(marks))

    def _load(self, access: Access) -> Array | None:
        if access.space not in _FOLLOWED:
            return None
        result = None
        for part in access.parts:
            if (marked := self.storage(part.region).read(part, access.port.width)) is not None:
                marked = self._with_origins(marked, access.port, part)
                result = overlaid([result, marked])
        return result

    def _with_origins(self, marked: Array, port: Port, part: Part) -> Array:
        """Bytes that have no origin are unwritten, and this is the read that they come from."""
        read = Unwritten(self.group.blame(port.instruction), part.region, port.space == "param")
        unwritten = (marked != 0) & (marked <= 0xFF)
        first = part.offset + part.pattern.distances + unwritten.argmax(axis=3)
        return marked | (self.origins.new(read, first) << 8)[..., None] * unwritten

    def _store(self, access: Access, marked: Array | None) -> None:
        for part in access.parts:
            if access.space in _FOLLOWED:
                self.storage(part.region).define(part, access.port.width)
            if marked is not None:
                self._spread(access.port, part, marked)

    def _spread(self, port: Port, part: Part, marked: Array) -> None:
        """Let the undefined bytes among these reach memory."""
        origin, mask = highest(marked) >> 8, part.pattern.mask
        if part.region.space in _FOLLOWED:
            self.storage(part.region).write(part, marked, origin != 0)
        elif spoilt := mask.where(origin != 0):
            byte = part.offset + mask.value_of(part.pattern.distances, spoilt.first())
            outcome = f"reaches `{part.region.extent_of(byte, byte).name}` in global memory"
            self.origins.report(origin, mask.bits, self.group.blame(port.instruction), outcome)

    def _update(self, access: Access, operands: Array | None) -> Array | None:
        """Follow an atomic. Returns the marks of what the threads find."""
        found, modifiers = self._load(access), access.port.instruction.opcode.split(".")
        if "exch" in modifiers:
            self._store(access, operands)
            return found
        if (marked := overlaid([found, operands])) is None:
            return None
        if not {"and", "or", "xor"} & {*modifiers}:  # any bit may affect any other
            worst = highest(marked)[..., None]
            marked = ((worst | 0xFF) * (worst != 0)).repeat(access.port.width, axis=3)
        for part in access.parts:
            self._spread(access.port, part, marked)
        if operands is not None:  # a thread may find what another has just put there
            return self._load(access)
        if "and" in modifiers or "or" in modifiers:  # as cooperative groups reset their barriers
            instruction = access.port.instruction
            (register,) = instruction.sources
            value = self.group.registers[register.slot] if register else instruction.literals[0]
            bits = value.view(UNITS[access.port.width])
            for part in access.parts:
                self.storage(part.region).define_bits(part, ~bits if "and" in modifiers else bits)
        return found

    def _deliver(self, access: Access, marked: Array | None) -> None:
        """Give the instruction's targets the marks of what it read."""
        instruction, marks = access.port.instruction, self.group.undefined
        if not (targets := instruction.targets):
            return
        size = access.port.width // len(targets)
        items = [None] * len(targets) if marked is None else from_bytes(marked, size)
        for register, mark in zip(targets, items, strict=True):
            if not register:
                continue
            if mark and register.type.size < size:
                mark = wholly(register.type, mark.origin)
            elif mark and register.type.size > size:
                signed = instruction.opcode.rpartition(".")[2].startswith("s")
                bits = mark.bits.view(f"i{size}") if signed else mark.bits
                mark = Mark(bits.astype(UNITS[register.type.size]), mark.origin)
            if access.pattern.mask is not self.threads:
                mark = choose(access.pattern.mask.bits, mark, marks.get(register.slot))
            assign(marks, register.slot, mark, self.threads)
