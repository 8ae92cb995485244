"""What the requests of each memory instruction touch: sectors, lines, banks and words."""

from collections import defaultdict
from dataclasses import dataclass, fields

import numpy as np

from ptxemu import costs
from ptxemu.datatypes import WARP, Array
from ptxemu.machine.patterns import Pattern
from ptxemu.model.sampling import Sample, Touch

LINE = 128
MOST_LANES = 1 << 17  # that are looked at for one instruction; they stand for the rest


@dataclass
class Requests:
    """Totals for one instruction in one space, in the mean block."""

    count: float = 0.0
    wavefronts: float = 0.0  # turns of the 32 banks
    ideal: float = 0.0  # wavefronts in shared memory, sectors elsewhere
    lines: float = 0.0
    sectors: float = 0.0
    bytes: float = 0.0
    words: float = 0.0  # distinct addresses
    rounds: float = 0.0  # turns of the banks, if lanes on one word cannot share a turn
    rivals: float = 0.0  # lanes of the whole block on its most wanted word
    remote: float = 0.0  # bytes in the shared memory of the cluster's other blocks

    def add(self, other: "Requests", times: float) -> None:
        for field in fields(self):
            setattr(
                self, field.name, getattr(self, field.name) + times * getattr(other, field.name)
            )


Sites = dict[tuple[int, str], Requests]  # by the PTX instruction's number, and the space


def tally(sample: Sample, widths: dict[int, int]) -> Sites:
    """`widths` has the bytes that a lane moves in the machine code, which may merge accesses."""
    shapes: dict[tuple[int, str], dict[tuple[int, int], list]] = defaultdict(dict)
    for touch in sample.touches:
        alike = id(touch.pattern), touch.address % (LINE if touch.space == "global" else 16)
        shapes[touch.number, touch.space].setdefault(alike, [touch, 0.0])[1] += touch.weight
    sites: Sites = defaultdict(Requests)
    most = max(4, MOST_LANES // (sample.spread * sample.warps * WARP))
    for site, by_shape in shapes.items():
        every = list(by_shape.values())
        chosen = every[:: -(-len(every) // most) | 1]
        for touch, weight in chosen:
            merged = widths.get(touch.number, 0) if touch.space == "shared" else 0
            width = max(touch.width, merged)
            shift = touch.address % (LINE if touch.space == "global" else 16)
            rule = touch.space, touch.kind, width, shift, sample.spread
            sites[site].add(touch.pattern.memo(rule, _measure, *rule), weight)
        if count := sites[site].count:
            whole = sum(weight * _requests(touch, sample.spread) for touch, weight in every)
            sites[site].add(Requests(**vars(sites[site])), whole / count - 1)
    return dict(sites)


def _requests(touch: Touch, blocks: int) -> float:
    return np.count_nonzero(touch.pattern.mask.in_warp[:blocks]) / blocks


def lanes_of(pattern: Pattern, shift: int, blocks: slice) -> Array:
    """[block, warp, lane]: the addresses, and -1 for an idle lane."""
    addresses = np.where(pattern.mask.bits, pattern.distances + shift, -1)
    return np.broadcast_to(addresses, pattern.mask.shape)[blocks]


def distinct(rows: Array) -> Array:
    """How many values that are not negative each row has."""
    rows = np.sort(rows, axis=1)
    return (rows[:, 0] >= 0) + np.count_nonzero(rows[:, 1:] != rows[:, :-1], axis=1)


def _measure(
    pattern: Pattern, space: str, kind: str, width: int, shift: int, blocks: int
) -> Requests:
    blocks = 1 if pattern.same_in_every_block else blocks
    lanes = lanes_of(pattern, shift, slice(blocks))
    rows = lanes.reshape(-1, WARP)
    rows = rows[rows.max(axis=1) >= 0]
    if not len(rows):
        return Requests()
    rows = np.where(rows < 0, -1, rows // width * width)
    if space == "local":  # the lanes' copies of a variable lie side by side
        rows = np.where(rows < 0, -1, rows * WARP + np.arange(WARP) * width)
    words = distinct(rows).sum()
    found = Requests(count=len(rows), words=words, bytes=words * width)
    if space == "shared":
        op = {"matrix": "ldmatrix", "load": "load"}.get(kind, "store")
        found.wavefronts, found.ideal = (n.sum() for n in costs.count_wavefronts(rows, width, op))
        if pattern.owners is not None:
            abroad = pattern.owners != np.arange(pattern.mask.shape[0]).reshape(-1, 1, 1)
            abroad = np.broadcast_to(abroad, pattern.mask.shape)[:blocks]
            found.remote = int(np.count_nonzero(abroad & (lanes >= 0))) * width
    else:
        found.sectors, found.ideal = (n.sum() for n in costs.count_sectors(rows, width))
        found.lines = distinct(rows // LINE).sum()
        found.wavefronts = np.maximum(_deepest_bank(rows, width, True), width // costs.WORD).sum()
    if kind == "atomic":
        found.rounds = _deepest_bank(rows, width, False).sum()
        crowds = [np.unique(block[block >= 0], return_counts=True)[1] for block in lanes]
        found.rivals = len(rows) * np.mean([crowd.max() for crowd in crowds if len(crowd)])
    mean = Requests()
    mean.add(found, 1 / blocks)
    return mean


def _deepest_bank(rows: Array, width: int, broadcast: bool) -> Array:
    """L1 has the banks of shared memory, and no phases."""
    item = max(width, costs.WORD)
    items, banks = np.sort(rows // item, axis=1), LINE // item
    counted = items >= 0
    if broadcast:
        counted[:, 1:] &= items[:, 1:] != items[:, :-1]
    places = items % banks + np.arange(len(items))[:, None] * banks
    return np.bincount(places[counted], minlength=len(items) * banks).reshape(-1, banks).max(axis=1)
