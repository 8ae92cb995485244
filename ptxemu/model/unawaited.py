"""What a wgmma or a copy asks of each unit, and how long after their work it is over."""

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.transfers import BULK, WGMMA
from ptxemu.model import dram, hopper, l1, l2, pipes
from ptxemu.model.card import Card, along
from ptxemu.model.playing import START, Act
from ptxemu.model.requests import LINE
from ptxemu.model.script import COPY, MULTIPLY, SIGNAL, Cue
from ptxemu.model.work import Work

TENSOR = pipes.UNIT_OF["tensor"]
FAR = l2.LINK, l2.NAME, dram.NAME
BANKS = "banks"  # shared memory as a wgmma finds it: behind every other use
FEWEST_LINES = 16  # that a warpgroup's cp.async awaits together


class Prices:
    def __init__(self, work: Work, card: Card, traffic: dram.Traffic) -> None:
        self.work, self.card = work, card
        self.cold = np.zeros(len(work.code.opcodes))  # the share of each one's bytes from DRAM
        for number, moved in traffic.by_instruction.items():
            if site := work.sites.get((number, "global")):
                self.cold[number] = min(moved / max(site.bytes * work.sample.grid_blocks, 1), 1)
        self.unmerged = hopper.MERGED + (1 - hopper.MERGED) * self.cold  # the share that L2 serves
        multiplies = (op for op in work.code.ops if "gdesc" in op.operands)
        self._a_is_shared = {op.source: "gdesc" in op.operands.split(",")[1] for op in multiplies}

    def uses(self, cue: Cue, warps: int) -> dict[str, float]:
        """Of a wgmma or a bulk copy. DRAM is left out: its model knows of every access."""
        card = self.card
        if cue.kind == MULTIPLY:
            columns, share = hopper.columns(self.work.code.opcodes[cue.number]), warps / 4
            rows = columns + hopper.ROWS * self._a_is_shared.get(cue.number, True)
            read = rows * hopper.DEPTH / LINE * card.l1_wavefront
            return {TENSOR: columns * hopper.COLUMN * share, l1.NAME: read * share}
        if not cue.nbytes:
            return {}
        if not (site := self.work.sites.get((cue.number, "global"))) or not site.bytes:
            return {l2.LINK: cue.nbytes * cue.remote / hopper.REMOTE_BYTES}
        way, uses = "read" if cue.receivers else "write", {}
        for unit, cost in ((l2.LINK, card.link), (l2.NAME, card.l2)):
            whole = max(site.lines * cost[f"{way}_line"], site.sectors * cost[f"{way}_sector"])
            uses[unit] = whole * cue.nbytes / site.bytes
        if cue.receivers:  # L2 sends a multicast once, and each block receives it, a line at a time
            lines = site.lines * cue.nbytes / site.bytes
            uses[l2.LINK] = lines * card.link["read_line"] * cue.receivers
            uses[l2.NAME] *= self.unmerged[cue.number]
        return uses

    def act(self, cue: Cue, warps: int, each: dict[str, Array], queues: tuple[float, float]) -> Act:
        """`each` is what one warp's run of each PTX instruction asks of a unit."""
        uses = self.uses(cue, warps)
        if cue.kind == MULTIPLY:
            needs = [(TENSOR, uses[TENSOR]), (BANKS, uses[l1.NAME])]
            return Act(START, hopper.WGMMA_LATENCY, needs, queue=WGMMA)
        delay = hopper.REMOTE_LATENCY * cue.remote
        delay += hopper.MBARRIER_LATENCY * ("mbarrier" in self.work.code.opcodes[cue.number])
        if cue.kind != COPY:
            delay *= cue.kind == SIGNAL
            return Act(cue.kind, delay, (), (), cue.queue, cue.pending, cue.keys)
        if cue.nbytes:
            uses[dram.NAME] = cue.nbytes * self.cold[cue.number] * self.card.dram_read / dram.PIECE
        else:
            uses = {unit: each[unit][cue.number] * warps for unit in FAR}
        if cue.queue == BULK:  # L2 takes a store at once, and hands it to DRAM later
            later = [(dram.NAME, uses.pop(dram.NAME))]
            return Act(START, hopper.MBARRIER_LATENCY, list(uses.items()), later, BULK)
        trip = self._trip(cue, queues)
        return Act(START, delay, list(uses.items()), (), cue.queue, keys=cue.keys, trip=trip)

    def _trip(self, cue: Cue, queues: tuple[float, float]) -> float:
        """Of a load's slowest line. One that another block has only just asked for is no nearer."""
        if (cue.number, "global") not in self.work.sites:
            return 0.0
        card, cold, lines = self.card, self.cold[cue.number], max(cue.nbytes / LINE, FEWEST_LINES)
        near = card.l2_latency + queues[0]
        far = along(card.dram_latency_scattered, lines * cold) + sum(queues)
        return float(near + (1 - (1 - cold) ** lines) * (far - near))
