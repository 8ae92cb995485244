"""The time of a kernel whose warps start bulk copies and wgmmas, and go on meanwhile.

Whether those hide behind each other depends on the stages, and on which warp waits where. So one
block's script is priced act by act, and played.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ptxemu.costs import SECTOR
from ptxemu.datatypes import Array
from ptxemu.machine.transfers import BULK, COPIES, WGMMA
from ptxemu.model import dram, hopper, l1, l2, latency, pipes
from ptxemu.model.card import Card, along
from ptxemu.model.latency import Waits
from ptxemu.model.playing import START, WORK, Act, Play
from ptxemu.model.requests import LINE
from ptxemu.model.script import AWAIT, COPY, DRAIN, MULTIPLY, SIGNAL, Cue, Role
from ptxemu.model.work import Work

TENSOR = pipes.UNIT_OF["tensor"]
LOADS, STORES, MULTIPLYING = "bulk loads", "bulk stores", "wgmma"  # causes of waiting
FAR = l2.LINK, l2.NAME, dram.NAME
SLICE = 200  # cycles of a warp's own work that units serve in one piece
ROUNDS = 3  # of resident blocks that are played; the middle one stands for any more
_BANKS = "banks"  # shared memory as wgmma finds it: behind every other use
_DRAINED = {WGMMA: MULTIPLYING, COPIES: latency.GLOBAL, BULK: STORES}


@dataclass
class _Priced:
    """One role's acts. For each: the times that it stands for, why it may wait, and where."""

    acts: list[Act]
    weights: list[float]
    blames: list[tuple[str, int]]
    own: Waits  # what the role would take if nothing held it up


