"""What each warp of a cluster knows to be over: vector clocks, passed on at each synchronisation.

An agent is whatever can be waited for: a warp, a warp's groups of copies, a warpgroup's groups of
wgmmas, or an mbarrier. Each counts its own time.
"""

from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

Times = dict[Hashable, int]  # for each agent; never changed in place


def _later(a: Times, b: Times) -> Times:
    if a is b or not b:
        return a
    news = {agent: time for agent, time in b.items() if time > a.get(agent, 0)}
    return a | news if news else a


class Knowledge(NamedTuple):
    done: Times  # what has happened. That is enough to follow a read, or a finished copy.
    seen: Times  # whose stores are visible
    fenced: Times  # and visible to TMA and wgmma too, since a proxy fence has followed them

    def joined(self, *others: "Knowledge") -> "Knowledge":
        return Knowledge(*(reduce(_later, tables) for tables in zip(self, *others, strict=True)))

    def with_done(self, agent: Hashable, time: int) -> "Knowledge":
        return self._replace(done=_later(self.done, {agent: time}))


NOTHING = Knowledge({}, {}, {})


class Warps:
    """A warp is (its block in the batch, its number)."""

    def __init__(self) -> None:
        self._knows: dict[Hashable, Knowledge] = {}
        self._times: dict[Hashable, int] = {}
        self._at_fence: dict[Hashable, Knowledge] = {}

    def time(self, warp: Hashable) -> int:
        return self._times.get(warp, 1)

    def knowledge(self, warp: Hashable) -> Knowledge:
        return self._knows.get(warp, NOTHING)

    def learn(self, warp: Hashable, news: Knowledge) -> None:
        self._knows[warp] = self.knowledge(warp).joined(news)

    def replace(self, warp: Hashable, everything: Knowledge) -> None:
        """`learn`, where the news includes all that the warp knew."""
        self._knows[warp] = everything

    def release(self, warp: Hashable, relaxed: bool = False) -> Knowledge:
        """What others can learn from a signal that the warp gives now."""
        known, own = self.knowledge(warp), {warp: self.time(warp)}
        self._times[warp] = own[warp] + 1
        if relaxed:
            return self._at_fence.get(warp, NOTHING)._replace(done=known.done | own)
        return Knowledge(known.done | own, known.seen | own, known.fenced)

    def fence(self, warp: Hashable) -> None:
        self._at_fence[warp] = self.release(warp)

    def proxy_fence(self, warp: Hashable) -> None:
        self.learn(warp, NOTHING._replace(fenced=self.release(warp).seen))
