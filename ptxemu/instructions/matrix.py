"""The tensor-core instructions: mma.sync, ldmatrix, stmatrix and movmatrix.

Products are summed in float64. A float32 result is then truncated, as the hardware's is, but the
hardware also drops the low bits of each term, so the last bits can differ.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ptxemu import layouts
from ptxemu.datatypes import (
    F32,
    F64,
    LANES,
    TYPES,
    U32,
    U64,
    UNITS,
    WARP,
    Array,
    Type,
    across_lanes,
    join,
    split,
    stack,
)
from ptxemu.instructions.memory import take_space
from ptxemu.machine.access import Port
from ptxemu.machine.group import Group
from ptxemu.numerics.rounding import canonical, widen
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Collective
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported
from ptxemu.undefined.exchanges import rearranged
from ptxemu.undefined.marks import Mark, from_bytes, highest, to_bytes

KEPT_FRAGMENTS = 32

# For each type of A and B: the shapes, and the types of C and D.
_MMA = {
    "f16": (("m16n8k8", "m16n8k16"), ("f16", "f32")),
    "bf16": (("m16n8k8", "m16n8k16"), ("f32",)),
    "tf32": (("m16n8k4", "m16n8k8"), ("f32",)),
    "f64": (("m8n8k4",), ("f64",)),
    "s8": (("m8n8k16", "m16n8k16", "m16n8k32"), ("s32",)),
    "u8": (("m8n8k16", "m16n8k16", "m16n8k32"), ("s32",)),
}


class Fragment:
    """How a matrix is spread over the registers of a warp."""

    def __init__(
        self,
        type: Type,
        shape: tuple[int, int],
        layout: Callable[[Array, Array], layouts.Position],
        elements: int | None = None,  # that a lane holds, if some are repeats
    ) -> None:
        self.type, self.shape = type, shape
        elements = elements or shape[0] * shape[1] // WARP
        self.word = U64 if type is F64 else U32  # what one register holds
        self.registers = elements * type.size // self.word.size
        lanes, numbers = np.mgrid[:WARP, :elements]
        self.rows, self.columns = layout(lanes, numbers)
        self._places = self.rows * shape[1] + self.columns
        self._holders = np.unique(self._places, return_index=True)[1].reshape(shape)
        self._key = hash((type.name, shape, self._holders.tobytes()))

    def gather(self, registers: Sequence[Array]) -> Array:
        """Each warp's matrix, in float64, which is exact for every type here."""
        words = across_lanes(stack(list(registers)))
        if self.type.name == "tf32":
            elements = (words & 0xFFFF_E000).view(np.float32).astype(np.float64)
        else:
            elements = widen(words.view(self.type.dtype), self.type)
        return elements.reshape(*words.shape[:2], -1).take(self._holders, axis=2)

    def gather_again(self, group: Group, registers: Sequence[Array]) -> Array:
        """`gather`, for a fragment that several instructions are likely to use."""
        kept, key = group.batch.fragments, (self._key, *map(id, registers))
        if key not in kept:
            if len(kept) >= KEPT_FRAGMENTS:
                del kept[next(iter(kept))]
            kept[key] = registers, self.gather(registers)  # the registers keep their ids in use
        return kept[key][1]

    def scatter(self, matrices: Array, saturate: bool = False) -> list[Array]:
        if self.type.signed:
            matrices = np.clip(matrices, -(2**31), 2**31 - 1) if saturate else matrices
            elements = matrices.astype(np.int64).astype(self.type.dtype)
        else:
            if self.type is F32:
                matrices = (matrices.view(np.uint64) >> 29 << 29).view(np.float64)
            elements = canonical(matrices.astype(self.type.dtype), self.type)
        held = elements.reshape(*matrices.shape[:2], -1).take(self._places, axis=2)
        words = held.view(self.word.dtype)
        return [words[..., register] for register in range(self.registers)]

    def gather_origins(self, marks: Sequence[Mark | None]) -> Array:
        """Each warp's matrix of the origins of its elements."""
        marked = across_lanes(to_bytes(marks, self.word.size))
        origins = highest(marked.reshape(*marked.shape[:2], -1, self.type.size)) >> 8
        return origins.take(self._holders, axis=2)

    def scatter_origins(self, origins: Array) -> list[Mark]:
        held = origins.reshape(*origins.shape[:2], -1).take(self._places, axis=2)
        marked = ((held << 8 | 0xFF) * (held != 0)).repeat(self.type.size, axis=3)
        return from_bytes(marked, self.word.size)


def multiply_accumulate(
    d: Decoder, a: Fragment, b: Fragment, c: Fragment, result: Fragment
) -> Collective:
    saturate = result.type.signed and d.flag("satfinite")
    if result.type is F64:
        d.flag("rn")
    outputs = d.targets(result.word, result.registers)
    inputs = [read for part in (a, b, c) for read in d.sources(part.word, part.registers)]
    end_of_b = a.registers + b.registers

    def apply(group: Group, members: Array, *registers: Array) -> list[Array]:
        left = a.gather_again(group, registers[: a.registers])
        right = b.gather_again(group, registers[a.registers : end_of_b])
        return result.scatter(left @ right + c.gather(registers[end_of_b:]), saturate)

    def follow(
        group: Group, members: Array, values: object, marks: list[Mark | None]
    ) -> list[Mark]:
        """An element of A spoils its row, and one of B its column."""
        rows = a.gather_origins(marks[: a.registers]).max(axis=3, keepdims=True)
        columns = b.gather_origins(marks[a.registers : end_of_b]).max(axis=2, keepdims=True)
        products = np.maximum(rows, columns)
        return result.scatter_origins(np.maximum(products, c.gather_origins(marks[end_of_b:])))

    return Collective(None, inputs, outputs, apply, follow=follow)


