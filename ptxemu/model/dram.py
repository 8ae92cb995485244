"""DRAM, which moves 64 bytes at a time. L2 starts empty, and spares it what is used again soon."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ptxemu.costs import SECTOR
from ptxemu.datatypes import Array
from ptxemu.model.card import Card
from ptxemu.model.reuse import Stream, evicted, missed
from ptxemu.model.sampling import Sample
from ptxemu.model.work import Work

NAME = "DRAM"
PIECE = 64
NEIGHBOURHOOD = 256  # a piece that is alone in this many bytes costs more
COVERED = 0.9  # of a tensor, to count as all of it


@dataclass
class Traffic:
    """Bytes between L2 and DRAM, for the whole launch."""

    read: float = 0.0
    written: float = 0.0
    lone: float = 0.0  # of those two
    touched: dict[int, float] = field(default_factory=dict)  # distinct bytes of each tensor
    by_instruction: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    chances: Array = field(default_factory=lambda: np.zeros(0))  # that a touch finds L2 without it

    def cycles(self, card: Card) -> float:
        written = self.written - min(card.dram_unwritten, self.written / 2)
        cycles = self.read * card.dram_read + written * card.dram_write
        cycles += min(self.read, written) * card.dram_turn
        cycles += self.lone * (card.dram_lone - card.dram_read)
        return cycles / PIECE / card.sms


def traffic(work: Work, sectors: Stream, card: Card, wave: int, warm: set[int]) -> Traffic:
    """`sectors` is of the followed block, and `wave` blocks run at once. `warm` has the
    addresses of the tensors that an earlier launch has left in L2."""
    sample, stream = work.sample, sectors.coarser(PIECE)
    first, found = np.isinf(stream.gaps), Traffic()
    # As if all blocks were like this one, and had nothing in common:
    scale = sample.grid_blocks * PIECE * _typical(sample, sectors)
    wanted = {
        t: scale * stream.weights[first & (stream.tensors == t)].sum() for t in sample.tensors
    }
    found.touched = {t: min(wanted[t], tensor.size) for t, tensor in sample.tensors.items()}
    footprint = sum(found.touched.values())
    if not footprint:
        found.chances = np.zeros(len(sectors.touches))
        return found
    shared = _shared_with_neighbours(sample, stream, wave, card)
    # A piece that the block itself comes back to is lost if the wave has filled L2 meanwhile.
    in_wave = min(wave, sample.grid_blocks) * footprint / sum(wanted.values())
    fetched = evicted(stream.footprint(np.where(first, 0, stream.gaps)) * in_wave, card.l2_bytes)
    numbers = stream.each("number")
    reads, writes = stream.is_kind("load", "atomic"), stream.is_kind("store", "atomic")
    for window, tensor in sample.tensors.items():
        if not wanted[window]:
            continue
        here, once = stream.tensors == window, found.touched[window]
        lone = _lone_share(stream.pieces[here & first])
        unshared = wanted[window] * (1 - shared[here & first].mean())
        # Between two uses of a piece, the launch gets this far through each tensor:
        between = sum(min(wanted[t] * once / wanted[window], found.touched[t]) for t in wanted)
        twice = max(unshared - once, 0) * float(missed(between, card.l2_bytes))
        if lone < 0.5:  # blocks that walk through a tensor side by side fetch it once between them
            twice = min(twice, once * (np.ceil(sample.grid_blocks / wave) - 1))
        share = (once + twice) / wanted[window]
        if sample.grid_blocks <= wave:  # blocks that run together also come back together
            fetched[here] *= min(share, 1)
        fetched[here & first] = 0 if tensor.address in warm else share
        loaded = scale * stream.weights * fetched * (here & reads)
        stored = np.zeros(len(here))
        if (mine := here & writes).any():
            written = stream.only(mine)
            stored[mine] = (
                scale * written.weights * np.where(np.isinf(written.gaps), share, fetched[mine])
            )
            if not loaded.any():  # the rest of a sector that is partly written must be read
                loaded = stored * _unfilled(work, sectors, window, once / (once + twice))
        moved = loaded + stored
        found.read += loaded.sum()
        found.written += stored.sum()
        found.lone += (
            moved.sum() * lone * (twice / (once + twice) if once > COVERED * tensor.size else 1)
        )
        for number in np.unique(numbers[here]):
            found.by_instruction[int(number)] += moved[numbers == number].sum()
    events = len(stream.touches)
    counts = np.maximum(np.bincount(stream.events, minlength=events), 1)
    found.chances = np.bincount(stream.events, fetched, events) / counts
    return found


def _typical(sample: Sample, sectors: Stream) -> float:
    """The mean block's accesses, over those of the block that was followed."""
    lanes = np.zeros(len(sample.blocks))
    for touch in sectors.touches:
        lanes += touch.weight * touch.pattern.mask.in_warp.sum(axis=1)
    return float(lanes[: sample.spread].mean() / max(lanes[sample.followed], 1))


def _shared_with_neighbours(sample: Sample, stream: Stream, wave: int, card: Card) -> Array:
    """For each piece, the chance that L2 has it because a block next to this one wants it too."""
    per_block = stream.weights[np.isinf(stream.gaps)].sum() * PIECE
    shared = np.zeros(len(stream.pieces))
    for block, away in sample.neighbours.items() if sample.followed == 0 else ():
        kept = 1.0 if away <= wave else 1 - evicted(away * per_block, card.l2_bytes)
        theirs = Stream.of(stream.touches, block).coarser(PIECE).pieces
        theirs = np.append(np.sort(theirs), -1)  # several times as fast as `isin`
        found = theirs[np.searchsorted(theirs[:-1], stream.pieces)] == stream.pieces
        shared = np.maximum(shared, kept * found)
    return shared


def _lone_share(pieces: Array) -> float:
    _, counts = np.unique(pieces // (NEIGHBOURHOOD // PIECE), return_counts=True)
    return np.count_nonzero(counts == 1) / len(pieces)


def _unfilled(work: Work, sectors: Stream, window: int, in_time: float) -> float:
    """The share of a tensor's written sectors that leave L2 with some bytes not written."""
    mine = sectors.only((sectors.tensors == window) & sectors.is_kind("store"))
    written = sum(work.sites[int(n), "global"].bytes for n in np.unique(mine.each("number")))
    if written >= COVERED * SECTOR * mine.weights[np.isinf(mine.gaps)].sum():
        return 0.0
    all_of_it = written * work.sample.grid_blocks >= COVERED * work.sample.tensors[window].size
    return 1 - in_time if all_of_it else 1.0
