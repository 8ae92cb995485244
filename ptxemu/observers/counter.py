"""Counts instructions, requests, sectors and wavefronts, in a bounded amount of memory."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ptxemu import costs
from ptxemu.datatypes import WARP, Array, across_lanes
from ptxemu.machine.access import Access
from ptxemu.machine.batch import Batch
from ptxemu.machine.masks import Mask
from ptxemu.machine.patterns import Pattern
from ptxemu.observers.observer import Observer
from ptxemu.observers.requests import Request, SiteKey, op_of, site_key
from ptxemu.program.flow import Node
from ptxemu.program.instruction import Instruction


@dataclass(eq=False)
class Tally:
    """The totals of one memory instruction in one space."""

    first: Request
    worst: Request  # the first of those that are furthest above their ideal
    arrays: dict[str, None]
    excess: int = -1
    requests: int = 0
    lanes: int = 0
    cost: int = 0
    ideal: int = 0


@dataclass(frozen=True)
class _Price:
    cost: int
    ideal: int
    excess: int  # of the worst request
    worst: tuple[int, int]  # its block and warp


class Counter(Observer):
    def __init__(self) -> None:
        self.tallies: dict[SiteKey, Tally] = {}
        self._nodes: dict[Node, list[int]] = defaultdict(lambda: [0, 0])
        self._occurrences: dict[SiteKey, Array] = {}  # for each block and warp of the batch

    def executed(self) -> list[tuple[Instruction, int, int]]:
        """Each instruction that ran, in the order of the text, with its warps and its lanes."""
        rows = [
            (i, w, lanes) for node, (w, lanes) in self._nodes.items() for i in node.instructions
        ]
        return sorted(rows, key=lambda row: row[0].number)

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self._occurrences.clear()

    def on_node(self, node: Node, mask: Mask) -> None:
        counts = self._nodes[node]
        counts[0] += mask.warps
        counts[1] += mask.lanes

    def on_access(self, access: Access) -> None:
        if access.space not in ("global", "shared"):
            return
        key, port, mask = site_key(access), access.port, access.pattern.mask
        # Moving a request by whole sectors, or whole words, does not change its cost.
        shift = access.address % (costs.SECTOR if access.space == "global" else costs.WORD)
        rule = access.space, port.width, op_of(port), shift
        price = access.pattern.memo(rule, _price, *rule)

        if (tally := self.tallies.get(key)) is None:
            first = Request.of(access, self.batch, *mask.first()[:2], occurrence=0)
            tally = self.tallies[key] = Tally(first, first, {}, 0 if price.excess == 0 else -1)
        if (seen := self._occurrences.get(key)) is None:
            seen = self._occurrences[key] = np.zeros(mask.shape[:2], np.int32)
        if price.excess > tally.excess:
            tally.excess = price.excess
            tally.worst = Request.of(access, self.batch, *price.worst, int(seen[price.worst]))
        seen += mask.in_warp
        tally.requests += mask.warps
        tally.lanes += mask.lanes
        tally.cost += price.cost
        tally.ideal += price.ideal
        for part in access.parts:
            for extent in part.region.extents_holding(part.offset, part.offset + part.pattern.span):
                tally.arrays[extent.name] = None


def _price(pattern: Pattern, space: str, width: int, op: str, shift: int) -> _Price:
    mask = pattern.mask
    addresses = pattern.distances + shift
    addresses = across_lanes(addresses if mask.full else np.where(mask.bits, addresses, -1))
    rows = addresses.reshape(-1, WARP)
    if space == "global":
        cost, ideal = costs.count_sectors(rows, width)
    else:
        cost, ideal = costs.count_wavefronts(rows, width, op)
    repeats = mask.table.size // rows.size
    excess = np.where(cost > 0, cost - ideal, -1)
    worst = divmod(int(excess.argmax()), addresses.shape[1])
    return _Price(int(cost.sum()) * repeats, int(ideal.sum()) * repeats, int(excess.max()), worst)