class Pipeline:
    def __init__(self, work: Work, card: Card, traffic: dram.Traffic, one_wave: bool) -> None:
        sample = work.sample
        assert sample.script
        self.work, self.card = work, card
        # In a single wave the longest block decides, and otherwise the mean one.
        self.block = int(sample.work.argmax()) if one_wave else sample.followed
        self.scale = (
            1.0 if one_wave else sample.work[: sample.spread].mean() / sample.work[self.block]
        )
        self.roles = sample.script.roles(self.block, sample.runs[:, self.block])
        self.runs = sample.runs[:, : sample.spread].sum(axis=(1, 2)) / sample.spread
        self.cold = np.zeros(len(self.runs))  # the share of each one's bytes that DRAM moves
        for number, moved in traffic.by_instruction.items():
            if site := work.sites.get((number, "global")):
                self.cold[number] = min(moved / max(site.bytes * sample.grid_blocks, 1), 1)
        self._from_registers = {
            op.source for op in work.code.ops if _has_a_in_registers(op.operands)
        }

    def demand(self) -> dict[str, Array]:
        """Unit -> the cycles that each PTX instruction takes from it unawaited, in the mean block."""
        units: dict[str, Array] = defaultdict(lambda: np.zeros(len(self.runs)))
        made = np.zeros(len(self.runs))
        for role in self.roles:
            made += np.bincount(role.numbers, minlength=len(made)) * len(role.warps)
            for _, cue in role.cues:
                for unit, cycles in self._uses(cue, len(role.warps)).items():
                    units[unit][cue.number] += cycles
        return {unit: cycles * self.runs / np.maximum(made, 1) for unit, cycles in units.items()}

    def _uses(self, cue: Cue, warps: int) -> dict[str, float]:
        card = self.card
        if cue.kind == MULTIPLY:
            columns, share = hopper.columns(self.work.code.opcodes[cue.number]), warps / 4
            rows = columns + 64 * (cue.number not in self._from_registers)
            read = rows * hopper.DEPTH / LINE * card.l1_wavefront
            return {TENSOR: columns * hopper.COLUMN * share, l1.NAME: read * share}
        if cue.kind != COPY or not cue.nbytes:
            return {}
        nbytes, copies = cue.nbytes, max(cue.receivers, 1)
        uses = {l1.NAME: nbytes * copies / LINE * card.l1_wavefront}
        if not (site := self.work.sites.get((cue.number, "global"))) or not site.bytes:
            return uses | {l2.LINK: nbytes * cue.remote / hopper.REMOTE_BYTES}
        way = "read" if cue.receivers else "write"
        for unit, cost in ((l2.LINK, card.link), (l2.NAME, card.l2)):
            whole = max(site.lines * cost[f"{way}_line"], site.sectors * cost[f"{way}_sector"])
            uses[unit] = whole * nbytes / site.bytes
        uses[l2.LINK] *= copies
        if cue.receivers:
            uses[l2.NAME] *= hopper.MERGED + (1 - hopper.MERGED) * self.cold[cue.number]
        return uses

    def time(
        self,
        units: dict[str, Array],
        far: dict[str, float],
        walking: tuple[dict[str, Array], latency.Journey, tuple[float, float]],
        blocks: tuple[int, int],
        slowdown: float,
    ) -> tuple[float, Waits]:
        """The SM's cycles for `blocks` (in all, and at a time), and the waits of the role that
        does the most. `units` is the plain instructions' demand, by PTX instruction, with all of
        DRAM's. `far` scales the units that SMs share."""
        self._far, self._slowdown, self._queues = far, slowdown, walking[2]
        self._each = {unit: cycles / np.maximum(self.runs, 1e-9) for unit, cycles in units.items()}
        self._loaded = {
            key for r in self.roles for _, c in r.cues if c.kind == COPY for key in c.keys
        }
        alone: dict[bytes, Waits] = {}
        priced = []
        for role in self.roles:
            runs = self.work.sample.runs[:, self.block, role.warps[0]]
            if (key := runs.tobytes()) not in alone:
                alone[key] = self._alone(role, *walking)
            priced.append(self._price(role, runs, alone[key]))

        total, resident = blocks
        more = max(-(-total // resident) - ROUNDS, 0)
        count = total - more * resident
        change = along(self.card.block_change, self.work.sample.warps)
        play = Play([part.acts for part in priced], count, resident, change)
        spent = [np.array(times) / count for times in play.spent]
        lead = max(range(len(priced)), key=lambda n: _weight(priced[n]))
        unplayed = spent[lead] @ (np.array(priced[lead].weights) - 1)
        stretch = 1 + unplayed / np.mean(play.lives)
        middle = np.mean(play.lives[resident : 2 * resident]) + change if more else 0.0
        waits: Waits = defaultdict(float, priced[lead].own)
        part = priced[lead]
        for act, weight, blame, cycles in zip(
            part.acts, part.weights, part.blames, spent[lead], strict=True
        ):
            waits[blame] += weight * max(cycles - act.cycles * (act.kind == WORK), 0)
        return float((play.cycles + more * middle) * stretch * self.scale), waits

    def _alone(
        self,
        role: Role,
        units: dict[str, Array],
        journey: latency.Journey,
        queues: tuple[float, float],
    ) -> Waits:
        """One of its warps, with a scheduler to itself."""
        work, warp = self.work, (self.block, role.warps[0])
        mine = np.zeros(len(work.runs))
        for stretch in work.kernel.leaves():
            mine[stretch.ops] = np.broadcast_to(stretch.runs, work.sample.runs.shape[1:])[warp]
        share = pipes.SCHEDULERS * mine / np.maximum(work.runs, 1e-9)
        own = {
            unit: cycles * share for unit, cycles in units.items() if unit in pipes.SCHEDULER_UNITS
        }
        return latency.Walk(work, self.card, own, journey, queues, warp).by_source()

    def _price(self, role: Role, runs: Array, own: Waits) -> _Priced:
        numbers, priced = np.array(role.numbers, int), _Priced([], [], [], own)
        if not len(numbers):
            return priced
        cost = np.zeros(len(runs))
        for (_, number), cycles in own.items():
            cost[number] += cycles
        # A first run is often unlike the rest, so the later ones stand for those not played.
        played = np.bincount(numbers, minlength=len(runs))
        weights = np.where(played > 1, (runs - 1) / np.maximum(played - 1, 1), runs)[numbers]
        firsts = np.unique(numbers, return_index=True)[1]
        weights[firsts[played[numbers[firsts]] > 1]] = 1
        weights, cycles = np.maximum(weights, 1), (cost / np.maximum(runs, 1))[numbers]

        new = np.ones(len(numbers) + 1, bool)
        new[1:-1] = (np.diff(cycles.cumsum() // SLICE) != 0) | (np.diff(weights) != 0)
        new[[place for place, _ in role.cues]] = True
        starts = np.flatnonzero(new)
        unawaited = [cue.number for _, cue in role.cues if cue.kind == COPY]
        demands = {}
        for unit, each in self._each.items():
            each = each * len(role.warps) * self._far.get(unit, 1)
            each[unawaited if unit in FAR else []] = 0
            demands[unit] = np.add.reduceat(each[numbers], starts[:-1]).tolist()
        costliest = np.sum(list(self._each.values()), axis=0)[numbers]
        cues, slices = iter(role.cues), np.add.reduceat(cycles, starts[:-1]).tolist()
        cue = next(cues, None)
        for n, (start, end) in enumerate(zip(starts.tolist(), starts[1:].tolist(), strict=False)):
            asked = {unit: each[n] for unit, each in demands.items() if each[n] > slices[n] / 8}
            burdens = [(_BANKS, asked[l1.NAME])] if l1.NAME in asked else []
            burdens += [(dram.NAME, asked.pop(dram.NAME))] if dram.NAME in asked else []
            priced.acts.append(Act(WORK, slices[n], list(asked.items()), burdens))
            unit = max(asked, key=asked.__getitem__, default=latency.ISSUING)
            priced.blames.append((unit, role.numbers[start + costliest[start:end].argmax()]))
            priced.weights.append(weights[start])
            while cue and cue[0] == end:
                priced.acts.append(self._act(cue[1], len(role.warps)))
                priced.blames.append((self._cause(cue[1]), cue[1].number))
                priced.weights.append(weights[end - 1])
                cue = next(cues, None)
        return priced

    def _cause(self, cue: Cue) -> str:
        if cue.kind == DRAIN:
            return _DRAINED[cue.queue]
        return (
            LOADS if cue.kind == AWAIT and self._loaded.intersection(cue.keys) else latency.BARRIER
        )

    def _act(self, cue: Cue, warps: int) -> Act:
        uses = self._uses(cue, warps)
        if cue.kind == MULTIPLY:
            needs = [(TENSOR, uses[TENSOR]), (_BANKS, uses[l1.NAME])]
            return Act(START, hopper.WGMMA_LATENCY, needs, queue=WGMMA)
        delay = hopper.REMOTE_LATENCY * cue.remote + hopper.MBARRIER_LATENCY * _at_mbarrier(
            cue.keys
        )
        if cue.kind != COPY:
            return Act(
                cue.kind, delay * (cue.kind == SIGNAL), (), (), cue.queue, cue.pending, cue.keys
            )
        burdens = [(_BANKS, uses.pop(l1.NAME))] if uses else []
        if cue.nbytes:
            uses[dram.NAME] = cue.nbytes * self.cold[cue.number] * self.card.dram_read / dram.PIECE
        else:
            uses = {unit: self._each[unit][cue.number] * warps for unit in FAR}
        uses = {unit: cycles * self._far.get(unit, 1) for unit, cycles in uses.items()}
        if cue.queue == BULK:  # L2 takes a store at once, and hands it to DRAM later
            burdens.append((dram.NAME, uses.pop(dram.NAME)))
        delay += self._latency(cue) / self._slowdown + hopper.BULK_LATENCY * bool(cue.nbytes)
        return Act(START, delay, list(uses.items()), burdens, cue.queue, keys=cue.keys)

    def _latency(self, cue: Cue) -> float:
        """Of a copy's slowest line. One that another block has asked for first is no nearer."""
        if cue.queue == BULK or (cue.number, "global") not in self.work.sites:
            return 0.0
        card, lines = self.card, max(cue.nbytes / (4 * SECTOR), 16)
        near = card.l2_latency + self._queues[0]
        far = along(card.dram_latency, lines * self.cold[cue.number]) + sum(self._queues)
        return near + (1 - (1 - self.cold[cue.number]) ** lines) * (far - near)


def _weight(part: _Priced) -> tuple[bool, float]:
    return any(act.queue == WGMMA for act in part.acts), sum(part.own.values())


def _at_mbarrier(keys: tuple[Hashable, ...]) -> bool:
    return any(isinstance(key, tuple) and isinstance(key[0], int) for key in keys)


def _has_a_in_registers(operands: str) -> bool:
    return "gdesc" in operands and "gdesc" not in operands.split(",")[1]
