"""Bulk copies and reductions, plain and by a tensor map (TMA). Each thread's is run by itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ptxemu import tensor_map
from ptxemu.datatypes import S32, TYPES, U32, U64, UNITS, Array, Type
from ptxemu.descriptors import CHUNK
from ptxemu.instructions.atomic import OPERATIONS, UFUNCS
from ptxemu.instructions.memory import SCOPES, do_nothing, take_cache_hints, take_space
from ptxemu.machine import outlines
from ptxemu.machine.access import Port
from ptxemu.machine.bulk_sides import Box, Issuer, Side
from ptxemu.machine.group import Group
from ptxemu.machine.mbarriers import Place
from ptxemu.machine.outlines import Outlines, Receivers
from ptxemu.machine.transfers import BULK, Transfer, footprint_of
from ptxemu.numerics.rounding import canonical, round_to, widen
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Instruction, Reader, Step
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported

_SPACES = ("global", "shared::cta", "shared::cluster")
_REDUCED = ("f16", "bf16", "b32", "u32", "s32", "b64", "u64", "s64", "f32", "f64")
_NAN_FILL = 0x7FF7_7FF7_7FF7_7FF7  # what TMA writes for NaN, in every floating-point type
_ON_INTEGERS: dict[str, Callable[..., Array]] = {
    **UFUNCS,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}
_ON_FLOATS: dict[str, Callable[..., Array]] = {"add": np.add, "min": np.fmin, "max": np.fmax}


@dataclass(frozen=True)
class _Delivery:
    """Where a copy goes, how it combines with what is there, and how its end is signalled."""

    operation: str | None
    barrier: Port | None
    blocks: Reader | None  # of a multicast: their ranks, as bits

    def send(
        self, issuer: Issuer, source: Side | None, values: Array, to: Side, type: Type
    ) -> None:
        batch, nbytes = issuer.group.batch, values.nbytes
        barrier = self.barrier and Place(*issuer.start(self.barrier))
        for block in self._blocks(issuer, to):
            place, side = barrier and barrier._replace(block=block), replace(to, block=block)
            if place:
                batch.mbarriers.require(place, issuer.group, issuer.instruction, issuer.thread)
            if source and source.region.space == "shared":
                _announce(issuer, "load", source, place or BULK)
                batch.undefined.check_copied(issuer.instruction, issuer.thread, source)
            if place:
                _announce(issuer, "atomic" if self.operation else "store", side, place)
                batch.undefined.storage(side.region).define_bytes(side.places, side.width)
            side.write(_reduced(self.operation, type, side, values) if self.operation else values)
            if place:
                batch.mbarriers.update(place, nbytes=-nbytes)

    def sketch(self, group: Group, instruction: Instruction, copies: Outlines) -> bool:
        """Announce a sample's copies. True if that will do, and their data need not move."""
        batch, to = group.batch, None
        assert batch.shortcuts
        if self.barrier:
            ranks = group.mask.pick(self.blocks(group)).tolist() if self.blocks else None
            barriers = (
                ([], []) if batch.shortcuts.unwaited else outlines.places(self.barrier, group)
            )
            to = Receivers(*barriers, ranks or [0] * len(copies.sizes), batch.launch.cluster_size)
        for observer in batch.observers:
            observer.on_bulk(instruction, group.mask, copies, to)
        if to and batch.shortcuts.dry and not batch.shortcuts.unwaited:
            delivered: Counter[Place] = Counter()
            for number, nbytes in enumerate(copies.sizes):
                for place in to.of(number):
                    delivered[place] += nbytes
            for place, nbytes in delivered.items():
                batch.mbarriers.update(place, nbytes=-nbytes)
        return not to or batch.shortcuts.dry

    def _blocks(self, issuer: Issuer, to: Side) -> list[int]:
        if self.blocks is None:
            return [to.block]
        ranks, size = (
            issuer.value(self.blocks(issuer.group)),
            issuer.group.batch.launch.cluster_size,
        )
        if ranks >> size:
            message = f"multicasts to the blocks {ranks:#b}, and its cluster has only {size}."
            raise issuer.fault("out-of-bounds", message)
        return [to.block - to.block % size + rank for rank in range(size) if ranks >> rank & 1]


def _announce(issuer: Issuer, kind: str, side: Side, completion: Place | str) -> None:
    where = side.region, side.block, footprint_of(side.offsets, side.width)
    transfer = Transfer(
        issuer.group.blame(issuer.instruction), issuer.thread, kind, *where, completion
    )
    for observer in issuer.group.batch.observers:
        observer.on_transfer(transfer)


def _reduced(operation: str, type: Type, side: Side, values: Array) -> Array:
    old, new = side.read().view(type.dtype), values.view(type.dtype)
    if type.name.lstrip("b").startswith("f"):
        exact = _ON_FLOATS[operation](widen(old, type), widen(new, type))
        result = canonical(exact if type.size == 8 else round_to(type, "rn", exact), type)
    else:
        result = _ON_INTEGERS[operation](old, new).astype(type.dtype)
    return result.view(UNITS[side.width])


def _issuers(group: Group, instruction: Instruction) -> Iterator[Issuer]:
    for position in group.mask.positions.tolist():
        yield Issuer(group, instruction, group.batch.thread_at(position))


