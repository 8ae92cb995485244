"""The time of a kernel whose warps start bulk copies and wgmmas, and go on meanwhile.

Whether those hide behind each other depends on the stages, and on which warp waits where. So one
block's script is priced act by act, and played.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.transfers import BULK, COPIES, WGMMA
from ptxemu.model import dram, hopper, l1, l2, latency, pipes
from ptxemu.model.card import Card, along
from ptxemu.model.latency import Journey, Waits
from ptxemu.model.playing import WORK, Act, Play
from ptxemu.model.script import COPY, DRAIN, Cue, Role
from ptxemu.model.unawaited import BANKS, FAR, TENSOR, Prices
from ptxemu.model.work import Work

LOADS, STORES, MULTIPLYING = "asynchronous loads", "bulk stores", "wgmma"  # causes of waiting
SLICE = 200  # cycles of a warp's own work that units serve in one piece
SLIGHT = 1 / 8  # of a slice; a unit that it needs for less is not asked
ROUNDS = 3  # of resident blocks that are played; the middle one stands for any more
AGREED = 0.03  # how near the clock must be to the one that was assumed
_DRAINED = {WGMMA: MULTIPLYING, COPIES: LOADS, BULK: STORES}


@dataclass
class _Part:
    """One role's acts. For each: how many it stands for, and what a wait there is put down to."""

    own: Waits  # what the role would take if nothing held it up
    acts: list[Act] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    blames: list[tuple[str, int]] = field(default_factory=list)

    def add(self, act: Act, weight: float, cause: str, number: int) -> None:
        self.acts.append(act)
        self.weights.append(weight)
        self.blames.append((cause, number))

    @property
    def importance(self) -> tuple[bool, float]:
        return any(act.queue == WGMMA for act in self.acts), sum(self.own.values())


