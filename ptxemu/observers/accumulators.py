"""Reports a wgmma's sum that is read before the wait for it.

A compiler copies such registers freely, so a `mov` only passes on which group they wait for.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.masks import Mask
from ptxemu.observers.observer import Observer
from ptxemu.program.flow import Node
from ptxemu.program.instruction import Instruction
from ptxemu.program.linker import Program
from ptxemu.syntax.tree import Register


def _is_copy(instruction: Instruction) -> bool:
    return instruction.name == "mov" and len(instruction.writes) == 1 == len(instruction.sources)


class Accumulators(Observer):
    def __init__(self, program: Program, warns: bool = False) -> None:
        self._warns, self._instructions = warns, program.instructions
        sums = {r for i in program.instructions if i.name == "wgmma" for r in i.writes}
        copies = [i for i in program.instructions if _is_copy(i)]
        while more := {r for i in copies if i.sources[0] in sums for r in i.writes} - sums:
            sums |= more
        self._rows: dict[Register | None, int] = {register: n for n, register in enumerate(sums)}
        self._steps = cache(lambda node: list(self._steps_of(node)))

    def _steps_of(self, node: Node) -> Iterator[tuple[Instruction, list[int], list[int]]]:
        """The instructions that matter, with the rows that each reads and writes."""
        for instruction in node.instructions:
            reads, writes = (
                [self._rows[register] for register in registers if register in self._rows]
                for registers in (instruction.reads, instruction.writes)
            )
            if reads or writes or instruction.name == "wgmma":
                yield instruction, reads, writes

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        # For each warp: its groups that are committed, and finished. For each register of each
        # warp: the group that writes it, and that wgmma's number.
        self._committed, self._finished = np.zeros((2, *batch.shape[:2]), np.int32)
        self._writers = np.zeros((len(self._rows), 2, *batch.shape[:2]), np.int32)

    def on_node(self, node: Node, mask: Mask) -> None:
        warps, writers = mask.in_warp, self._writers
        pending = self._any_pending(mask) if self._steps(node) else False
        for instruction, reads, writes in self._steps(node):
            if instruction.name == "wgmma":
                self._follow(instruction, writes, mask)
                pending = self._any_pending(mask)
            elif not pending:
                continue
            elif _is_copy(instruction):
                np.copyto(writers[writes[0]], writers[reads[0]] if reads else 0, where=warps)
            else:
                self._check(instruction, reads, mask)
                writers[writes] *= ~warps

    def _any_pending(self, mask: Mask) -> bool:
        return bool(((self._writers[:, 0] > self._finished) & mask.in_warp).any())

    def _follow(self, instruction: Instruction, writes: list[int], mask: Mask) -> None:
        warps = mask.in_warp
        if writes:
            news = np.stack(np.broadcast_arrays(self._committed + 1, instruction.number))
            self._writers[writes] = np.where(warps, news, self._writers[writes])
        elif ".commit_group" in instruction.opcode:
            self._committed += warps
        elif ".wait_group" in instruction.opcode:
            finished = self._committed - instruction.literals[0]
            np.maximum(self._finished, finished, out=self._finished, where=warps, casting="unsafe")

    def _check(self, instruction: Instruction, reads: list[int], mask: Mask) -> None:
        for row in reads:
            if not (early := mask.where((self._writers[row, 0] > self._finished)[..., None])):
                continue
            thread = early.first()
            wgmma = self._instructions[self._writers[row, 1][thread[:2]]]
            blamed = instruction if instruction.line else wgmma
            message = (
                f"reads the sum of the wgmma at {line_name(wgmma, blamed)}, which may still be "
                "writing it. First run wgmma.commit_group, and a wgmma.wait_group that leaves "
                "that group no longer pending."
            )
            fault = self.batch.fault("race", blamed, thread, message)
            if not self._warns:
                raise fault
            self.batch.launch.warn("race", fault.message, fault.file, fault.line)
