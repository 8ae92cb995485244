"""Skips the middle of a long loop, and lets the turns that did run stand for the rest.

A register that grew by the same step in every turn so far is moved on by many steps at once. The
comparison that ends the loop tells how many. Results come out wrong, but addresses come out right.
"""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ptxemu.datatypes import PRED, Array
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Mask
from ptxemu.machine.watchdog import Watchdog
from ptxemu.program.flow import Loop
from ptxemu.program.instruction import Instruction

# Effort is counted in emulated instructions, so that the same launch always gives the same sample.
EFFORT_AT_EACH_END = 4000
TURNS_AT_EACH_END = (4, 32)
EFFORT_BEFORE_GUESSING = 100_000  # that a loop with an exit that depends on data runs to its end
TURNS_OF_WAITING = 2000


class OutOfTime(Exception):
    """The sample has had its share of time, or of memory."""


class WaitsForOthers(Exception):
    """A loop goes round until a block that is not in the sample does something."""


@dataclass
class Log:
    """Events in order. An event's weight is the number of events that it stands for."""

    numbers: list[int] = field(default_factory=list)  # of an instruction
    weights: list[float] = field(default_factory=list)
    effort: float = 0.0
    clock: float = 0.0  # accesses to global memory so far, the skipped ones included

    def add(self, number: int) -> int:
        self.numbers.append(number)
        self.weights.append(1.0)
        return len(self.numbers) - 1


@dataclass
class _Turn:
    """How things stood at the end of a turn."""

    events: int
    effort: float
    clock: float
    registers: dict[int, Array]
    gaps: dict[Instruction, Array]  # between the two sides of each comparison that can end a loop


@dataclass
class _Run:
    """The turns that one set of threads has made together."""

    mask: Mask
    turns: list[_Turn] = field(default_factory=list)
    made: int = 0
    owed: tuple[int, float] | None = None  # turns still to weigh, and their weight


