"""L2, and each SM's link to it. They carry every store, and the loads that L1 does not have."""

from dataclasses import dataclass

import numpy as np

from ptxemu.costs import SECTOR, WORD
from ptxemu.datatypes import WARP, Array
from ptxemu.model import hopper
from ptxemu.model.card import Card
from ptxemu.model.requests import LINE
from ptxemu.model.reuse import Stream, evicted, missed
from ptxemu.model.sampling import Touch
from ptxemu.model.work import Work, width_of

NAME, LINK = "L2", "link to L2"
PAST_L1 = (".cg", ".cv", ".volatile", ".relaxed", ".acquire", ".bulk")


@dataclass
class Misses:
    """L1's misses."""

    share: dict[int, float]  # a PTX load -> the share of its sectors that L2 must send
    chances: Array  # for each touch, the share of its sectors that are missing
    local: float  # the share of local memory that does not fit


def misses(work: Work, sectors: Stream, capacity: float, resident: int, per_sm: float) -> Misses:
    """`resident` blocks share `capacity` bytes of L1, and `per_sm` run there in all."""
    sample, touches = work.sample, sectors.touches
    local = float(missed(work.code.local_bytes * sample.threads * resident, capacity))
    if not len(sectors.pieces):
        return Misses({}, np.zeros(len(touches)), local)
    first = np.isinf(sectors.gaps)
    between = sectors.coarser(LINE).footprint(np.where(first, 0, sectors.gaps))
    miss = np.where(first, 1, evicted(between * resident, capacity))
    for window, tensor in sample.tensors.items():  # a small one stays, from block to block
        here = sectors.tensors == window
        if fetched := (sectors.weights * miss)[here].sum() * SECTOR * per_sm:
            miss[here] *= min(max(missed(tensor.size, capacity), tensor.size / fetched), 1)
    numbers = np.array([touch.number for touch in touches])
    weights = np.array([touch.weight for touch in touches])
    missing = np.bincount(sectors.events, miss, len(touches))
    chances = missing / np.maximum(np.bincount(sectors.events, minlength=len(touches)), 1)
    asked = weights * [_sectors_asked(work, touch) for touch in touches]
    share = {}
    for number in np.unique(numbers).tolist():
        mine, opcode = numbers == number, work.code.opcodes[number]
        if opcode.startswith("atom") or any(word in opcode for word in PAST_L1):
            share[number], chances[mine] = 1.0, 1.0
        else:
            share[number] = min((weights * missing)[mine].sum() / max(asked[mine].sum(), 1e-9), 1)
    return Misses(share, chances, local)


def _sectors_asked(work: Work, touch: Touch) -> float:
    site = work.sites[touch.number, "global"]
    return (
        site.sectors
        / max(site.count, 1e-9)
        * touch.pattern.mask.in_warp[work.sample.followed].sum()
    )


def demand(work: Work, missing: Misses, card: Card) -> dict[str, Array]:
    units = {NAME: np.zeros(len(work.runs)), LINK: np.zeros(len(work.runs))}
    for number, op in enumerate(work.code.ops):
        writes = op.name in ("STG", "ST", "STL")
        if "shared" in work.shares[number]:  # another block's is reached over the link too
            units[LINK][number] = work.requests(number, "shared").remote / hopper.REMOTE_BYTES
        if op.name in ("LDL", "STL"):
            asked = work.requests(number, "local")
            lines = asked.lines or work.runs[number] * width_of(op) / WORD
            sectors = asked.sectors or lines * WARP * WORD / SECTOR
            share, partial = 1.0 if writes else missing.local, 0.0
        elif "global" in work.shares[number] and op.name.startswith(("LD", "ST")):
            asked = work.requests(number, "global")
            lines, sectors = asked.lines, asked.sectors
            share = 1.0 if writes else missing.share.get(op.source or 0, 1.0)
            partial = writes * min(2 * (1 - asked.bytes / max(sectors * SECTOR, 1e-9)), 1)
        else:
            continue
        way = "write" if writes else "read"
        for unit, cost in ((NAME, card.l2), (LINK, card.link)):
            sector = cost[f"{way}_sector"]
            sector += partial * (cost["write_partial"] - sector)
            units[unit][number] = share * max(lines * cost[f"{way}_line"], sectors * sector)
    return units
