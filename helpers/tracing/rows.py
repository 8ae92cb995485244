"""The two kinds of row in a trace: a memory instruction, and an opcode at a line."""

from collections.abc import Collection
from dataclasses import dataclass, field

from helpers.tracing.replay import Replay
from ptxemu.errors import Dim3
from ptxemu.observers.counter import Tally
from ptxemu.observers.requests import Request, SiteKey


class Site:
    """One memory instruction of one launch, in one space. `cost` is sectors or wavefronts."""

    def __init__(
        self, key: SiteKey, tally: Tally, source: str, replay: Replay, nearby: Collection[SiteKey]
    ) -> None:
        first = self.first = tally.first
        self.worst = tally.worst
        self.file, self.line, self.source, self.opcode = (
            first.file,
            first.line,
            source,
            first.opcode,
        )
        self.space, self.kind, self.width = first.space, first.kind, first.width
        self.array = first.array
        self.arrays = tuple(dict.fromkeys([first.array, *tally.arrays]))  # a pointer may move
        self.requests, self.lanes = tally.requests, tally.lanes
        self.cost, self.ideal = tally.cost, tally.ideal
        self._key, self._replay, self._nearby = key, replay, nearby

    @property
    def active_lanes(self) -> float:
        return self.lanes / self.requests

    @property
    def exact(self) -> bool:
        """False where no rule is known that gives the hardware's count."""
        return self.kind in ("load", "store") and not self.opcode.startswith("wmma")

    def request(self, block: int | Dim3 = 0, warp: int = 0, occurrence: int = 0) -> Request:
        """What one warp asked for, the `occurrence`-th time that it ran this instruction."""
        number = self._replay.block_number(block)
        for kept in (self.first, self.worst):
            place = self._replay.block_number(kept.block), kept.warp, kept.occurrence
            if place == (number, warp, occurrence):
                return kept
        requests, complete = self._replay.requests(self._key, number, warp, self._nearby)
        if -len(requests) * complete <= occurrence < len(requests):
            return requests[occurrence]
        have = "makes" if complete else "is replayed for only its first"
        raise IndexError(
            f"Warp {warp} of block {block} {have} {len(requests):,} requests at line {self.line}, "
            f"so there is no occurrence {occurrence}. The first request there is from warp "
            f"{self.first.warp} of block {self.first.block}."
        )

    def requests_of(self, block: int | Dim3 = 0, warp: int | None = None) -> list[Request]:
        """Every request of one warp, or of each warp of the block in turn."""
        number, found = self._replay.block_number(block), []
        for each in range(self._replay.warps) if warp is None else [warp]:
            requests, complete = self._replay.requests(self._key, number, each, self._nearby)
            if not complete:
                raise LookupError(
                    f"Warp {each} makes too many requests here to list. Trace a smaller size."
                )
            found += requests
        return found

    def __repr__(self) -> str:
        unit = "wavefronts" if self.space == "shared" else "sectors"
        return (
            f"<line {self.line}: {self.opcode} on {self.array}, {self.requests:,} requests, "
            f"{self.cost:,} {unit}, ideal {self.ideal:,}>"
        )


@dataclass(frozen=True, slots=True)
class Executed:
    """How often one opcode ran at one line: once for each warp, and once for each active lane."""

    file: str | None
    line: int | None
    opcode: str
    warps: int
    lanes: int
    source: str = field(default="", repr=False)
