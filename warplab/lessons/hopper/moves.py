"""A trace's events, read as the moves of a producer and its consumers on a ring of stages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ptxemu.observers.events import Event

WARPGROUP = 4  # warps


class Gate(NamedTuple):
    """An mbarrier of the ring."""

    stage: int
    is_full: bool  # it counts the bytes of copies
    name: str


class Actor(NamedTuple):
    """A warpgroup of block 0, or the whole of another block."""

    block: int
    group: int

    @classmethod
    def of(cls, block: int, warp: int) -> "Actor":
        return cls(block, 0 if block else warp // WARPGROUP)


@dataclass
class Move:
    """What some actors do, with nothing else in between."""

    verb: str  # "pass", "fill", "multiply", "finish" or "release"
    stage: int | None
    gate: Gate | None
    phase: int | None
    actors: set[Actor] = field(default_factory=set, compare=False)


@dataclass
class Stall:
    actor: Actor
    gate: Gate
    phase: int
    start: int  # the number of the move before which it began
    end: int | None = None  # and of the one that ended it


class Ring:
    def __init__(self, events: Sequence[Event]) -> None:
        self.gates = _gates(events)
        self.moves: list[Move] = []
        self.stalls: list[Stall] = []
        self.warps: dict[Actor, set[int]] = defaultdict(set)
        # For each gate: the number of the move before which each of its phases was complete.
        self.completed: dict[Gate, list[int]] = {gate: [] for gate in self.gates.values()}
        self._filled: dict[tuple[str | None, range], int | None] = {}
        self._open: dict[Actor, Stall] = {}
        for event in events:
            self._add(event)

    def _add(self, event: Event) -> None:
        gate = self.gates.get(event.barrier) if event.barrier else None
        if event.kind == "complete" and gate:
            self.completed[gate].append(len(self.moves))
        if event.kind in ("init", "complete", "drain"):
            return
        actor, verb, stage = Actor.of(event.block, event.warp), event.kind, gate and gate.stage
        self.warps[actor].add(event.warp)
        if verb == "stall":
            if gate and actor not in self._open:
                self._open[actor] = Stall(actor, gate, event.phase or 0, len(self.moves))
                self.stalls.append(self._open[actor])
            return
        if verb == "arrive":
            verb = "fill" if gate and gate.is_full else "release"
        elif verb == "fill":
            self._filled[event.array, event.span] = stage
        elif verb == "multiply":
            stage = self._stage_holding(event)
        move = Move(verb, stage, gate, event.phase)
        if self.moves[-1:] != [move]:
            self.moves.append(move)
        self.moves[-1].actors.add(actor)
        if verb == "pass" and actor in self._open:
            self._open.pop(actor).end = len(self.moves) - 1

    def _stage_holding(self, read: Event) -> int | None:
        for (array, span), stage in self._filled.items():
            if array == read.array and read.span.start in span:
                return stage
        return None

    def does(self, actor: Actor, verb: str) -> bool:
        return any(move.verb == verb and actor in move.actors for move in self.moves)

    @property
    def lead(self) -> int:
        """The most stages that were ever filled and not yet released."""
        held: set[int | None] = set()
        most = 0
        for move in self.moves:
            if move.verb == "fill":
                held.add(move.stage)
            elif move.verb == "release":
                held.discard(move.stage)
            most = max(most, len(held))
        return most


def _gates(events: Sequence[Event]) -> dict[tuple[str, int], Gate]:
    """PTX keeps the name of an array, but not of a struct's member. So if all the barriers lie in
    one array, they are taken to lie as in ring.cuh: every `full`, and then every `empty`."""
    arrays: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for barrier in sorted({event.barrier for event in events if event.barrier}):
        arrays[barrier[0]].append(barrier)
    if len(arrays) == 1 and len(barriers := next(iter(arrays.values()))) % 2 == 0:
        half = len(barriers) // 2
        arrays = {"full": barriers[:half], "empty": barriers[half:]}
    fed = {event.barrier for event in events if event.kind == "fill"}
    return {
        barrier: Gate(stage, name == "full" or not fed.isdisjoint(some), f"{name}[{stage}]")
        for name, some in arrays.items()
        for stage, barrier in enumerate(some)
    }
