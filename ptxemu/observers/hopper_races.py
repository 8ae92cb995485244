"""Reports the races that only Hopper has: with TMA, with wgmma, and between a cluster's blocks.

It tells warps apart, but not the lanes of one. Races among a block's own loads and stores are
left to `RaceChecker`.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import product

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.errors import KernelError
from ptxemu.machine.access import Access, Part
from ptxemu.machine.batch import Batch
from ptxemu.machine.masks import Mask, Thread
from ptxemu.machine.mbarriers import Place, places_of
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import Region
from ptxemu.machine.transfers import COPIES, WGMMA, Transfer, footprint_of
from ptxemu.observers import hopper_race_faults as faults
from ptxemu.observers.hopper_race_faults import Use
from ptxemu.observers.knowledge import NOTHING, Knowledge, Warps
from ptxemu.observers.ledger import CONFLICTS
from ptxemu.observers.observer import Observer
from ptxemu.program.instruction import Instruction
from ptxemu.program.linker import Program
from ptxemu.program.roles import roles_of

Warp = tuple[int, int]
_BySpan = dict[
    tuple[int, int], dict[Hashable, Use]
]  # by first and last byte, then by who and where


def _warps(present: Array) -> list[Warp]:
    return [(block, warp) for block, warp in np.argwhere(present).tolist()]


def _queue(kind: str, warp: Warp) -> Hashable:
    """The agent of a warp's groups. Any warp of a warpgroup may wait for the others' wgmmas."""
    return kind, warp[0], warp[1] // 4 if kind == WGMMA else warp[1]


class HopperRaces(Observer):
    """Watches one launch. With `warns`, a race is a warning, and the launch goes on."""

    def __init__(self, program: Program, warns: bool = False) -> None:
        self._warns = warns
        self._listens = {i for i in roles_of(program).listens if i.name != "mbarrier"}

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self._size, self._warps = batch.launch.cluster_size, Warps()
        # By block and array, then by kind and whether they are plain: the latest of each use.
        self._uses: dict[tuple[int, Region], dict[tuple[str, bool], _BySpan]] = {}
        self._gathering: dict[Hashable, Knowledge] = {}  # at each barrier, in its current phase
        self._released: dict[Place, Knowledge] = {}  # by each mbarrier's last phase
        self._counts: dict[Hashable, int] = defaultdict(int)  # of commits, and of cluster barriers
        self._threads_left = [batch.launch.threads_per_block] * batch.shape[0]
        self._departed: dict[int, Knowledge] = {}  # from the exited warps of each block
        self._made: dict[Place, tuple[Warp, int]] = {}  # who initialised each mbarrier, and when

    def on_end(self) -> None:
        super().on_end()
        self._uses, self._gathering, self._released, self._made = {}, {}, {}, {}

    # Order

    def _gather(self, barrier: Hashable, news: Knowledge) -> None:
        self._gathering[barrier] = self._gathering.get(barrier, NOTHING).joined(news)

    def on_full_barrier(self) -> None:
        for block in range(self.batch.shape[0]):
            warps = [(block, warp) for warp in range(self.batch.shape[1])]
            everything = NOTHING.joined(*map(self._warps.release, warps))
            for warp in warps:
                self._warps.replace(warp, everything)

    def on_barrier(self, number: int, arrived: Array, waited: Array, done: Array) -> None:
        for warp in _warps(arrived):
            self._gather((number, warp[0]), self._warps.release(warp))
        for warp in _warps(waited):
            self._warps.learn(warp, self._gathering[number, warp[0]])
        for block in np.flatnonzero(done).tolist():
            self._gathering.pop((number, block), None)

    def on_cluster_arrival(self, mask: Mask, releases: bool) -> None:
        for warp in _warps(mask.in_warp):
            phase = "cluster", warp[0] // self._size, self._counts["cluster", warp]
            self._gather(phase, self._warps.release(warp, relaxed=not releases))

    def on_cluster_wait(self, mask: Mask) -> None:
        for warp in _warps(mask.in_warp):
            cluster, lanes = warp[0] // self._size, self._counts["lanes", warp]
            news = self._gathering.get(("cluster", cluster, self._counts["cluster", warp]), NOTHING)
            blocks = range(cluster * self._size, (cluster + 1) * self._size)
            self._warps.learn(warp, news.joined(*(self._departed.get(b, NOTHING) for b in blocks)))
            lanes |= mask.value_of(mask.ballot, (*warp, 0))  # a warp's lanes may pass in parts
            whole = not self.batch.alive.value_of(self.batch.alive.ballot, (*warp, 0)) & ~lanes
            self._counts["cluster", warp] += whole
            self._counts["lanes", warp] = 0 if whole else lanes

    def on_arrival(self, instruction: Instruction, thread: Thread, barrier: Place) -> None:
        warp = thread[:2]
        if barrier.block != thread[0]:
            where = barrier.region, barrier.block, 0xFF << barrier.offset
            self._use(
                Use("atomic", instruction, thread, *where, warp, self._warps.time(warp), True)
            )
        news = self._warps.release(warp, relaxed=".relaxed" in instruction.opcode)
        if instruction.name == "cp":  # the phase also waits for the warp's copies so far
            self._counts[COPIES, warp] += 1
            news = news.with_done(_queue(COPIES, warp), self._counts[COPIES, warp])
        self._gather(barrier, news)

    def on_phase(self, barrier: Place) -> None:
        # A barrier that is initialised anew goes on counting here.
        self._counts[barrier] += 1
        gathered = self._gathering.pop(barrier, NOTHING).with_done(barrier, self._counts[barrier])
        self._released[barrier] = gathered

    def on_phase_seen(self, barriers: Part, passed: Mask) -> None:
        mask = barriers.pattern.mask
        pairs = zip((mask.positions // WARP).tolist(), places_of(barriers), strict=True)
        for (number, place), passes in dict(
            zip(pairs, mask.pick(passed.bits), strict=True)
        ).items():
            if passes and place in self._released:
                self._warps.learn(divmod(number, mask.shape[1]), self._released[place])

    def on_group(self, mask: Mask, kind: str, pending: int | None) -> None:
        for warp in _warps(mask.in_warp):
            if pending is None:
                self._counts[kind, warp] += 1
            else:
                finished = self._counts[kind, warp] - pending
                self._warps.learn(warp, NOTHING.with_done(_queue(kind, warp), finished))

    def on_commit(self, mask: Mask) -> None:
        self.on_group(mask, COPIES, None)

    def on_wait(self, mask: Mask, pending: int) -> None:
        self.on_group(mask, COPIES, pending)

    def on_fence(self, mask: Mask, scope: str) -> None:
        for warp in _warps(mask.in_warp):
            self._warps.fence(warp)

    def on_proxy_fence(self, mask: Mask) -> None:
        for warp in _warps(mask.in_warp):
            self._warps.proxy_fence(warp)

    # Accesses

    def on_access(self, access: Access) -> None:
        port, instruction = access.port, access.port.instruction
        if access.space != "shared":
            return
        if "mbarrier" in instruction.opcode:
            for part in access.parts:
                self._use_mbarriers(instruction, part)
            return
        kind = "atomic" if instruction.strong else "store" if port.writes else "load"
        for part in access.parts:
            remote = part.pattern.owners is not None
            for thread, block, bits in part.pattern.memo(
                ("warps", port.width), _by_warp, port.width
            ):
                warp, flag = thread[:2], (block, part.region)
                agent: Hashable = warp
                time = self._warps.time(warp)
                if port.kind == "async":
                    agent, time = _queue(COPIES, warp), self._counts[COPIES, warp] + 1
                where = part.region, block, bits << part.offset
                self._use(Use(kind, instruction, thread, *where, agent, time, remote))
                if instruction in self._listens:
                    self._warps.learn(warp, self._gathering.get(flag, NOTHING))
                if self._listens and instruction.strong and port.writes:
                    self._gather(flag, self._warps.release(warp))

    def _use_mbarriers(self, instruction: Instruction, part: Part) -> None:
        """A block's other warps may use an mbarrier only once they know that it is initialised."""
        positions = part.pattern.mask.positions
        users = zip((positions // WARP).tolist(), places_of(part), strict=True)
        for (_, place), position in dict(zip(users, positions.tolist(), strict=True)).items():
            thread = self.batch.thread_at(position)
            warp = thread[:2]
            if ".init" in instruction.opcode:
                self._made[place] = warp, self._warps.time(warp)
            elif place in self._made and place.block == warp[0]:
                maker, time = self._made[place]
                if maker != warp and self._warps.knowledge(warp).done.get(maker, 0) < time:
                    self._report(faults.before_init(self.batch, instruction, thread, place, maker))

    def on_transfer(self, transfer: Transfer) -> None:
        warp, completion = transfer.thread[:2], transfer.completion
        agent: Hashable
        if isinstance(completion, Place):
            agent, time = completion, self._counts[completion] + 1
            self._gather(completion, self._warps.release(warp, relaxed=True))
        else:
            agent, time = _queue(completion, warp), self._counts[completion, warp] + 1
        what = transfer.kind, transfer.instruction, transfer.thread
        where = transfer.region, transfer.block, transfer.footprint
        self._use(Use(*what, *where, agent, time, transfer.block != warp[0], transfer=True))

    def _use(self, use: Use) -> None:
        known, plain = self._warps.knowledge(use.thread[:2]), not (use.transfer or use.remote)
        if use.block != use.thread[0]:
            if not self._threads_left[use.block]:
                self._report(faults.after_exit(self.batch, use))
            elif not any((use.block, warp) in known.done for warp in range(self.batch.shape[1])):
                self._report(faults.before_start(self.batch, use))
        uses = self._uses.setdefault((use.block, use.region), defaultdict(dict))
        span = first, end = (
            (use.footprint & -use.footprint).bit_length(),
            use.footprint.bit_length(),
        )
        for kind, other_plain in product(CONFLICTS[use.kind], {False, not plain}):
            for (other_first, other_end), others in uses[kind, other_plain].items():
                if first <= other_end and other_first <= end:
                    self._check(others.values(), use, known)
        uses[use.kind, plain].setdefault(span, {})[use.agent, use.instruction] = use

    def _check(self, others: Iterable[Use], use: Use, known: Knowledge) -> None:
        for earlier in others:
            if not earlier.is_before(use, known):
                if earlier.footprint & use.footprint:
                    self._report(faults.race(self.batch, earlier, use))
            elif earlier.needs_proxy_fence(use, known) and earlier.footprint & use.footprint:
                self._report(faults.no_proxy_fence(self.batch, earlier, use))

    def on_exit(self, mask: Mask) -> None:
        for warp in _warps(mask.in_warp):
            block, news = warp[0], self._warps.release(warp)
            self._departed[block] = self._departed.get(block, NOTHING).joined(news)
            self._threads_left[block] -= mask.value_of(mask.ballot, (*warp, 0)).bit_count()
            if not self._threads_left[block]:
                for use in self._unfinished(block):
                    self._report(faults.left_too_early(self.batch, use))

    def _unfinished(self, block: int) -> Iterator[Use]:
        done = self._departed[block].done
        for region in self.batch.memory.shared:
            for (_, plain), by_span in self._uses.pop((block, region), {}).items():
                for uses in () if plain else by_span.values():
                    yield from (use for use in uses.values() if done.get(use.agent, 0) < use.time)

    def _report(self, fault: KernelError) -> None:
        if not self._warns:
            raise fault
        self.batch.launch.warn("race", fault.message, fault.file, fault.line)


def _by_warp(pattern: Pattern, width: int) -> list[tuple[Thread, int, int]]:
    """For each warp and each block that it reaches: its first thread, that block, and the bytes."""
    mask, found, footprints = pattern.mask, [], {}
    own = np.arange(mask.shape[0]).reshape(-1, 1, 1)
    owners, distances, active = (
        np.broadcast_to(each, mask.shape)
        for each in (
            own if pattern.owners is None else pattern.owners,
            pattern.distances,
            mask.bits,
        )
    )
    for warp in _warps(mask.in_warp):
        for block in set(owners[warp][active[warp]].tolist()):
            lanes = active[warp] & (owners[warp] == block)
            if (key := (offsets := distances[warp][lanes]).tobytes()) not in footprints:
                footprints[key] = footprint_of(offsets, width)
            found.append(((*warp, int(lanes.argmax())), block, footprints[key]))
    return found
