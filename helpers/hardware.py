"""Limits of each GPU generation, and the occupancy that follows from them.

The figures are from NVIDIA's CUDA programming guide and `cuda_occupancy.h`.
"""

from dataclasses import dataclass

from helpers.errors import LimitError
from ptxemu.datatypes import WARP as WARP
from ptxemu.limits import MAX_BLOCK as MAX_BLOCK
from ptxemu.limits import MAX_GRID as MAX_GRID
from ptxemu.limits import MAX_SHARED_BYTES, MAX_THREADS_PER_BLOCK

KIB = 1024
MAX_THREADS = MAX_THREADS_PER_BLOCK
MAX_CLUSTER = 16  # blocks; more than PORTABLE_CLUSTER must be asked for
PORTABLE_CLUSTER = 8
MAX_REGISTERS = 255
SHARED_WITHOUT_OPT_IN = 48 * KIB
SCHEDULERS = 4
REGISTERS_PER_SCHEDULER = 16384


@dataclass(frozen=True)
class Generation:
    """What one SM of a generation holds."""

    sm: int
    example: str
    warps: int
    blocks: int
    shared: int
    shared_unit: int = 128
    shared_reserved: int = 1024  # for each resident block

    @property
    def shared_per_block(self) -> int:
        return self.shared - self.shared_reserved


GENERATIONS = {
    generation.sm: generation
    for generation in [
        Generation(75, "T4", 32, 16, 64 * KIB, shared_unit=256, shared_reserved=0),
        Generation(80, "A100", 64, 32, 164 * KIB),
        Generation(86, "RTX 3090", 48, 16, 100 * KIB),
        Generation(89, "RTX 4090", 48, 24, 100 * KIB),
        Generation(90, "H100", 64, 32, MAX_SHARED_BYTES + KIB),
        Generation(100, "B200", 64, 32, 228 * KIB),
        Generation(120, "RTX 5090", 48, 24, 100 * KIB),
    ]
}
ROOMIEST = GENERATIONS[90]


def generation(sm: int) -> Generation:
    """The limits of `sm`; for one that is not listed, those of the nearest before it."""
    known = [number for number in GENERATIONS if number <= sm]
    if not known:
        raise LimitError(f"sm_{sm} is too old: the oldest generation is sm_{min(GENERATIONS)}.")
    return GENERATIONS[max(known)]


@dataclass(frozen=True)
class Occupancy:
    """How many blocks of a kernel one SM holds at once."""

    allowed_by: dict[str, int]  # resource -> the blocks that it alone would allow
    warps_per_block: int
    warp_slots: int

    @property
    def blocks(self) -> int:
        return min(self.allowed_by.values())

    @property
    def warps(self) -> int:
        return self.blocks * self.warps_per_block

    @property
    def fraction(self) -> float:
        return self.warps / self.warp_slots

    @property
    def limited_by(self) -> list[str]:
        return [name for name, blocks in self.allowed_by.items() if blocks == self.blocks]


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def occupancy(sm: int, threads: int, registers: int, shared: int = 0) -> Occupancy:
    """Occupancy for blocks of `threads` threads, with `registers` each and `shared` bytes."""
    if not 1 <= threads <= MAX_THREADS:
        raise LimitError(f"A block has 1 to {MAX_THREADS} threads, not {threads}.")
    if not 1 <= registers <= MAX_REGISTERS:
        raise LimitError(f"A thread has 1 to {MAX_REGISTERS} registers, not {registers}.")
    if shared < 0:
        raise LimitError(f"A block cannot have {shared} bytes of shared memory.")
    limits = generation(sm)
    warps = _round_up(threads, WARP) // WARP
    register_warps = SCHEDULERS * (REGISTERS_PER_SCHEDULER // _round_up(WARP * registers, 256))
    allowed_by = {
        "block slots": limits.blocks,
        "warp slots": limits.warps // warps,
        "registers": register_warps // warps,
    }
    if allocated := _round_up(shared + limits.shared_reserved, limits.shared_unit):
        allowed_by["shared memory"] = limits.shared // allocated
    return Occupancy(allowed_by, warps, limits.warps)
