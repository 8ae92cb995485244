"""How long a block takes when it has the SM to itself: what its slowest warp waits for.

A warp issues in order. The assembler writes into each instruction how many cycles must pass before
the next, and which loads must have arrived first. This follows those notes through the code.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.model import hopper
from ptxemu.model.card import Card, along
from ptxemu.model.code import Op, Stretch
from ptxemu.model.pipes import PIPE_OF
from ptxemu.model.work import Work

ISSUING, ARITHMETIC, BARRIER = "issuing", "earlier results", "barriers"
GLOBAL, SHARED = "global memory", "shared memory"
SCATTERED = 8  # lines in one request
WARM_UP_TURNS = 3  # after which a loop is taken to have found its pace

Waits = dict[tuple[str, int], float]  # a cause and a PTX instruction -> cycles


@dataclass
class Journey:
    """How far each SASS load from global memory has to go."""

    past_l1: Array  # the chance
    past_l2: Array
    lines: Array  # in one request


@dataclass
class _Result:
    """Something that a warp can wait for."""

    ready: float = 0.0
    cause: str = ARITHMETIC
    number: int = 0  # the instruction that makes it
    share: float = 1.0  # of its loop's turns in which that runs


class Walk:
    """`waits` maps a cause and a SASS instruction to cycles; their sum is the block's time."""

    def __init__(
        self,
        work: Work,
        card: Card,
        units: dict[str, Array],
        journey: Journey,
        queues: tuple[float, float],
        warp: tuple[int, int] | None = None,
    ) -> None:
        """`queues` are the cycles that a load spends in line for L2 and for DRAM. With `warp`, a
        block of the sample and a warp of it, that one is followed, and waits for no copy."""
        self.awaits_copies = warp is None
        self.work, self.card, self.journey, self.queues = work, card, journey, queues
        self.waits: dict[tuple[str, int], float] = defaultdict(float)
        self.uses = [
            [(unit, cycles[number]) for unit, cycles in units.items() if cycles[number]]
            for number in range(len(work.runs))
        ]
        spread = work.sample.spread
        length = sum(len(leaf.ops) * leaf.runs[:spread] for leaf in work.kernel.leaves())
        self.slowest = np.arange(spread), np.argmax(length, axis=1)
        if warp:
            self.slowest = np.array(warp[:1]), np.array(warp[1:])
        self.now = 0.0  # for the first warp
        self.lag = 0.0  # of the last warp, which finds the others in each unit before it
        self.free: dict[str, float] = defaultdict(float)  # when a unit has served the whole block
        self.boards: dict[int, list[_Result]] = defaultdict(list)
        self.copies = _Result()  # cp.async that is not yet in a group
        self.batch = np.zeros(3)  # of loads in flight: past L1, past L2, and lines from DRAM
        self.straggler = _Result()  # `ready` is how much later the block's last load comes
        self._body(work.kernel, 1.0, 1.0)
        self._catch_up(1.0, 1.0)

    @property
    def cycles(self) -> float:
        return sum(self.waits.values())

    def by_source(self) -> Waits:
        waits: Waits = defaultdict(float)
        for (cause, number), cycles in self.waits.items():
            waits[cause, self.work.code.ops[number].source or 0] += cycles
        return waits

    def _runs(self, stretch: Stretch) -> float:
        return float(stretch.runs[self.slowest].mean())

    def _body(self, stretch: Stretch, runs: float, weight: float) -> None:
        """Go through it once. `weight` is the number of runs that this one stands for."""
        for part in stretch.body:
            if not (mine := self._runs(part)):
                continue
            share = mine / runs
            if not part.body:
                for number in part.ops:
                    self._issue(number, mine, share, weight)
                continue
            turns = min(int(np.ceil(share)), WARM_UP_TURNS + 1)
            for turn in range(turns):
                stands_for = weight * (1 if turn < turns - 1 else share - turn)
                self._body(part, mine, stands_for)
                last = next(leaf for leaf in reversed(list(part.leaves()))).ops[-1]
                self._pass(self.card.loop_turn, ARITHMETIC, last, stands_for)

    def _pass(self, cycles: float, cause: str, number: int, weight: float) -> None:
        """The first warp is held up, and so is the last."""
        self.now += cycles
        self.waits[cause, number] += cycles * weight

    def _issue(self, number: int, runs: float, share: float, weight: float) -> None:
        op, warps = self.work.code.ops[number], self.work.sample.warps
        for board in op.awaits:
            self._await(self.boards.pop(board, []), share, weight)
        if op.name == "DEPBAR":  # all but the newest few of a scoreboard's results
            board, pending = (int(x.strip(" SB"), 0) for x in op.operands.split(",")[:2])
            results = self.boards[board]
            self._await(results[: max(len(results) - pending, 0)], share, weight)
            del results[: max(len(results) - pending, 0)]
        for unit, cycles in self.uses[number]:
            self.free[unit] = max(self.free[unit], self.now) + cycles / runs * share
            if (late := self.free[unit] - self.now - op.stall * share - self.lag) > 0:
                self.lag += late
                self.waits[unit, number] += late * weight
        if op.name == "LDGSTS":
            self.copies = self._result(op, number, share) if self.awaits_copies else self.copies
        elif op.sets is not None:
            made = self.copies if op.name == "LDGDEPBAR" else self._result(op, number, share)
            self.boards[op.sets].append(made)
        if op.name == "UCGABAR_WAIT":
            self._catch_up(share, weight)
            self._pass(share * along(hopper.CLUSTER_BARRIER, warps), BARRIER, number, weight)
        elif op.opcode.endswith("GPU") and self.work.code.is_of_cluster(op):  # its MEMBAR
            self._pass(share * along(hopper.CLUSTER_RELEASE, warps), BARRIER, number, weight)
        elif op.name == "BAR":
            self._catch_up(share, weight)
            self._pass(share * along(self.card.barrier, 1), BARRIER, number, weight)
        self._pass(share, ISSUING, number, weight)
        self._pass(share * max(op.stall - 1, 0), ARITHMETIC, number, weight)

    def _await(self, results: list[_Result], share: float, weight: float) -> None:
        if not results:
            return
        last = max(results, key=lambda result: result.ready)
        if last.ready > self.now:
            cycles = (last.ready - self.now) * min(share, last.share)
            self._pass(cycles, last.cause, last.number, weight)
        if last.cause == GLOBAL and self.batch[0]:
            later = self._latency(last.number, self.work.sample.warps) - self._latency(last.number)
            if later > self.straggler.ready:
                self.straggler = _Result(later, GLOBAL, last.number)
            self.batch[:] = 0

    def _catch_up(self, share: float, weight: float) -> None:
        """The first warp waits for the last."""
        self._pass(self.straggler.ready * share, GLOBAL, self.straggler.number, weight)
        self.now += self.lag * share
        self.lag *= 1 - share
        self.straggler = _Result()

    def _result(self, op: Op, number: int, share: float) -> _Result:
        card, spaces = self.card, self.work.shares[number]
        if "global" in spaces or op.name == "LDL":
            cause, cycles = GLOBAL, self._load(number)
        elif "CAST" in op.opcode and "shared" in spaces:
            asked = self.work.requests(number, "shared")
            rounds = max(asked.rounds, asked.rivals) / max(asked.count, 1e-9)
            cause, cycles = SHARED, card.shared_retry_latency * rounds
        elif self.work.requests(number, "shared").remote:
            cause, cycles = SHARED, hopper.REMOTE_LATENCY
        elif op.name in ("LDS", "LDSM", "ATOMS", "SHFL", "LD"):
            cause, cycles = SHARED, card.shared_latency
        elif op.name in PIPE_OF:
            cause, cycles = ARITHMETIC, card.pipe_latency[PIPE_OF[op.name]]
        else:  # a constant, a special register, or a load that no lane makes
            cause, cycles = ARITHMETIC, card.constant_latency
        return _Result(self.now + cycles, cause, number, share)

    def _load(self, number: int) -> float:
        """Loads arrive in order, so one that hits still waits for a miss before it."""
        journey = self.journey
        past_l2 = journey.past_l2[number]
        self.batch += journey.past_l1[number], past_l2, past_l2 * journey.lines[number]
        return self._latency(number)

    def _latency(self, number: int, warps: int = 1) -> float:
        """Until the last of the loads in flight arrives, if that many warps have made them."""
        card, scattered = self.card, self.journey.lines[number] >= SCATTERED
        past_l1 = min(self.batch[0], 1)
        past_l2 = min(1 - (1 - min(self.batch[1], 1)) ** warps, past_l1)
        curve = card.dram_latency_scattered if scattered else card.dram_latency
        l2 = card.l2_latency + self.queues[0]
        dram = along(curve, self.batch[2] * warps) + sum(self.queues)
        return card.l1_latency + past_l1 * (l2 - card.l1_latency) + past_l2 * (dram - l2)
