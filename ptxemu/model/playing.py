"""Plays the roles of the blocks on one SM against the clock: a discrete-event simulation.

Each unit serves its requests in the order in which they come. A warp waits for its own
instructions at once, and for a copy or a wgmma only where its code says so.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ptxemu.model.script import AWAIT, COMMIT, DRAIN, SIGNAL

WORK, START = 10, 11


class Act(NamedTuple):
    """WORK takes `cycles`, or until its units have served it. START does not hold the warp up,
    and is over `cycles` after they have. The other kinds are those of a Cue."""

    kind: int
    cycles: float = 0.0
    needs: Sequence[tuple[str, float]] = ()  # units that it waits for
    burdens: Sequence[tuple[str, float]] = ()  # and those that it only keeps from others
    queue: str = ""
    pending: int = 0
    keys: Sequence[Hashable] = ()
    trip: float = 0.0  # further cycles of a START, which are spent outside the SM


@dataclass
class _Block:
    started: float
    lacking: Counter[Hashable]  # the arrivals that each meeting still lacks
    roles: int  # that have not ended
    over: dict[Hashable, float] = field(default_factory=lambda: defaultdict(float))
    waiting: dict[Hashable, list["_Player"]] = field(default_factory=lambda: defaultdict(list))
    ended: float = 0.0


@dataclass
class _Player:
    block: _Block
    acts: Iterator[float | None] = field(init=False)
    now: float = 0.0


class Play:
    """`blocks` run, `resident` at a time. A place stands empty for `change` between two.
    `paces` scales the work of some units, and `outside` each trip."""

    def __init__(
        self,
        roles: list[list[Act]],
        blocks: int,
        resident: int,
        change: float,
        paces: dict[str, float],
        outside: float,
    ) -> None:
        self._paces, self._outside = paces, outside
        self._roles, self._change, self._left = roles, change, blocks
        self._arrivals = Counter(
            key for acts in roles for act in acts if act.kind != AWAIT for key in act.keys
        )
        self._free: dict[str, float] = defaultdict(float)
        self._ready: list[tuple[float, int, _Player]] = []
        self._order = itertools.count()
        self._blocks: list[_Block] = []
        self.spent = [[0.0] * len(acts) for acts in roles]  # on each act, by all blocks together
        for _ in range(resident):
            self._start(0.0)
        while self._ready or self._break_circle():
            player = heapq.heappop(self._ready)[2]
            if (time := next(player.acts, None)) is not None:
                self._wake(player, time)
        self.lives = [block.ended - block.started for block in self._blocks]
        self.cycles = max(block.ended for block in self._blocks)

    def _start(self, now: float) -> None:
        if self._left:
            self._left -= 1
            self._blocks.append(block := _Block(now, self._arrivals.copy(), len(self._roles)))
            for acts, spent in zip(self._roles, self.spent, strict=True):
                player = _Player(block)
                player.acts = self._perform(player, acts, spent)
                self._wake(player, now)

    def _wake(self, player: _Player, time: float) -> None:
        player.now = max(player.now, time)
        heapq.heappush(self._ready, (player.now, next(self._order), player))

    def _break_circle(self) -> bool:
        """Where the blocks of a cluster differ, one may seem to wait for itself. Let it go on."""
        stuck = [(p.now, b, key) for b in self._blocks for key, ps in b.waiting.items() for p in ps]
        if stuck:
            now, block, key = min(stuck, key=lambda item: item[0])
            block.lacking[key] = 1
            self._arrive(block, [key], now)
        return bool(stuck)

    def _arrive(self, block: _Block, keys: Sequence[Hashable], time: float) -> None:
        for key in keys:
            block.over[key] = max(block.over[key], time)
            block.lacking[key] -= 1
            if not block.lacking[key]:
                for player in block.waiting.pop(key, ()):
                    self._wake(player, block.over[key])

    def _serve(self, demands: Sequence[tuple[str, float]], now: float) -> float:
        free, last = self._free, now
        for unit, cycles in demands:
            free[unit] = end = max(free[unit], now) + cycles * self._paces.get(unit, 1)
            last = max(last, end)
        return last

    def _perform(
        self, player: _Player, acts: list[Act], spent: list[float]
    ) -> Iterator[float | None]:
        """Yields the time at which it goes on, or None if another must wake it."""
        block, ready, now = player.block, self._ready, player.now
        latest: dict[str, float] = defaultdict(float)  # the end of all that each queue has begun
        groups: dict[str, list[float]] = defaultdict(list)
        for place, (kind, cycles, needs, burdens, queue, pending, keys, trip) in enumerate(acts):
            before = now
            if kind in (WORK, START):
                if (needs or burdens) and ready and ready[0][0] < now:
                    yield now
                served = self._serve(needs, now) if needs else now
                if burdens:
                    self._serve(burdens, now)
                if kind == WORK:
                    now = max(now + cycles, served)
                else:
                    over = served + cycles + trip * self._outside
                    latest[queue] = max(latest[queue], over)
                    self._arrive(block, keys, over)
            elif kind == COMMIT:
                groups[queue].append(latest[queue])
            elif kind == DRAIN and len(groups[queue]) > pending:
                now = max(now, groups[queue][-1 - pending])
            elif kind == SIGNAL:
                self._arrive(block, keys, max(now, latest[queue] if queue else 0) + cycles)
            elif kind == AWAIT:
                for key in keys:
                    if block.lacking[key] > 0:
                        player.now = now
                        block.waiting[key].append(player)
                        yield None
                    now = max(now, block.over[key])
            spent[place] += now - before
        block.ended, block.roles = max(block.ended, now), block.roles - 1
        if not block.roles:
            self._start(block.ended + self._change)
