"""What each warp of an asynchronous kernel does, in order, and who waits for whom.

While the sample's warps keep in step, all of it is noted. After that, only code that is new.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.access import Access, Part
from ptxemu.machine.barriers import BARRIERS
from ptxemu.machine.batch import Batch, Shortcuts
from ptxemu.machine.masks import Mask
from ptxemu.machine.mbarriers import Place
from ptxemu.machine.outlines import Outlines, Receivers
from ptxemu.machine.transfers import BULK, COPIES, Transfer
from ptxemu.observers.observer import Observer
from ptxemu.program.flow import Loop, Node
from ptxemu.program.instruction import Barrier, ClusterWait, Instruction
from ptxemu.program.linker import Program

MULTIPLY, COPY, COMMIT, DRAIN, SIGNAL, AWAIT = range(6)
_PHASE_OVER = -1


def is_asynchronous(program: Program) -> bool:
    words = ("wgmma", ".bulk", "complete_tx")
    return any(word in i.opcode for i in program.instructions for word in words)


def only_polls(loop: Loop) -> bool:
    """Whether it is the loop in which threads wait at an mbarrier."""
    inner = any(node.closes for node in loop.nodes[:-1])
    polls = (i.polls and i.name == "mbarrier" for node in loop.nodes for i in node.instructions)
    return loop.waits and not inner and any(polls)


class Cue(NamedTuple):
    """Something that a warp starts, or waits for."""

    kind: int
    number: int  # of its instruction
    queue: str = ""  # the kind of group that it belongs to
    pending: int = 0  # groups that a DRAIN leaves running
    keys: tuple[Hashable, ...] = ()  # the meetings that it arrives at, or waits for
    remote: bool = False  # it reaches another block
    nbytes: int = 0  # of a bulk copy
    receivers: int = 1  # blocks


@dataclass
class Role:
    """Warps of one warpgroup that all do the same."""

    warps: list[int]
    numbers: list[int] = field(default_factory=list)  # of the instructions that they run
    cues: list[tuple[int, Cue]] = field(default_factory=list)  # each after so many of those


class _Note(NamedTuple):
    kind: int
    number: int | None  # None: the node's next instruction of that kind
    warps: Array  # [block, warp]
    what: Any


class Script(Observer):
    def __init__(self, program: Program, shortcuts: Shortcuts) -> None:
        self.program, self._shortcuts = program, shortcuts
        self._lines: list[tuple[Node, Mask, list[_Note], Array]] = []
        self._notes: list[_Note] = []
        self._met: dict[Node, Array] = {}  # the warps that have run each node
        self._polled = 0
        loops = (n.closes for routine in program.routines.values() for n in routine.nodes)
        self._polling = {n for loop in loops if loop and only_polls(loop) for n in loop.nodes}

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self._everyone = np.ones(batch.shape[:2], bool)
        self._meetings = np.zeros(batch.shape[:2], np.int64)  # each warp's latest barrier
        self._rounds = np.zeros((BARRIERS, batch.shape[0]), np.int64)

    def on_node(self, node: Node, mask: Mask) -> None:
        notes, self._notes = self._notes, []
        met = self._met.get(node, ~self._everyone)
        if not self._shortcuts.unwaited or (mask.in_warp > met).any():
            self._met[node] = met | mask.in_warp
            if self._shortcuts.unwaited:  # whoever comes to a new barrier meets there
                self._meetings = np.full_like(self._meetings, -node.order)
            self._lines.append((node, mask, notes, self._meetings))

    def on_access(self, access: Access) -> None:
        instruction = access.port.instruction
        if "mbarrier" in instruction.opcode:
            self._polled = instruction.number
            for part in access.parts if access.port.kind == "atomic" else ():
                self._note(SIGNAL, instruction.number, part.pattern.mask, part)

    def on_phase_seen(self, barriers: Part, passed: Mask) -> None:
        self._note(AWAIT, self._polled, passed, barriers)

    def on_phase(self, barrier: Place) -> None:
        self._notes.append(_Note(_PHASE_OVER, 0, self._everyone, barrier))

    def on_bulk(
        self, instruction: Instruction, mask: Mask, copies: Outlines, to: Receivers | None
    ) -> None:
        self._note(COPY, instruction.number, mask, (mask, copies, to))

    def on_transfer(self, transfer: Transfer) -> None:
        if transfer.instruction.name in ("st", "red") and transfer.thread[2] == 0:
            warps = ~self._everyone
            warps[transfer.thread[:2]] = True
            note = _Note(SIGNAL, transfer.instruction.number, warps, transfer.completion)
            self._notes.append(note)

    def on_commit(self, mask: Mask) -> None:
        self.on_group(mask, COPIES, None)

    def on_wait(self, mask: Mask, pending: int) -> None:
        self.on_group(mask, COPIES, pending)

    def on_group(self, mask: Mask, kind: str, pending: int | None) -> None:
        self._note(COMMIT if pending is None else DRAIN, None, mask, (kind, pending or 0))

    def on_full_barrier(self) -> None:
        self.on_barrier(0, self._everyone, self._everyone, self._everyone[:, 0])

    def on_barrier(self, number: int, arrived: Array, waited: Array, done: Array) -> None:
        meeting = self._rounds[number, :, None] * BARRIERS + number
        self._meetings = np.where(arrived, meeting, self._meetings)
        self._rounds[number] += done

    def _note(self, kind: int, number: int | None, mask: Mask, what: Any) -> None:
        self._notes.append(_Note(kind, number, mask.in_warp, what))

    def roles(self, block: int, runs: Array) -> list[Role]:
        """Those of one block of the sample, whose warps made `runs` [instruction, warp]."""
        alike: dict[Hashable, list[int]] = {}
        for warp in range(runs.shape[1]):
            alike.setdefault((warp // 4, runs[:, warp].tobytes()), []).append(warp)
        return [
            _Reading(self.program, block, warps).of(self._lines, self._polling)
            for warps in alike.values()
        ]


class _Reading:
    """Picks one role's lines out of the script. What it sends to another block of its cluster
    stands for what that block sends to it, so a meeting's key does not say whose it is."""

    def __init__(self, program: Program, block: int, warps: list[int]) -> None:
        self.program, self.block, self.role = program, block, Role(warps)
        self.phases: Counter[Place] = Counter()
        self.at_cluster: Counter[int] = Counter()
        self.fixed: dict[Node, list[Cue]] = {}
        self.present: dict[int, bool] = {}

    def of(self, lines: list[tuple[Node, Mask, list[_Note], Array]], polling: set[Node]) -> Role:
        role = self.role
        for node, mask, notes, meetings in lines:
            cues = list(self._noted(node, notes)) if notes else []
            if not (node.instructions and self._has(mask.in_warp)):
                continue
            if node in polling and not cues:  # a poll that failed, or the rest of its loop
                continue
            first, last = node.instructions[0].number, node.instructions[-1].number
            cues += self._unnoted(node, meetings)
            after = len(role.numbers) + 1 - first
            role.cues += [(after + c.number, c) for c in sorted(cues, key=lambda cue: cue.number)]
            role.numbers += range(first, last + 1)
        return role

    def _has(self, warps: Array) -> bool:
        if id(warps) not in self.present:  # the script keeps each array alive
            self.present[id(warps)] = bool(warps[self.block, self.role.warps].any())
        return self.present[id(warps)]

    def _noted(self, node: Node, notes: list[_Note]) -> Iterator[Cue]:
        groups = (i for i in node.instructions for _ in range(_group_events(i)))
        for kind, number, warps, what in notes:
            if kind == _PHASE_OVER:
                self.phases[what] += 1
                continue
            if number is None:
                number = next(groups, node.instructions[-1]).number
            if not self._has(warps):
                continue
            if kind in (COMMIT, DRAIN):
                yield Cue(kind, number, *what)
            elif kind == COPY:
                yield from self._copies(number, *what)
            else:
                places = [what] if isinstance(what, Place) else self._places(what)
                queue = COPIES if self.program.instructions[number].name == "cp" else ""
                yield Cue(kind, number, queue, 0, *self._keys(places, over=kind == AWAIT))

    def _copies(
        self, number: int, mask: Mask, copies: Outlines, to: Receivers | None
    ) -> Iterator[Cue]:
        mine = [self.block * mask.shape[1] + warp for warp in self.role.warps]
        for copy, warp in enumerate((mask.positions // WARP).tolist()):
            if warp in mine:
                barriers, queue = (to.of(copy), "") if to else ([], BULK)
                sizes = copies.sizes[copy], max(to.ranks[copy].bit_count(), 1) if to else 0
                yield Cue(COPY, number, queue, 0, *self._keys(barriers), *sizes)

    def _places(self, part: Part) -> list[Place]:
        region, mine = part.region, (self.block, self.role.warps)

        def items(_: object) -> list[int]:
            shape = part.pattern.mask.shape
            every = np.broadcast_to(part.pattern.indices(region, 8), shape)[mine]
            return np.unique(every[np.broadcast_to(part.pattern.mask.bits, shape)[mine]]).tolist()

        found = part.pattern.memo((region.stride, self.block, *self.role.warps), items)
        return [Place(region, *divmod(item * 8 + part.offset, region.stride)) for item in found]

    def _keys(self, places: list[Place], over: bool = False) -> tuple[tuple[Hashable, ...], bool]:
        keys = {(p.region.base + p.offset, self.phases[p] - over) for p in places}
        return tuple(keys), any(place.block != self.block for place in places)

    def _unnoted(self, node: Node, meetings: Array) -> Iterator[Cue]:
        if node not in self.fixed:
            self.fixed[node] = [cue for i in node.instructions if (cue := _fixed_cue(i))]
        for cue in self.fixed[node]:
            if cue.kind in (SIGNAL, AWAIT):
                self.at_cluster[cue.kind] += 1
                cue = cue._replace(keys=(("cluster", self.at_cluster[cue.kind]),))
            yield cue
        if node.end and isinstance(node.end.action, Barrier):
            keys = (("block", int(meetings[self.block, self.role.warps[0]])),)
            for kind in (SIGNAL, AWAIT) if node.end.action.waits else (SIGNAL,):
                yield Cue(kind, node.end.number, keys=keys)


def _group_events(instruction: Instruction) -> int:
    opcode = instruction.opcode
    return 2 if "wait_all" in opcode else int("commit_group" in opcode or "wait_group" in opcode)


def _fixed_cue(instruction: Instruction) -> Cue | None:
    opcode, number = instruction.opcode, instruction.number
    if opcode.startswith("wgmma.mma_async"):
        return Cue(MULTIPLY, number)
    if opcode.startswith(("cp.async.ca", "cp.async.cg")):
        return Cue(COPY, number, COPIES)
    if opcode.startswith("barrier.cluster"):
        return Cue(AWAIT if isinstance(instruction.action, ClusterWait) else SIGNAL, number)
    return None
