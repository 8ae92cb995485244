"""Threads that are at the same instruction, with their registers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ptxemu.datatypes import PRED, Array, blend, uniform
from ptxemu.errors import KernelError
from ptxemu.machine.masks import Mask, Thread
from ptxemu.machine.regions import POISON
from ptxemu.program.flow import Node
from ptxemu.program.instruction import Instruction
from ptxemu.syntax.tree import Function, Register, Variable
from ptxemu.undefined.marks import Mark, Marks, assign, choose

if TYPE_CHECKING:
    from ptxemu.machine.batch import Batch
    from ptxemu.program.linker import Routine

Registers = dict[int, Array]


@dataclass(frozen=True)
class Frame:
    """A call under way."""

    call: Node
    callee: Routine
    registers: Registers  # the caller's
    undefined: Marks


@dataclass(eq=False, slots=True)
class Group:
    """Each group has its own registers, so an instruction never needs to spare idle lanes: what
    it computes for them is dropped when groups merge."""

    batch: Batch
    node: Node
    mask: Mask
    registers: Registers
    frames: tuple[Frame, ...] = ()
    undefined: Marks = field(default_factory=dict)

    @property
    def key(self) -> tuple[int, ...]:
        """Groups run in this order, and merge when it is equal."""
        if not self.frames:
            return (self.node.order,)
        calls = (n for frame in self.frames for n in (frame.call.order, frame.callee.number))
        return (*calls, self.node.order)

    def part(self, mask: Mask) -> Group:
        registers, undefined = self.registers.copy(), self.undefined.copy()
        return Group(self.batch, self.node, mask, registers, self.frames, undefined)

    def absorb(self, other: Group) -> None:
        bits, self.mask = self.mask.bits, self.mask.union(other.mask)
        self.registers = _merged(self.node, bits, self.registers, other.registers)
        self.undefined = self._merged_marks(self.node, bits, self.undefined, other.undefined)
        self.frames = tuple(
            mine
            if mine is theirs
            else replace(
                mine,
                registers=_merged(mine.call, bits, mine.registers, theirs.registers),
                undefined=self._merged_marks(mine.call, bits, mine.undefined, theirs.undefined),
            )
            for mine, theirs in zip(self.frames, other.frames, strict=True)
        )

    def _merged_marks(self, node: Node, bits: Array, mine: Marks, theirs: Marks) -> Marks:
        merged: Marks = {}
        for slot in (register.slot for register in node.live) if mine or theirs else ():
            a, b = mine.get(slot), theirs.get(slot)
            if a is not b:
                assign(merged, slot, choose(bits, a, b), self.mask)
            elif a:
                merged[slot] = a
        return merged

    def marks_of(self, registers: Iterable[Register | None]) -> list[Mark | None]:
        return [self.undefined.get(register.slot) if register else None for register in registers]

    def address_of(self, symbol: Variable | Function) -> int:
        return self.batch.memory.address_of(symbol, len(self.frames))

    def blame(self, instruction: Instruction) -> Instruction:
        """The instruction or, in a library's function, the learner's call that led to it."""
        calls = (frame.call.end for frame in reversed(self.frames))
        return next((i for i in (instruction, *calls) if i and i.line), instruction)

    def fault(
        self,
        kind: str,
        instruction: Instruction,
        message: str,
        thread: Thread | None = None,
        array: str | None = None,
    ) -> KernelError:
        """`message` continues the sentence "Thread t of block b"."""
        thread = thread or self.mask.first()
        return self.batch.fault(kind, self.blame(instruction), thread, message, array)


def fresh_registers(entry: Node) -> Registers:
    """Poison, in each register that may be read before it is written."""
    return {
        register.slot: uniform(False, bool)
        if register.type is PRED
        else uniform(POISON % (1 << register.type.bits), register.type.unsigned.dtype)
        for register in entry.live
    }


def _merged(node: Node, bits: Array, mine: Registers, theirs: Registers) -> Registers:
    merged = {}
    for register in node.live:
        a, b = mine[register.slot], theirs[register.slot]
        same = a is b or (a.size == 1 == b.size and a.tobytes() == b.tobytes())
        merged[register.slot] = a if same else blend(bits, a, b)
    return merged
