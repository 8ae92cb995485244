"""An asynchronous operation's use of shared memory: a bulk copy's, or a wgmma's.

The data moves at once. The race checker knows that on a GPU it moves later, until the operation
is known to be over: by an mbarrier's phase, or by a wait for its group.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.machine.masks import Thread
from ptxemu.machine.mbarriers import Place
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Instruction

COPIES, BULK, WGMMA = "cp.async", "bulk", "wgmma"  # the kinds of group that a thread can commit


@dataclass(frozen=True, slots=True)
class Transfer:
    instruction: Instruction
    thread: Thread  # that started it
    kind: str  # "load", "store" or "atomic"
    region: Region
    block: int  # of the batch, whose shared memory it is
    footprint: int  # the region's bytes that it touches, as the bits of a number
    completion: Place | str  # an mbarrier, or a kind of group


def footprint_of(offsets: Array, width: int) -> int:
    """The bytes of items at these offsets, which are multiples of `width` apart."""
    if not offsets.size:
        return 0
    lowest = int(offsets.min())
    touched = np.zeros((int(offsets.max()) - lowest) // width + 1, bool)
    touched[(offsets - lowest) // width] = True
    bits = np.packbits(touched.repeat(width), bitorder="little")
    return int.from_bytes(bits.tobytes(), "little") << lowest
