"""Atomics in global memory. L2 carries them out, and those on one address take turns."""

from collections import defaultdict

import numpy as np

from ptxemu.costs import SECTOR
from ptxemu.datatypes import WARP, Array
from ptxemu.machine.regions import GLOBAL_WINDOW
from ptxemu.model.card import Card
from ptxemu.model.requests import lanes_of
from ptxemu.model.sampling import Touch
from ptxemu.model.work import Work

NAME = "atomics"
SLICE = 512  # bytes in a row that the same slice of L2 serves
MOST_LANES = 1 << 19
FEWEST_FOR_STRIDE = 4  # blocks


def cycles(work: Work, card: Card) -> tuple[float, dict[int, float]]:
    """For the whole launch; and each PTX instruction's part of the operations."""
    sample = work.sample
    touches = [t for t in sample.touches if t.kind == "atomic" and t.space == "global"]
    if not touches:
        return 0.0, {}
    # Where a whole warp adds integers to one address, the assembler has one lane add their sum.
    summed = {op.source for op in work.code.ops if op.name in ("VOTEU", "REDUX")}
    chosen = touches[:: -(-len(touches) * sample.spread * sample.threads // MOST_LANES)]
    scale = sum(t.weight for t in touches) / sum(t.weight for t in chosen)
    parts = [_operations(touch, sample.spread, touch.number in summed) for touch in chosen]
    by_instruction: dict[int, float] = defaultdict(float)
    for touch, (_, _, counts) in zip(chosen, parts, strict=True):
        by_instruction[touch.number] += counts.sum()
    blocks, sectors, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not len(counts):
        return 0.0, {}
    of_floats = [any(f in work.code.opcodes[t.number] for f in (".f", ".bf")) for t in chosen]
    floats = np.repeat(of_floats, [len(part[0]) for part in parts])
    strides = {w: _stride([t for t in chosen if t.window == w]) for w in {t.window for t in chosen}}

    def busiest(width: int, counts: Array) -> float:
        """Of the places of `width` bytes. One that most blocks of the sample use is taken to be
        used by all."""
        _, places = np.unique(sectors // (width // SECTOR), return_inverse=True)
        table = np.zeros((places.max() + 1, sample.spread))
        np.add.at(table, (places, blocks), counts)
        common = np.count_nonzero(table, axis=1) > max(sample.spread / 2, 1)
        shared = (table.mean(axis=1) * common).max() * sample.grid_blocks
        return max(table.max(), shared, *(dealt(window, width, counts) for window in strides))

    def dealt(window: int, width: int, counts: Array) -> float:
        """What a place gets at least, since its tensor has only so many."""
        places = -(-sample.tensors[window].size // max(strides[window], width))
        own = counts[sectors // (GLOBAL_WINDOW // SECTOR) == window]
        return own.sum() / sample.spread * sample.grid_blocks / places

    spread = counts.sum() / sample.spread * sample.grid_blocks * card.atomic / card.sms
    in_slice = busiest(SLICE, counts) * card.atomic_slice
    in_sector = busiest(SECTOR, counts * floats) * card.atomic_float
    return scale * max(spread, in_slice, in_sector), by_instruction


def _stride(touches: list[Touch]) -> int:
    """Bytes, of which all the grid's sectors in one tensor are taken to be a multiple apart.

    The neighbours count too: the other blocks of a sample can have a stride of their own.
    """
    lanes = np.stack([lanes_of(t.pattern, t.address, slice(None)) for t in touches])
    if np.count_nonzero((lanes >= 0).any(axis=(0, 2, 3))) < FEWEST_FOR_STRIDE:
        return 0
    return SECTOR * int(np.gcd.reduce(np.diff(lanes[lanes >= 0] // SECTOR)))


def closing_share(work: Work) -> float:
    """The share of a block's atomics that come when it has nothing else left to load."""
    touches = [touch for touch in work.sample.touches if touch.space == "global"]
    last_load = max((touch.clock for touch in touches if touch.kind == "load"), default=0)
    atomics = [touch for touch in touches if touch.kind == "atomic"]
    late = sum(touch.weight for touch in atomics if touch.clock > last_load)
    return late / sum(touch.weight for touch in atomics) if atomics else 0.0


def _operations(touch: Touch, blocks: int, summed: bool) -> tuple[Array, Array, Array]:
    """The block, the sector and the number of operations, for each sector of each request. Lanes
    on different words of a sector go together."""
    lanes = lanes_of(touch.pattern, touch.address, slice(blocks))
    warps, active = lanes.shape[1], lanes.reshape(-1) >= 0
    requests = np.flatnonzero(active) // WARP
    addresses = lanes.reshape(-1)[active]
    order = np.lexsort((addresses, requests))
    requests, addresses = requests[order], addresses[order]
    words = _starts(requests, addresses)
    repeats = np.ones(len(words)) if summed else np.diff([*words, len(order)])
    requests, sectors = requests[words], addresses[words] // SECTOR
    starts = _starts(requests, sectors)
    counts = np.maximum.reduceat(repeats, starts) if len(starts) else repeats
    return requests[starts] // warps, sectors[starts], counts * touch.weight


def _starts(a: Array, b: Array) -> Array:
    """Where a run of equal pairs begins."""
    return np.flatnonzero((np.diff(a, prepend=-1) != 0) | (np.diff(b, prepend=-1) != 0))
