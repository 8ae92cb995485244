"""wmma: loads, stores and products of whole fragments.

PTX does not say which lane holds what, or how a fragment is loaded. Here it is several of
mma.sync's side by side, and it moves through memory as on sm_80: a tile of 8 rows at a time.
"""

from functools import cache

import numpy as np

from ptxemu import layouts
from ptxemu.datatypes import S32, TYPES, U32, UNITS, WARP, Array, Type, across_lanes, stack
from ptxemu.instructions.matrix import Fragment, dimensions, multiply_accumulate, need_whole_warp
from ptxemu.instructions.memory import take_space
from ptxemu.machine.access import Port
from ptxemu.machine.group import Group
from ptxemu.machine.patterns import as_addresses
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Collective, Reader
from ptxemu.program.table import opcode
from ptxemu.undefined.exchanges import rearranged
from ptxemu.undefined.marks import Mark, from_bytes, to_bytes

_SHAPES = ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8")
_FACTORS, _SUMS = ("f16", "bf16", "tf32", "s8", "u8"), ("f16", "f32", "s32")


def _run(role: str, type: Type) -> int:
    """How many neighbours in a row a lane holds."""
    return 2 if role in "cd" else 4 // type.size


def _tiled(rows: int, run: int, lane: Array, i: Array) -> layouts.Position:
    """Tiles of 8 rows, down and then across."""
    across, down = divmod(i // run, rows // 8)
    return lane // 4 + 8 * down, (lane % 4 + 4 * across) * run + i % run


@cache
def _fragment(role: str, shape: str, type: Type) -> Fragment:
    m, n, k = dimensions(shape)
    rows, columns = {"a": (m, k), "b": (n, k)}.get(role, (m, n))  # B is laid out as its transpose
    distinct = rows * columns // WARP

    def layout(lane: Array, i: Array) -> layouts.Position:
        row, column = _tiled(rows, _run(role, type), lane, i % distinct)
        return (column, row) if role == "b" else (row, column)

    # A or B in float16 always takes 8 registers, and repeats elements to fill them.
    elements = 16 if role in "ab" and type.name == "f16" else distinct
    return Fragment(type, (k, n) if role == "b" else (rows, columns), layout, elements)


@opcode("wmma")
def wmma(d: Decoder) -> Collective:
    need_whole_warp(d)
    form, shape = d.need("load", "store", "mma"), d.need(*_SHAPES)
    if form != "mma":
        return _load_or_store(d, form, shape)
    d.need("row", "col")  # the loads have already applied both
    d.need("row", "col")
    if sum(modifier in TYPES for modifier in d.modifiers) == 2:
        result, a, b, c = d.type(*_SUMS), TYPES["f16"], TYPES["f16"], d.type(*_SUMS)
    else:
        result, a, b, c = d.type(*_SUMS), d.type(*_FACTORS), d.type(*_FACTORS), d.type(*_SUMS)
    parts = zip("abcd", (a, b, c, result), strict=True)
    return multiply_accumulate(d, *(_fragment(role, shape, type) for role, type in parts))


class _Transfer:
    """The requests that move a fragment. In memory, `major` counts rows, or columns for `.col`."""

    def __init__(self, fragment: Fragment, role: str, by_rows: bool) -> None:
        self.type, self.registers = fragment.type, fragment.registers
        count, self.length = fragment.shape[:: 1 if by_rows else -1]
        major, minor = (fragment.rows, fragment.columns)[:: 1 if by_rows else -1]
        held = major * self.length + minor
        moved = count * self.length // WARP
        self.run = _run(role, self.type) if by_rows != (role == "b") else 1
        if self.run == 1 and self.type.size == 2:  # whole words move, and lanes then trade halves
            self.run = 2
            major, minor = _tiled(count, 2, np.arange(WARP)[:, None], np.arange(moved))
        self.major, self.minor = major[:, :moved], minor[:, :moved]
        self._to_registers = np.argsort(self.major * self.length + self.minor, axis=None)[held]
        self._to_memory = np.argsort(self._to_registers, axis=None).reshape(WARP, -1)

    def addresses(self, group: Group, port: Port, read_stride: Reader) -> list[Array]:
        register, shift = port.operand(group)
        start, stride = as_addresses(register) + shift, read_stride(group).astype(np.int64)
        if wrong := group.mask.where((start | stride * self.type.size) % 16 != 0):
            message = (
                "gives wmma a matrix whose rows do not start at multiples of 16 bytes. Check the "
                "pointer and the leading dimension."
            )
            region = group.batch.memory.region_at(wrong.value_of(start, wrong.first()))
            name = region.name if region else None
            raise group.fault("misaligned", port.instruction, message, wrong.first(), name)
        firsts = zip(self.major.T[:: self.run], self.minor.T[:: self.run], strict=True)
        return [start + (major * stride + minor) * self.type.size for major, minor in firsts]

    def to_registers(self, items: list[Array]) -> list[Array]:
        words = self._traded(items, self._to_registers).view(np.uint32)
        return [words[..., register] for register in range(self.registers)]

    def to_memory(self, registers: list[Array]) -> list[Array]:
        items = self._traded(registers, self._to_memory).view(UNITS[self.run * self.type.size])
        return [items[..., index] for index in range(items.shape[3])]

    def _traded(self, values: list[Array], order: Array) -> Array:
        elements = across_lanes(stack(values)).view(UNITS[self.type.size])
        return elements.reshape(*elements.shape[:2], -1).take(order, axis=2)


def _load_or_store(d: Decoder, form: str, shape: str) -> Collective:
    role = d.need("a", "b", "c") if form == "load" else d.need("d")
    by_rows, space = d.need("row", "col") == "row", take_space(d, "global", "shared", "shared::cta")
    type = d.type(*(_FACTORS if role in "ab" else _SUMS))
    transfer = _Transfer(_fragment(role, shape, type), role, by_rows)
    outputs = d.targets(U32, transfer.registers) if form == "load" else []
    port = Port(d.instruction, form, space, transfer.run * type.size, *d.address())
    inputs = [] if form == "load" else d.sources(U32, transfer.registers)
    stride = d.source(S32, None if d.operands else str(transfer.length))

    def load(group: Group, members: Array) -> list[Array]:
        tracker, items, found = group.batch.undefined, [], []
        for each in transfer.addresses(group, port, stride):
            items.append(port.load(group, register=each))
            found.append(tracker.loaded())
        if any(marked is not None for marked in found):
            sound = to_bytes([None], port.width)
            parts = np.broadcast_arrays(*(sound if marked is None else marked for marked in found))
            marked = rearranged(np.concatenate(parts, axis=3), transfer.to_registers, port.width)
            tracker.made = from_bytes(marked, 4)
        return transfer.to_registers(items)

    def store(group: Group, members: Array, *registers: Array) -> list[Array]:
        addresses = transfer.addresses(group, port, stride)
        for items, each in zip(transfer.to_memory(list(registers)), addresses, strict=True):
            port.store(group, items, each)
        return []

    def follow(
        group: Group, members: Array, values: object, marks: list[Mark | None]
    ) -> list[Mark]:
        addresses = transfer.addresses(group, port, stride)
        marked = rearranged(to_bytes(marks, 4), transfer.to_memory, 4)
        for index, each in enumerate(addresses):
            item = marked[..., index * port.width : (index + 1) * port.width]
            group.batch.undefined.store(group, port, each, item)
        return []

    apply = load if form == "load" else store
    return Collective(None, inputs, outputs, apply, orders_memory=True, follow=follow)
