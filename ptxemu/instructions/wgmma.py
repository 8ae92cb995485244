"""wgmma: a warpgroup's multiply, with B, and perhaps A, read from shared memory.

Each warp has 16 of the 64 rows, and needs nothing from the other three, so it runs as mma does.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ptxemu import layouts
from ptxemu.datatypes import PRED, TYPES, U64, WARP, Array, Type
from ptxemu.descriptors import Descriptor
from ptxemu.instructions.bulk import group_step
from ptxemu.instructions.matrix import Fragment, dimensions, fragment, need_whole_warp
from ptxemu.instructions.memory import do_nothing
from ptxemu.machine.group import Group
from ptxemu.machine.regions import Region
from ptxemu.machine.transfers import WGMMA, Transfer, footprint_of
from ptxemu.numerics.rounding import widen
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Collective, Instruction, Step
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported

WARPGROUP, ROWS = 4, 16  # its warps, and the rows of each
_SUMS = {"f16": ("f16", "f32"), "bf16": ("f32",), "tf32": ("f32",), "s8": ("s32",), "u8": ("s32",)}


@lru_cache(maxsize=1024)
def _layout(bits: int, rows: range, depth: int, size: int, transposed: bool) -> tuple[Array, int]:
    addresses = Descriptor.of(bits).addresses(rows, depth, size, transposed)
    return addresses, footprint_of(addresses, size)


@dataclass(frozen=True)
class _Operand:
    """A or B in shared memory, as rows along M or N by columns along K."""

    instruction: Instruction
    name: str
    type: Type
    shape: tuple[int, int]  # of one warp's part
    transposed: bool

    def read(self, group: Group, descriptors: Array) -> tuple[Array, Array | None]:
        """Each warp's matrix; and if any element is undefined, an origin for each row."""
        batch, present = group.batch, group.mask.in_warp
        values, origins = np.zeros((*present.shape, *self.shape)), None
        sharers: dict[tuple[int, int, int], list[int]] = {}
        first_lanes = np.broadcast_to(descriptors[..., 0], present.shape)[present].tolist()
        for (block, warp), bits in zip(np.argwhere(present).tolist(), first_lanes, strict=True):
            top = warp % WARPGROUP * ROWS if self.name == "A" else 0
            sharers.setdefault((block, bits, top), []).append(warp)
        for (block, bits, top), warps in sharers.items():
            rows, size = range(top, top + self.shape[0]), self.type.size
            addresses, footprint = _layout(bits, rows, self.shape[1], size, self.transposed)
            region = self._region(group, (block, warps[0], 0), bits, footprint)
            blamed, footprint = group.blame(self.instruction), footprint >> region.hardware_base
            for warp in warps:
                transfer = Transfer(
                    blamed, (block, warp, 0), "load", region, block, footprint, WGMMA
                )
                for observer in batch.observers:
                    observer.on_transfer(transfer)
            places = addresses + (block * region.stride - region.hardware_base)
            values[block, warps] = self._widened(region.data.view(self.type.dtype)[places // size])
            found = batch.undefined.origins_in(blamed, (block, warps[0], 0), region, places)
            if found is not None:
                origins = np.zeros(values.shape[:3], np.int64) if origins is None else origins
                origins[block, warps] = found.max(axis=1)
        return values, origins

    def _widened(self, items: Array) -> Array:
        if self.type.name == "tf32":
            return (items & 0xFFFF_E000).view(np.float32)
        return widen(items, self.type)

    def _region(
        self, group: Group, thread: tuple[int, int, int], bits: int, footprint: int
    ) -> Region:
        first, end = (footprint & -footprint).bit_length() - 1, footprint.bit_length()
        for region in group.batch.memory.shared:
            if region.hardware_base <= first and end <= region.hardware_base + region.size:
                return region
        given = Descriptor.of(bits)
        message = (
            f"runs a wgmma whose {self.name} takes bytes {first:,} to {end - 1:,} of shared "
            "memory, which do not lie within one shared array. Its descriptor starts at byte "
            f"{given.start:,}, with a leading offset of {given.leading:,} bytes and a stride of "
            f"{given.stride:,}. A descriptor holds each of those divided by 16."
        )
        raise group.fault("out-of-bounds", self.instruction, message, thread)


@opcode("wgmma")
def wgmma(d: Decoder) -> Collective | Step:
    form = d.need("mma_async", "fence", "commit_group", "wait_group")
    need_whole_warp(d)
    if form == "mma_async":
        return _multiply(d)
    if form == "fence":
        return do_nothing
    pending = d.constant() if form == "wait_group" else None
    d.instruction.literals.append(np.array(-1 if pending is None else pending))
    return group_step(WGMMA, pending)


def _accumulator(lane: Array, i: Array) -> layouts.Position:
    """A row of mma's 16 x 8 tiles."""
    row, column = layouts.mma_c(lane, i % 4)
    return row, column + i // 4 * 8


def _multiply(d: Decoder) -> Collective:
    names = [modifier for modifier in d.modifiers if modifier in TYPES]
    if len(names) != 3 or names[1] not in _SUMS or "sp" in d.modifiers:
        raise Unsupported(f"it multiplies only dense {', '.join(_SUMS)}")
    _, n, k = dimensions(d.need(*(m for m in d.modifiers if m.startswith("m64n"))))
    sums, a_type, b_type = d.type(*_SUMS[names[1]]), d.type(names[1]), d.type(*_SUMS)
    result, saturate = Fragment(sums, (ROWS, n), _accumulator), d.flag("satfinite")
    d.operands.insert(0, d.operands[0])  # the sum is read as well as written
    outputs = d.targets(result.word, result.registers)
    inputs = d.sources(result.word, result.registers)
    held = fragment(a_type, (ROWS, k), "a") if d.operands[0].startswith("{") else None
    inputs += d.sources(held.word, held.registers) if held else [d.source(U64)]
    inputs += [d.source(U64), d.source(PRED)]
    sign = 1 if sums.signed else d.constant() * d.constant()
    halves = a_type.bits == 16
    a = _Operand(d.instruction, "A", a_type, (ROWS, k), halves and not held and bool(d.constant()))
    b = _Operand(d.instruction, "B", b_type, (n, k), halves and bool(d.constant()))
    end_of_sum = result.registers

    def apply(group: Group, members: Array, *registers: Array) -> list[Array]:
        _require_warpgroups(group, a.instruction)
        marks = group.marks_of(a.instruction.sources)
        right, spoilt_columns = b.read(group, registers[-2])
        if held:
            left, given = held.gather(registers[end_of_sum:-2]), marks[end_of_sum:-2]
            spoilt_rows = held.gather_origins(given).max(axis=3) if any(given) else None
        else:
            left, spoilt_rows = a.read(group, registers[end_of_sum])
        total, origins = sign * (left @ right.swapaxes(2, 3)), np.zeros((1, 1, 1, 1), np.int64)
        if group.mask.where(adds := registers[-1]):
            adds = adds[..., :1, None]
            total = total + np.where(adds, result.gather(registers[:end_of_sum]), 0)
            if any(marks[:end_of_sum]):
                origins = result.gather_origins(marks[:end_of_sum]) * adds
        if spoilt_rows is not None:
            origins = np.maximum(origins, spoilt_rows[..., None])
        if spoilt_columns is not None:
            origins = np.maximum(origins, spoilt_columns[:, :, None])
        if origins.any():
            group.batch.undefined.made = result.scatter_origins(
                np.broadcast_to(origins, total.shape)
            )
        return result.scatter(total, saturate)

    return Collective(None, inputs, outputs, apply)


def _require_warpgroups(group: Group, instruction: Instruction) -> None:
    whole = group.batch.launch.threads_per_block // (WARPGROUP * WARP) * WARPGROUP
    if stray := group.mask.where(np.arange(group.mask.shape[1]).reshape(1, -1, 1) >= whole):
        message = "runs a wgmma, and its warpgroup is not whole. Launch a multiple of 128 threads."
        raise group.fault("barrier", instruction, message, stray.first())