class Pipeline:
    """`units` has the cycles that each PTX instruction takes from each unit, in the mean block."""

    def __init__(
        self,
        work: Work,
        card: Card,
        plain: dict[str, dict[int, float]],
        traffic: dram.Traffic,
        per_sm: int,
        resident: int,
    ) -> None:
        """`plain` is like `units`, without what wgmma and bulk copies ask."""
        sample, count = work.sample, len(work.code.opcodes)
        assert sample.script
        self.work, self.card, self.per_sm, self.resident = work, card, per_sm, resident
        self.at_work = sample.grid_blocks / card.sms / per_sm  # the share of the card
        # In a single wave the longest block decides, and otherwise the mean one.
        self.block, self.scale = int(sample.work.argmax()), 1.0
        if per_sm > resident:
            self.block = sample.followed
            self.scale = sample.work[: sample.spread].mean() / sample.work[self.block]
        self.roles = sample.script.roles(self.block, sample.runs[:, self.block])
        self.prices = Prices(work, card, traffic)
        runs = np.maximum(sample.runs[:, : sample.spread].sum(axis=(1, 2)) / sample.spread, 1e-9)

        self.units: dict[str, Array] = defaultdict(lambda: np.zeros(count))
        for unit, cycles in plain.items():
            self.units[unit][list(cycles)] = list(cycles.values())
        copies = [opcode.startswith("cp.") for opcode in work.code.opcodes]
        self.units[l2.NAME][copies] *= self.prices.unmerged[copies]
        self.each = {unit: cycles / runs for unit, cycles in self.units.items()}  # a warp's run
        self.each[dram.NAME] = moved = np.zeros(count)
        moved[list(traffic.by_instruction)] = list(traffic.by_instruction.values())
        moved *= traffic.cycles(card) / max(moved.sum(), 1) / (per_sm * self.at_work) / runs

        played = sum(np.bincount(r.numbers, minlength=count) * len(r.warps) for r in self.roles)
        stands_for, self.multiplying = runs / np.maximum(played, 1), 0.0
        for role in self.roles:
            for _, cue in role.cues:
                for unit, amount in self.prices.uses(cue, len(role.warps)).items():
                    self.units[unit][cue.number] += amount * stands_for[cue.number]
                    self.multiplying += amount * stands_for[cue.number] * (unit == TENSOR)
        self._loads = {k for r in self.roles for _, c in r.cues if c.kind == COPY for k in c.keys}

    def costs(self) -> dict[str, dict[int, float]]:
        return {unit: dict(enumerate(cycles.tolist())) for unit, cycles in self.units.items()}

    def time(
        self, units: dict[str, Array], journey: Journey, queues: tuple[float, float], least: float
    ) -> tuple[float, float, Waits]:
        """An SM's cycles, how much longer than usual each is (at `least`), and a block's waits, as
        the role that does the most has them. The other arguments are those of a Walk."""
        alone: dict[bytes, Waits] = {}
        parts = []
        for role in self.roles:
            runs = self.work.sample.runs[:, self.block, role.warps[0]]
            if (key := runs.tobytes()) not in alone:
                alone[key] = self._alone(role, units, journey, queues)
            parts.append(self._part(role, runs, alone[key], queues))

        def slowdown(cycles: float) -> float:
            """The more the tensor cores work, the lower the card sets its clock."""
            busy = self.multiplying * self.per_sm * self.at_work / max(cycles, 1)
            return max(least, 1 + hopper.WGMMA_SLOWDOWN * min(busy, 1))

        assumed = slowdown(self.per_sm * max(cycles.sum() for cycles in self.units.values()))
        cycles, waits = self._play(parts, assumed)
        if abs(slowdown(cycles) - assumed) > AGREED:  # L2 and DRAM keep their own pace
            cycles, waits = self._play(parts, slowdown(cycles))
        return cycles, slowdown(cycles), waits

    def _play(self, parts: list[_Part], slowdown: float) -> tuple[float, Waits]:
        resident, change = self.resident, along(self.card.block_change, self.work.sample.warps)
        more = max(-(-self.per_sm // resident) - ROUNDS, 0)
        count = self.per_sm - more * resident
        paces = dict.fromkeys((l2.NAME, dram.NAME), self.at_work / slowdown)
        play = Play([part.acts for part in parts], count, resident, change, paces, 1 / slowdown)
        lead, spent = max(zip(parts, play.spent, strict=True), key=lambda pair: pair[0].importance)
        waits: Waits = defaultdict(float, lead.own)
        for act, weight, blame, total in zip(
            lead.acts, lead.weights, lead.blames, spent, strict=True
        ):
            waits[blame] += weight * max(total / count - act.cycles * (act.kind == WORK), 0)
        unplayed = np.dot(spent, np.array(lead.weights) - 1) / max(sum(play.lives), 1)
        middle = np.mean(play.lives[resident : 2 * resident]) + change if more else 0.0
        return float((play.cycles + more * middle) * (1 + unplayed) * self.scale), waits

    def _alone(
        self, role: Role, units: dict[str, Array], journey: Journey, queues: tuple[float, float]
    ) -> Waits:
        """One of its warps, with a scheduler to itself."""
        work, warp = self.work, (self.block, role.warps[0])
        mine = np.zeros(len(work.runs))
        for stretch in work.kernel.leaves():
            mine[stretch.ops] = np.broadcast_to(stretch.runs, work.sample.runs.shape[1:])[warp]
        share = pipes.SCHEDULERS * mine / np.maximum(work.runs, 1e-9)
        own = {unit: units[unit] * share for unit in units if unit in pipes.SCHEDULER_UNITS}
        return latency.Walk(work, self.card, own, journey, queues, warp).by_source()

    def _part(self, role: Role, runs: Array, own: Waits, queues: tuple[float, float]) -> _Part:
        numbers, part, warps = np.array(role.numbers, int), _Part(own), len(role.warps)
        cost = np.bincount([number for _, number in own], list(own.values()), len(runs))
        cycles, weights = (cost / np.maximum(runs, 1))[numbers], _weights(numbers, runs)
        new = np.ones(len(numbers) + 1, bool)
        new[1:-1] = (np.diff(cycles.cumsum() // SLICE) != 0) | (np.diff(weights) != 0)
        cues = defaultdict(list)
        for place, cue in role.cues:
            cues[place].append(cue)
        new[list(cues)] = True
        edges = np.flatnonzero(new)

        copies = list({cue.number for _, cue in role.cues if cue.kind == COPY})
        names, table = list(self.each), np.array(list(self.each.values())) * warps
        table[np.ix_([unit in FAR for unit in names], copies)] = 0  # they wait for those later
        demands = np.add.reduceat(table[:, numbers], edges[:-1], axis=1).T.tolist()
        lengths = np.add.reduceat(cycles, edges[:-1]).tolist()
        acts: dict[Cue, Act] = {}
        for start, end, length, demand in zip(edges, edges[1:], lengths, demands, strict=False):
            asked = {unit: n for unit, n in zip(names, demand, strict=True) if n > length * SLIGHT}
            burdens = [(BANKS, asked[l1.NAME])] if l1.NAME in asked else []
            burdens += [(dram.NAME, asked.pop(dram.NAME))] if dram.NAME in asked else []
            unit = max(asked, key=asked.__getitem__, default=pipes.ISSUE)
            costliest = numbers[start + table[names.index(unit), numbers[start:end]].argmax()]
            part.add(
                Act(WORK, length, list(asked.items()), burdens), weights[start], unit, costliest
            )
            for cue in cues.get(end, ()):
                if (alike := cue._replace(keys=())) not in acts:
                    acts[alike] = self.prices.act(alike, warps, self.each, queues)
                act = acts[alike]._replace(keys=cue.keys)
                part.add(act, weights[end - 1], self._cause(cue), cue.number)
        return part

    def _cause(self, cue: Cue) -> str:
        if cue.kind == DRAIN:
            return _DRAINED[cue.queue]
        return LOADS if self._loads.intersection(cue.keys) else latency.BARRIER


def _weights(numbers: Array, runs: Array) -> Array:
    """How many runs each of a role's instructions stands for. A first run is often unlike the
    rest, so the later ones stand for those that are not in the script."""
    played = np.bincount(numbers, minlength=len(runs))
    weights = np.where(played > 1, (runs - 1) / np.maximum(played - 1, 1), runs)[numbers]
    firsts = np.unique(numbers, return_index=True)[1]
    weights[firsts[played[numbers[firsts]] > 1]] = 1
    return np.maximum(weights, 1)