class Skipper(Watchdog):
    """Takes the watchdog's place, since that is told of each turn and each loop's comparison."""

    def __init__(self, log: Log, deadline: float, skips: bool, tick: Callable[[], None]) -> None:
        super().__init__(1, None)
        self.log, self.skips, self.tick = log, skips, tick
        self.skipped = self.guessed = False
        self.hurries = False  # no warp waits for another, so stages need not stay in step
        self._local_waits: set[Loop] = set()  # loops that wait only at mbarriers
        self.turned: list[tuple[int, Loop, Mask]] = []  # with their places in the log
        self._deadline = deadline
        self._runs: dict[Loop, _Run] = {}
        self._gaps: dict[Instruction, tuple[int, Array]] = {}
        self._inside: dict[Loop, set[int]] = {}

    def measure(self, group: Group, comparison: Instruction, loop_depth: int) -> None:
        assert comparison.compared
        a, b = (read(group) for read in comparison.compared)
        gap = a - b if a.dtype.kind == "f" else a.astype(np.int64) - b.astype(np.int64)
        self._gaps[comparison] = loop_depth, gap

    def check(self, group: Group, instruction: Instruction, loop: Loop | None = None) -> None:
        if time.thread_time() > self._deadline:
            raise OutOfTime
        self.tick()
        if loop is None:
            return
        self.turned.append((self.log.add(loop.last.number), loop, group.mask))
        if loop not in self._inside:
            self._inside[loop] = {i.number for node in loop.nodes for i in node.instructions}
            polls = {i.name for node in loop.nodes for i in node.instructions if i.polls}
            if polls == {"mbarrier"}:
                self._local_waits.add(loop)
        run = self._runs.get(loop)
        if run is None or run.mask.key != group.mask.key:
            run = self._runs[loop] = _Run(group.mask)
        run.made += 1
        if loop.waits and not (loop in self._local_waits and (self.hurries or not self.skips)):
            if run.made > TURNS_OF_WAITING:
                raise WaitsForOthers(instruction)
        elif self.skips:
            self._turn(group, loop, run)

    def enter(self, loop: Loop) -> None:
        """Threads have come to `loop` from outside."""
        self._runs.pop(loop, None)

    def _turn(self, group: Group, loop: Loop, run: _Run) -> None:
        inside, log = self._inside[loop], self.log
        gaps = {
            comparison: gap
            for comparison, (depth, gap) in self._gaps.items()
            if depth <= loop.depth and comparison.number in inside
        }
        run.turns.append(_Turn(len(log.weights), log.effort, log.clock, {**group.registers}, gaps))
        seen = len(run.turns) - 1
        if run.owed:
            if seen == run.owed[0]:
                self._weigh(group, loop, run.turns, run.owed[1])
                run.owed, run.turns = None, []
            return
        effort = log.effort - run.turns[0].effort
        fewest, most = TURNS_AT_EACH_END
        if self.hurries and effort >= seen * EFFORT_AT_EACH_END:
            fewest //= 2
        if seen >= most or (seen >= fewest and seen % fewest == 0 and effort >= EFFORT_AT_EACH_END):
            self._skip(group, loop, run, effort / seen)
            run.turns = []

    def _skip(self, group: Group, loop: Loop, run: _Run, effort_of_turn: float) -> None:
        turns, seen = run.turns, len(run.turns) - 1
        left, certain = _turns_left(turns, group.mask)
        if not certain and min(self.log.effort, left * effort_of_turn) < EFFORT_BEFORE_GUESSING:
            return
        # Whole dozens, so that whatever repeats every 2, 3 or 4 turns stays in step.
        batch = 2 if self.hurries else 12
        skip = (left - seen - 3) // batch * batch
        if skip < seen:
            return
        for register in group.node.live:
            if register.type is not PRED:
                values = [turn.registers[register.slot] for turn in turns]
                if values[0] is not values[-1] and values[-1].dtype.kind in "iu":
                    step = _steady_step([v.view(values[-1].dtype) for v in values], group.mask)
                    if step is not None:
                        far = step * np.array(skip).astype(step.dtype)
                        group.registers[register.slot] = values[-1] + far
        self.skipped = True
        self.guessed |= not certain
        self.log.clock += skip * (turns[-1].clock - turns[0].clock) / seen
        # The first and the last turns share the weight, which suits work that grows or shrinks.
        weight = 1 + skip / seen / (2 if certain else 1)
        self._weigh(group, loop, turns, weight)
        run.owed = (seen, weight) if certain else None

    def _weigh(self, group: Group, loop: Loop, turns: list[_Turn], weight: float) -> None:
        """Other blocks may have left the loop and run meanwhile; a function's code is its own."""
        log, inside = self.log, self._inside[loop]
        routine = group.frames[-1].callee if group.frames else group.batch.launch.program.entry
        outside = {i.number for node in routine.nodes for i in node.instructions} - inside
        for event in range(turns[0].events, turns[-1].events):
            if log.numbers[event] not in outside:
                log.weights[event] *= weight


def _steady_step(values: list[Array], mask: Mask) -> Array | None:
    """What each thread added to a value in every turn, if that was always the same."""
    step = values[1] - values[0]
    for before, after in itertools.pairwise(values):
        if ((after - before != step) & mask.bits).any():
            return None
    return step


def _turns_left(turns: list[_Turn], mask: Mask) -> tuple[int, bool]:
    """How soon a thread reaches a bound, and whether nothing else can end the loop before."""
    soonest, certain = np.inf, True
    for comparison, gap in turns[-1].gaps.items():
        gaps = [turn.gaps.get(comparison, gap) for turn in turns]
        step = None if gap.dtype.kind == "f" else _steady_step(gaps, mask)
        if step is None or not mask.pick(step != 0).any():  # it waits for other data
            certain = False
        else:
            left = mask.pick(np.where(step != 0, -gap / step, -1.0))
            soonest = min(soonest, left[left >= 0].min(initial=np.inf))
    return (int(soonest) if soonest < np.inf else 0), certain
