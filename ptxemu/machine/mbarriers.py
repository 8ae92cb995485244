"""The mbarriers of a batch: their counts, and the wait that can never end.

An mbarrier is one word of shared memory, whose layout is the emulator's own. A phase is complete
when it lacks no arrival and no byte, and the word then resets itself for the next.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.masks import Mask, Thread
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Instruction

if TYPE_CHECKING:
    from ptxemu.machine.access import Part
    from ptxemu.machine.group import Group

PHASE, _EXPECTED, _BYTES = 63, 42, 20  # where these start; the arrivals still lacking are lowest
COUNT = (1 << 20) - 1
IDLE_TURNS = 500  # of polling with no arrival anywhere, after which nobody is going to come


class Counts(NamedTuple):
    parity: int
    expected: int
    arrivals: int  # that this phase lacks
    bytes: int  # likewise; negative if more have come than were announced

    @classmethod
    def of(cls, word: int) -> Counts:
        lacking = ((word >> _BYTES) + (1 << 21)) % (1 << 22) - (1 << 21)
        return cls(word >> PHASE, (word >> _EXPECTED) & COUNT, word & COUNT, lacking)

    @property
    def word(self) -> int:
        counts = (self.expected & COUNT) << _EXPECTED | (self.arrivals & COUNT)
        return self.parity << PHASE | counts | (self.bytes % (1 << 22)) << _BYTES


def fresh_words(arrivals: Array) -> Array:
    return arrivals * np.uint64(1 << _EXPECTED | 1)


class Place(NamedTuple):
    """An mbarrier."""

    region: Region
    block: int  # of the batch
    offset: int

    @property
    def name(self) -> str:
        if self.region.size == 8:
            return f"the mbarrier `{self.region.name}`"
        return f"the mbarrier at byte {self.offset:,} of `{self.region.name}`"


def places_of(part: Part) -> list[Place]:
    """For each thread of the part, the mbarrier that it names."""
    region = part.region
    starts = part.pattern.active_indices(region, 8) * 8 + part.offset
    known = {start: Place(region, *divmod(start, region.stride)) for start in set(starts.tolist())}
    return [known[start] for start in starts.tolist()]


@dataclass(frozen=True)
class _Wait:
    instruction: Instruction
    part: Part
    failed: Mask


class Mbarriers:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.phases: dict[Place, int] = {}  # how many each has completed
        self._seen: dict[Place, int] = {}  # and how many when a wait last passed it
        self._waits: list[_Wait] = []  # since the scheduler last ran out of work
        self._idle_turns = 0
        self.strict = batch.launch.program.is_hopper and not batch.shortcuts

    def counts(self, place: Place) -> Counts:
        return Counts.of(int(_word(place)[0]))

    def initialise(self, part: Part) -> None:
        self.phases |= (fresh := dict.fromkeys(places_of(part), 0))
        self._seen |= fresh

    def update(self, place: Place, arrivals: int = 0, nbytes: int = 0, drops: bool = False) -> int:
        """Arrive, and announce (+) or deliver (-) bytes. Returns the word as it was."""
        word, self._idle_turns = _word(place), 0
        old = Counts.of(int(word[0]))
        expected, lacking = old.expected - drops * arrivals, old.arrivals - arrivals
        new = Counts(old.parity, expected, lacking, old.bytes + nbytes)
        if (arrivals or nbytes) and not new.arrivals and not new.bytes:
            new = Counts(1 - old.parity, expected, expected, 0)
            self.phases[place] = self.phases.get(place, 0) + 1
            for observer in self._batch.observers:
                observer.on_phase(place)
        word[0] = new.word
        return old.word

    def require(self, place: Place, group: Group, instruction: Instruction, who: Thread) -> None:
        if place not in self.phases:
            message = (
                f"uses {self._name(place, who)}, which has not been initialised. One thread must "
                "initialise it, before a barrier of all that use it."
            )
            raise group.fault("barrier", instruction, message, who)

    def note_test(self, group: Group, instruction: Instruction, part: Part, over: Array) -> None:
        """`over` tells each thread whether its phase is complete."""
        mask = part.pattern.mask
        if failed := mask.where(~over):
            self._waits.append(_Wait(group.blame(instruction), part, failed))
        if self.strict:
            outcomes = zip(places_of(part), mask.pick(over).tolist(), strict=True)
            for (place, passes), at in dict(
                zip(outcomes, mask.positions.tolist(), strict=True)
            ).items():
                self.require(place, group, instruction, self._batch.thread_at(at))
                if passes:
                    self._seen[place] = self.phases[place]

    def check_progress(self, spinning: Iterable[Group]) -> None:
        """Nothing can run but these threads, which poll. Raise if that will never change."""
        waits, self._waits = self._waits, []
        polling = np.zeros((1, 1, 1), bool)
        for wait in waits:
            polling = polling | wait.failed.bits
        if not waits or any(group.mask.where(~polling) for group in spinning):
            self._idle_turns = 0
            return
        self._idle_turns += 1
        if self._idle_turns > IDLE_TURNS:
            raise self._deadlock(waits)

    def _name(self, place: Place, seen_from: Thread) -> str:
        if place.block == seen_from[0]:
            return place.name
        return f"{place.name} in block {self._batch.block_name(self._batch.blocks[place.block])}"

    def _deadlock(self, waits: list[_Wait]) -> KernelError:
        batch, size = self._batch, self._batch.launch.cluster_size
        cluster = min(wait.failed.first()[0] for wait in waits) // size
        stuck: dict[Place, tuple[Thread, Instruction]] = {}
        for wait in waits:
            mask = wait.part.pattern.mask
            failed = mask.pick(wait.failed.bits)
            for position, place, fails in zip(
                mask.positions.tolist(), places_of(wait.part), failed, strict=True
            ):
                if fails and place.block // size == cluster:
                    stuck.setdefault(place, (batch.thread_at(position), wait.instruction))
        for place, (thread, instruction) in stuck.items() if self.strict else ():
            if (ahead := self.phases[place] - self._seen[place]) > 1:
                message = (
                    f"waits at {place.name}, which has run {ahead} phases ahead of those who wait "
                    "there. The threads that arrive there have not waited for their own turn, and "
                    "may have used a tile before it was filled. Give them that wait."
                )
                return batch.fault("race", instruction, thread, message)

        def suspicion(place: Place) -> tuple[bool, ...]:
            """A phase that has begun and not ended is likelier to be the cause than a victim."""
            counts = self.counts(place)
            return place not in self.phases, counts.bytes != 0, counts.arrivals != counts.expected

        first, *others = sorted(stuck, key=suspicion, reverse=True)
        thread, instruction = stuck[first]
        sentences = [f"waits for ever for {self._phase(first)}."]
        for place in others[:2]:
            who, where = batch.who(stuck[place][0]), line_name(stuck[place][1], instruction)
            sentences.append(f"{who} waits at {where} for {self._phase(place)}.")
        sentences.append(self._advice(first))
        return batch.fault("barrier", instruction, thread, " ".join(sentences))

    def _phase(self, place: Place) -> str:
        if place not in self.phases:
            return f"{place.name}, which has not been initialised"
        counts, lacks = self.counts(place), []
        if counts.arrivals:
            several = f"{counts.arrivals:,} of its {counts.expected:,} arrivals"
            lacks.append(f"lacks {several if counts.expected != 1 else 'its one arrival'}")
        if counts.bytes > 0:
            lacks.append(f"lacks {counts.bytes:,} bytes")
        if counts.bytes < 0:
            lacks.append(f"has had {-counts.bytes:,} more bytes than were announced")
        return f"phase {self.phases[place]} of {place.name}, which {' and '.join(lacks)}"

    def _advice(self, place: Place) -> str:
        counts = self.counts(place)
        if place not in self.phases:
            return "One thread must initialise it, before a barrier of all that use it."
        if counts.bytes:
            return "The bytes that a phase expects must be just those that its copies deliver."
        if counts.arrivals != counts.expected:
            return "The count given at its start must be the number of arrivals in each phase."
        return (
            "Nobody has begun that phase. Check the number or parity in the wait, and that each "
            "use of a stage ends with an arrival."
        )


def _word(place: Place) -> Array:
    return place.region.rows[place.block, place.offset : place.offset + 8].view(np.uint64)
