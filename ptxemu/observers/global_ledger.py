"""Finds the races on one tensor or `__device__` variable, over a whole launch.

Most accesses lie clear of all those of the opposite kind, or keep each thread to the stretch
that it had in the one before. They are only logged. The log is played into the history when an
overlap calls for a look at each thread.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.machine.batch import Batch
from ptxemu.machine.regions import Region
from ptxemu.observers.clocks import READS, WRITES, Clocks
from ptxemu.observers.history import History, Stamps, Visit
from ptxemu.observers.signals import WORD, Deed, Signals
from ptxemu.observers.spans import Spans
from ptxemu.program.roles import Roles

LONGEST_LOG = 4096
LOGGED_LANES = 1 << 20  # in the patterns that the log keeps alive
KEPT_EQUAL_STORES = 64
_CONFLICTS = {
    "load": ("store", "atomic"),
    "peek": ("store",),
    "atomic": ("store", "load"),
    "store": ("atomic", "peek", "load", "store"),
}


@dataclass
class GlobalRace(Exception):
    """Threads are numbered through the grid, with each block rounded up to whole warps."""

    thread: int
    offset: int
    size: int
    other_thread: int
    other_instruction: int
    other_kind: str
    # If a signal lies between the two blocks: "fence" if it lacks one, or "barrier" if it may be
    # given before the other thread's access.
    lacks: str | None = None


@dataclass(slots=True)
class _Pairs:
    """Threads that are at a cell, each with an earlier visitor of it."""

    piece: Array  # of the access, counted through all its lanes
    thread: Array
    offset: Array
    cell: Array
    stamp: Array

    def select(self, chosen: Array) -> _Pairs:
        rows = self.piece, self.thread, self.offset, self.cell, self.stamp
        return _Pairs(*(row[chosen] for row in rows))


class GlobalLedger:
    def __init__(self, region: Region, stamps: Stamps, signals: Signals, roles: Roles) -> None:
        self.region, self._stamps, self._signals, self._roles = region, stamps, signals, roles
        self._history = History(region, stamps)
        self._log: dict[object, Visit] = {}
        self._logged: dict[object, int] = {}  # the lanes of each pattern there
        self._spans = {kind: Spans() for kind in _CONFLICTS}
        # The latest visits, if they have the same threads at the same addresses, or each thread in
        # its own stretch. They are not in `_spans` yet. At the last of those addresses, the kinds
        # in `_cleared` were found to be ordered after all others.
        self._run: dict[str, Visit] = {}
        self._run_key: object = None
        self._stretch = 0, 0  # the bytes of the run's lowest lane
        self._cleared: set[str] = set()

    def begin_batch(self, batch: Batch, clocks: Clocks) -> None:
        self._clocks, self._threads = clocks, batch.shape[1] * WARP
        self._equal_stores: dict[object, Visit] = {}  # those that wrote what another thread wrote
        self._forgot_some = False

    def visit(self, visit: Visit, values: Array | None, check: bool = True) -> None:
        """Raise the first GlobalRace, or else note the access. `values` are a store's."""
        key = visit.pattern, visit.offset, visit.width, visit.first_thread
        meets_run = not self._run.keys().isdisjoint(_CONFLICTS[visit.kind])
        if key != self._run_key or (meets_run and not self._each_alone(visit)):
            self._move_on(visit)
        repeats, shares = None, values is not None and visit.lanes.order is not None
        if check and self._cleared.isdisjoint((visit.kind, "store")):
            repeats = self._check(visit, values)
        if check and values is not None and shares:
            self._check_sharers(visit, values)
        self._run_key, self._run[visit.kind] = key, visit
        if shares or repeats is not None:
            self._equal_stores.pop(key, None)
            self._equal_stores[key] = visit
            if len(self._equal_stores) > KEPT_EQUAL_STORES:
                del self._equal_stores[next(iter(self._equal_stores))]
                self._forgot_some = True
        if repeats is not None:
            self._history.record(visit, repeats)
            return
        self._cleared.add(visit.kind)
        self._log.pop((visit.kind, key), None)
        self._log[visit.kind, key] = visit
        self._logged[visit.pattern] = visit.pattern.mask.table.size
        if len(self._log) > LONGEST_LOG or sum(self._logged.values()) > LOGGED_LANES:
            self._play_log()

    def _each_alone(self, visit: Visit) -> bool:
        lanes = visit.lanes
        return all(old.lanes is lanes for old in self._run.values()) and lanes.order is None

    def _move_on(self, visit: Visit) -> None:
        """Widen the run's stretches if no two then meet. Otherwise start a new run."""
        own, self._cleared = (visit.offset, visit.offset + visit.width), set()
        start, end = self._stretch
        wider = min(start, own[0]), max(end, own[1])
        before = {(old.pattern, old.first_thread) for old in self._run.values()}
        same_threads = before == {(visit.pattern, visit.first_thread)}
        if same_threads and self._each_alone(visit) and wider[1] - wider[0] <= visit.lanes.gap:
            self._stretch = wider
            return
        for kind, old in self._run.items():
            self._spans[kind].add(start, end + old.pattern.span)
        self._run, self._stretch = {}, own

    def _play_log(self) -> None:
        for visit in self._log.values():
            self._history.record(visit)
        self._log, self._logged = {}, {}

    def _check(self, visit: Visit, values: Array | None) -> Array | None:
        """If a store leaves some cells as other threads have seen or left them, give those."""
        span = visit.offset, visit.offset + visit.pattern.span + visit.width
        kinds = [kind for kind in _CONFLICTS[visit.kind] if self._spans[kind].overlap(*span)]
        if not kinds:
            return None
        self._play_log()
        history, lanes = self._history, visit.lanes
        history.fit(visit.width)
        offsets = history.offsets(visit, lanes.distances)
        cells = history.cells(offsets)
        threads = history.for_each_piece(visit, lanes.positions + visit.first_thread)
        if "store" in kinds and "twin" in history.tables and visit.kind in ("store", "atomic"):
            kinds.append("twin")
        repeats, races = [], []
        for kind in kinds:
            stamps = history.tables[kind].take(cells, axis=1)
            if not stamps.any():
                continue
            others = (stamps != 0) & (self._stamps.thread(stamps) != threads)
            row, piece = np.divmod(np.flatnonzero(others), len(cells))
            pairs = _Pairs(piece, threads[piece], offsets[piece], cells[piece], stamps[row, piece])
            pairs = pairs.select(~self._ordered_in_block(visit, kind, pairs.stamp, pairs.thread))
            if pairs.piece.size and values is not None and kind != "atomic":
                same = self._stores_again(visit, values, pairs)
                repeats += [pairs.cell[same]] if same.any() else []
                pairs = pairs.select(~same)
            elif pairs.piece.size and kind == "store" and visit.kind != "atomic":
                pairs = pairs.select(~self._knows_the_value(visit, pairs))
            if pairs.piece.size and (race := self._first_race(kind, pairs)):
                races.append(race)
        if races:
            raise max(races, key=lambda race: self._apart(race.thread, race.other_thread))
        return np.concatenate(repeats) if repeats else None

    def _apart(self, thread: Array | int, other: Array | int) -> Array | int:
        """0 within a warp, 1 within a block, 2 between blocks."""
        blocks_differ = thread // self._threads != other // self._threads
        return 1 * (thread // WARP != other // WARP) + blocks_differ

    def _ordered_in_block(self, visit: Visit, kind: str, stamps: Array, threads: Array) -> Array:
        block, thread = np.divmod(threads - visit.first_thread, self._threads)
        other = self._stamps.thread(stamps) - (threads - thread)
        near, time = (other >= 0) & (other < self._threads), self._stamps.time(stamps)
        ordered = near & (time < self._clocks.all_met)
        if (rest := np.flatnonzero(near & ~ordered)).size:
            how = READS if kind in ("load", "peek") else WRITES
            pairs = block[rest], other[rest], time[rest], thread[rest]
            ordered[rest] = self._clocks.ordered(how, *pairs)
        return ordered

    def _stores_again(self, visit: Visit, values: Array, pairs: _Pairs) -> Array:
        """Storing again what was stored in this launch can surprise nobody."""
        grain, tables = self._history.grain, self._history.tables
        if "store" not in tables:
            return np.zeros(len(pairs.piece), bool)
        new = (
            np.ascontiguousarray(visit.pattern.mask.pick(values))
            .view(np.uint8)
            .reshape(-1, grain)[pairs.piece]
        )
        old = self.region.data[pairs.offset[:, None] + np.arange(grain)]
        same = (old == new).all(axis=1) & (tables["store"][0][pairs.cell] != 0)
        return same & (tables["atomic"][2][pairs.cell] == 0) if "atomic" in tables else same

    def _knows_the_value(self, visit: Visit, pairs: _Pairs) -> Array:
        """Whether each reader is ordered after some other store of the value that it reads."""
        known, history = np.zeros(len(pairs.piece), bool), self._history
        if self._forgot_some and "twin" in history.tables:
            return history.tables["twin"][2][pairs.cell] != 0
        size, written_at = visit.pattern.mask.table.size, self._stamps.time(pairs.stamp)
        wanted = pairs.offset * size
        for store in reversed(self._equal_stores.values()):
            offsets = history.offsets(store, store.lanes.distances)
            writers = np.sort(offsets * size + history.for_each_piece(store, store.lanes.positions))
            # The writers whose indices are next to the reader's are the likeliest to be ordered.
            above = np.searchsorted(writers, wanted + pairs.thread - visit.first_thread)
            for nearest in (above, above - 1):
                writer = writers[np.clip(nearest, 0, len(writers) - 1)] - wanted
                same = (writer >= 0) & (writer < size) & (store.time >= written_at)
                stamps = self._stamps.of(store, writer * same)
                known |= same & self._ordered_in_block(visit, "store", stamps, pairs.thread)
            if known.all():
                break
        return known

    def _first_race(self, kind: str, pairs: _Pairs) -> GlobalRace | None:
        """Of the pairs that no signal orders, one that is furthest apart: its mend serves all."""
        others, times = self._stamps.thread(pairs.stamp), self._stamps.time(pairs.stamp)
        numbers = self._stamps.instruction(pairs.stamp)
        lingers = np.full(len(others), kind in ("store", "twin") or not self._roles.takes_turns)
        words = np.full(len(others), -1)
        if kind == "atomic":
            lingers = ~np.isin(numbers, [i.number for i in self._roles.listens])
            words = (pairs.offset + self.region.base) // WORD
        table = np.stack([others // WARP, times, lingers, words, pairs.thread // WARP])
        # Neighbouring lanes nearly always ask the same question.
        asked = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)])
        apart = np.asarray(self._apart(pairs.thread[asked], others[asked]))
        asked = asked[np.lexsort((pairs.thread[asked], -apart))]
        deeds, warps = list(map(Deed, *table[:4, asked].tolist())), table[4, asked].tolist()
        if (found := self._signals.first_unordered(deeds, warps)) is None:
            return None
        at, lacks = asked[found], self._signals.lacks(deeds[found], warps[found])
        where = int(pairs.thread[at]), int(pairs.offset[at]), self._history.grain
        other = int(others[at]), int(numbers[at]), "store" if kind == "twin" else kind
        return GlobalRace(*where, *other, lacks)

    def _check_sharers(self, visit: Visit, values: Array) -> None:
        """Threads that store to one address in one instruction must store one value."""
        if values.size == 1:
            return
        lanes, (first, second) = visit.lanes, visit.lanes.sharers
        items = np.ascontiguousarray(visit.pattern.mask.pick(values)).view(
            f"u{min(visit.width, 8)}"
        )
        items = items.reshape(len(lanes.positions), -1)
        if (differ := np.flatnonzero((items[first] != items[second]).any(axis=1))).size:
            first, second = first[differ], second[differ]
            other, thread = (lanes.positions[each] + visit.first_thread for each in (first, second))
            at = np.argmax(self._apart(thread, other))
            where = int(thread[at]), int(lanes.distances[first[at]]) + visit.offset, visit.width
            raise GlobalRace(*where, int(other[at]), visit.instruction.number, "store")