@opcode("cp", only=("bulk",))
def bulk(d: Decoder) -> Step:
    reduces = d.flag("reduce")
    d.need("async")
    d.need("bulk")
    if form := d.take("commit_group", "wait_group"):
        d.flag("read")
        return group_step(BULK, d.constant() if form == "wait_group" else None)
    if d.flag("prefetch"):
        d.modifiers.clear()
        d.operands.clear()
        return do_nothing
    take_cache_hints(d)
    to_space, from_space = (take_space(d, *_SPACES) for _ in range(2))
    signals = d.need("mbarrier::complete_tx::bytes", "bulk_group") != "bulk_group"
    operation = d.need(*OPERATIONS) if reduces else None

    def port(kind: str, space: str | None, width: int = CHUNK) -> Port:
        return Port(d.instruction, kind, space, width, *d.address())

    def delivery() -> _Delivery:
        barrier = port("atomic", "shared", 8) if signals else None
        blocks = d.source(TYPES["u16"]) if d.flag("multicast::cluster") else None
        return _Delivery(operation, barrier, blocks)

    if not d.flag("tensor"):
        d.flag("noftz")
        type = d.type(*_REDUCED) if reduces else U32
        to, source, size = port("store", to_space), port("load", from_space), d.source(U32)
        return _copy_stretch(to, source, size, type, delivery())
    d.need("1d", "2d", "3d", "4d", "5d")
    if not d.flag("tile") and any("im2col" in modifier for modifier in d.modifiers):
        raise Unsupported("it has TMA's tiled mode only")
    tile = port("store", "shared") if signals else None
    # The operand is `[map, {x, y}]`, which the parser leaves in one piece.
    address, _, corner = d.next()[1:-1].partition(",")
    d.operands[:0] = [f"[{address}]", corner]
    map_port, coordinates = port("load", None), d.sources(S32)
    return _copy_box(tile or port("load", "shared"), map_port, coordinates, delivery())


def _copy_stretch(to: Port, source: Port, size: Reader, type: Type, delivery: _Delivery) -> Step:
    def step(group: Group) -> None:
        if group.batch.shortcuts:
            far = source if source.space == "global" else to
            if delivery.sketch(group, to.instruction, outlines.stretches(group, far, size)):
                return
        for issuer in _issuers(group, to.instruction):
            offsets = issuer.stretch(issuer.value(size(group)))
            origin = issuer.side(source, offsets, CHUNK)
            delivery.send(issuer, origin, origin.read(), issuer.side(to, offsets, CHUNK), type)

    return step


def _copy_box(tile: Port, map_port: Port, coordinates: list[Reader], delivery: _Delivery) -> Step:
    def step(group: Group) -> None:
        if group.batch.shortcuts:
            boxes = outlines.boxes(group, map_port, coordinates)
            if delivery.sketch(group, tile.instruction, boxes):
                return
        for issuer in _issuers(group, tile.instruction):
            corner = [issuer.value(read(group)) for read in coordinates]
            box = Box.at(issuer, map_port, corner, writes=not tile.writes)
            shared = issuer.side(tile, box.offsets, box.type.size, box.swizzle)
            if tile.writes:
                fill = np.array(_NAN_FILL * box.fills_with_nan, np.uint64)
                values = np.full(box.within.size, fill.astype(UNITS[box.type.size]))
                values[box.within] = box.tensor.read()
                delivery.send(issuer, None, values, shared, box.type)
            else:
                shared = replace(shared, offsets=shared.offsets[box.within])
                delivery.send(issuer, shared, shared.read(), box.tensor, box.type)

    return step


def group_step(kind: str, pending: int | None) -> Step:
    """Commit a group, or wait until at most `pending` groups are under way."""

    def step(group: Group) -> None:
        for observer in group.batch.observers:
            observer.on_group(group.mask, kind, pending)

    return step


@opcode("tensormap")
def change_tensor_map(d: Decoder) -> Step:
    if d.need("replace", "cp_fenceproxy") == "cp_fenceproxy":
        return _publish_tensor_map(d)
    d.need("tile")
    d.need("b1024")
    assert tensor_map.LAYOUT.fields
    field = d.need(*tensor_map.LAYOUT.fields)
    dtype, start = tensor_map.LAYOUT.fields[field][:2]
    space, type = take_space(d, "global", "shared::cta"), d.type("b32", "b64")
    base, offset = d.address()
    offset += start + (d.constant() * dtype.base.itemsize if dtype.shape else 0)
    port, read = Port(d.instruction, "store", space, type.size, base, offset), d.source(type)
    return lambda group: port.store(group, read(group))


def _publish_tensor_map(d: Decoder) -> Step:
    for modifier in ("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"):
        d.need(modifier)
    d.need(*SCOPES)
    to = Port(d.instruction, "store", "global", CHUNK, *d.address())
    source, size = Port(d.instruction, "load", "shared", CHUNK, *d.address()), d.source(U64)

    def step(group: Group) -> None:
        for issuer in _issuers(group, to.instruction):
            if issuer.thread[2] == 0:  # the whole warp runs it, with the same operands
                offsets = issuer.stretch(issuer.value(size(group)))
                issuer.side(to, offsets, CHUNK).write(issuer.side(source, offsets, CHUNK).read())

    return step
