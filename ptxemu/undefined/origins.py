"""Where undefined values were read, and the warning that tells of one.

An origin is one number: which kind of read, a detail of it, and the thread of the block that made
it. It needs no block, since a value can leave its own only through global memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Instruction

if TYPE_CHECKING:
    from ptxemu.machine.masks import Thread
    from ptxemu.program.linker import Routine

_DETAIL, _READ = 10, 32  # where these start among an origin's bits

Story = tuple[Instruction | None, str, str]  # the read, what a thread did there, and the mend


@dataclass(frozen=True)
class Unwritten:
    """A read of memory. The detail is the first byte that nothing had written."""

    instruction: Instruction
    region: Region
    is_parameter: bool

    def story(self, byte: int) -> Story:
        if self.is_parameter:
            did = "takes an argument or a function's result that was never given a value"
            mend = "Give each variable a first value, and end every path with a `return`."
        elif self.region.space == "local":
            did = "reads an element of a local array that it has not written"
            mend = "A local array does not start as zeros: fill it first, as with `= {}`."
        else:
            array = f"the shared array `{self.region.name}`"
            did = f"reads {array} at byte {byte:,}, which no thread has written"
            mend = (
                "Shared memory does not start as zeros: write that element before the barrier, "
                "or keep the read to the part that was written."
            )
        return self.instruction, did, mend


@dataclass(frozen=True)
class AbsentLane:
    """A shuffle. The detail is the lane that it read, plus 32 times the index of a reason."""

    instruction: Instruction

    def story(self, detail: int) -> Story:
        reason, lane = divmod(detail, WARP)
        why, mend = (
            ("is not in the shuffle's mask", "Name that lane in the mask and let it take part"),
            (
                "has left the kernel or skipped the shuffle",
                "Let that lane stay, with a value that does no harm",
            ),
            ("the block is too small to have", "Launch whole warps"),
        )[reason]
        did = f"shuffles from lane {lane}, which {why}"
        return self.instruction, did, f"{mend}, or use only what comes from lanes that take part."


@dataclass(frozen=True)
class Unset:
    """A register that nothing wrote. The detail is its place among those live on entry."""

    routine: Routine

    def story(self, index: int) -> Story:
        nodes = self.routine.nodes
        readers = (i for n in nodes for i in n.instructions if nodes[0].live[index] in i.reads)
        did = "reads a variable that was never given a value"
        return next((i for i in readers if i.line), None), did, "Give it one where it is declared."


Read = Unwritten | AbsentLane | Unset


class Origins:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._reads: dict[Read, int] = {}
        self._threads = np.arange(batch.shape[1] * WARP).reshape(1, -1, WARP)
        self._told: set[int] = set()
        self.warnings: list[tuple[str, Instruction]] = []

    def new(self, read: Read, detail: Array | int) -> Array:
        """For each thread, the origin of what it reads now."""
        number = self._reads.setdefault(read, len(self._reads) + 1)
        return self._threads + (np.asarray(detail, np.int64) << _DETAIL) + (number << _READ)

    def of(self, read: Read, details: Array, thread: Thread) -> Array:
        """The origins of several things that one thread reads now."""
        return int(self.new(read, 0)[0, thread[1], thread[2]]) + (details << _DETAIL)

    def report(self, origin: Array, lanes: Array, use: Instruction, outcome: str) -> None:
        """Warn of each read that these lanes' values came from. `outcome` follows "it"."""
        origin = origin * lanes
        for number in set(np.unique(origin >> _READ).tolist()) - self._told - {0}:
            self._told.add(number)
            place = np.unravel_index((origin >> _READ == number).argmax(), origin.shape)
            user = int(place[0]), int(place[1]), int(place[2])
            self.warnings.append(self._warning(int(origin[place]), user, use, outcome))

    def _warning(
        self, origin: int, user: Thread, use: Instruction, outcome: str
    ) -> tuple[str, Instruction]:
        number, rest = divmod(origin, 1 << _READ)
        detail, thread = divmod(rest, 1 << _DETAIL)
        instruction, did, mend = list(self._reads)[number - 1].story(detail)
        read = instruction if instruction and instruction.line else use
        reader = (user[0], *divmod(thread, WARP))
        where = f"at {line_name(use, read)}"
        if reader != user:
            where += f", in thread {self._batch.thread_name(user)}"
        message = (
            f"{self._batch.who(reader)} {did}. On a GPU that value could be anything, and it "
            f"{outcome} {where}. {mend}"
        )
        return message, read