def dimensions(shape: str) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\d+", shape))
    return m, n, k


def need_whole_warp(d: Decoder) -> None:
    d.need("sync")
    d.need("aligned")


@opcode("mma")
def mma(d: Decoder) -> Collective:
    need_whole_warp(d)
    names = [modifier for modifier in d.modifiers if modifier in TYPES]
    if len(names) != 4 or names[1] not in _MMA:
        raise Unsupported(f"it multiplies only {', '.join(_MMA)}")
    shapes, sums = _MMA[names[1]]
    m, n, k = dimensions(d.need(*shapes))
    if [d.need("row", "col"), d.need("row", "col")] != ["row", "col"]:
        raise Unsupported("this shape is always .row.col")
    factors = ("s8", "u8") if sums == ("s32",) else (names[1],)
    result, a, b, c = d.type(*sums), d.type(*factors), d.type(*factors), d.type(*sums)
    return multiply_accumulate(
        d,
        fragment(a, (m, k), "a"),
        fragment(b, (k, n), "b"),
        fragment(c, (m, n), "c"),
        fragment(result, (m, n), "c"),
    )


@cache
def fragment(type: Type, shape: tuple[int, int], role: str) -> Fragment:
    if role == "c":
        return Fragment(type, shape, layouts.mma_c)
    return Fragment(
        type, shape, partial(layouts.mma_a if role == "a" else layouts.mma_b, bits=type.bits)
    )


def _places(trans: bool) -> Array:
    """For each lane, where its two elements are among the 64 of a matrix."""
    rows, columns = layouts.ldmatrix(np.arange(WARP)[:, None], np.arange(2), trans)
    return rows * 8 + columns


def _take_matrices(d: Decoder) -> tuple[int, bool, str | None]:
    """How many are moved, whether they are transposed, and the space that they lie in."""
    need_whole_warp(d)
    d.need("m8n8")
    d.need("b16")
    count, trans = int(d.need("x1", "x2", "x4")[1]), d.flag("trans")
    return count, trans, take_space(d, "shared", "shared::cta")


@opcode("ldmatrix")
def load_matrix(d: Decoder) -> Collective:
    count, trans, space = _take_matrices(d)
    outputs = d.targets(U32, count)
    port = Port(d.instruction, "load", space, 16, *d.address(), matrix=True)
    gives_a_row, places = 8 * count > LANES, _places(trans)

    def to_registers(items: list[Array]) -> list[Array]:
        rows = across_lanes(items[0])
        matrices = split(rows, np.uint16).reshape(*rows.shape[:2], 4, 64)[:, :, :count]
        words = join(
            matrices.take(places, axis=3)
            if trans
            else matrices.reshape(*matrices.shape[:3], WARP, 2),
            np.uint32,
        )
        return [words[:, :, matrix] for matrix in range(count)]

    def apply(group: Group, members: Array) -> list[Array]:
        rows, tracker = port.load(group, group.mask.where(gives_a_row)), group.batch.undefined
        if (marked := tracker.loaded()) is not None:
            tracker.made = from_bytes(rearranged(marked, to_registers, 16), 4)
        return to_registers([rows])

    return Collective(None, [], outputs, apply, addressing=gives_a_row)


@opcode("stmatrix")
def store_matrix(d: Decoder) -> Collective:
    count, trans, space = _take_matrices(d)
    port = Port(d.instruction, "store", space, 16, *d.address(), matrix=True)
    gives_a_row, holders = 8 * count > LANES, np.argsort(_places(trans), axis=None)

    def to_rows(registers: Sequence[Array]) -> list[Array]:
        words = across_lanes(stack([*registers, *[registers[0]] * (4 - count)])).swapaxes(2, 3)
        matrices = split(words, np.uint16).reshape(*words.shape[:3], 64).take(holders, axis=3)
        return [join(matrices.reshape(*words.shape[:2], WARP, 8), UNITS[16])]

    def apply(group: Group, members: Array, *registers: Array) -> list[Array]:
        (rows,), mask = to_rows(registers), group.mask.where(gives_a_row)
        assert mask
        for part in port.open(group, mask, None, rows):
            part.write(rows)
        if any(marks := group.marks_of(port.instruction.sources)):
            marked = rearranged(to_bytes(marks, 4), to_rows, 4)
            group.batch.undefined.store(group.part(mask), port, None, marked)
        return []

    return Collective(None, d.sources(U32, count), [], apply, addressing=gives_a_row)


@opcode("movmatrix")
def transpose_matrix(d: Decoder) -> Collective:
    need_whole_warp(d)
    for modifier in ("m8n8", "trans", "b16"):
        d.need(modifier)
    outputs, places = [d.target(U32)], _places(trans=True)

    def apply(group: Group, members: Array, words: Array) -> list[Array]:
        matrices = split(across_lanes(words), np.uint16).reshape(*words.shape[:2], 64)
        return [join(matrices.take(places, axis=2), np.uint32)]

    def follow(
        group: Group, members: Array, values: object, marks: list[Mark | None]
    ) -> list[Mark]:
        marked = rearranged(to_bytes(marks, 4), lambda words: apply(group, members, *words), 4)
        return from_bytes(marked, 4)

    return Collective(None, [d.source(U32)], outputs, apply, follow=follow)
