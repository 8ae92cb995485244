"""What else Hopper gives a thread: other blocks' addresses, stores that signal, and `elect`."""

import numpy as np

from ptxemu.datatypes import BITS, LANES, PRED, U32, UNITS, Array, Type, join, stack
from ptxemu.instructions.atomic import OPERATIONS, update
from ptxemu.instructions.memory import do_nothing, take_space, take_vector
from ptxemu.machine.access import Part, Port
from ptxemu.machine.clusters import RANK_BITS, RANK_SHIFT
from ptxemu.machine.group import Group
from ptxemu.machine.mbarriers import Place, places_of
from ptxemu.machine.transfers import Transfer
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Collective, Step
from ptxemu.program.table import opcode


@opcode("mapa")
def map_address(d: Decoder) -> Step:
    d.flag("shared::cluster")
    type = d.type("u32", "u64")
    plain = ~np.array(RANK_BITS, type.dtype)

    def mapped(address: Array, rank: Array) -> Array:
        return address & plain | (np.minimum(rank, 30) + 1).astype(type.dtype) << RANK_SHIFT

    return d.compute(mapped, type, type, U32)


@opcode("getctarank")
def rank_of_address(d: Decoder) -> Step:
    d.flag("shared::cluster")
    type = d.type("u32", "u64")
    write, read = d.target(U32), d.source(type)

    def step(group: Group) -> None:
        field = ((read(group) & RANK_BITS) >> RANK_SHIFT).astype(np.uint32)
        write(group, np.where(field, field - 1, group.batch.special("%cluster_ctarank")))

    return step


@opcode("elect")
def elect(d: Decoder) -> Collective:
    d.need("sync")
    outputs = d.target_pair(U32, PRED)

    def apply(group: Group, members: Array) -> list[Array]:
        present = members & group.mask.ballot
        leader = np.bitwise_count(~present & (present - 1)).astype(np.uint32)
        return [leader, leader == LANES]

    return Collective(d.source(U32), [], outputs, apply)


@opcode("setmaxnreg")
def set_register_limit(d: Decoder) -> Step:
    """Registers cost nothing here."""
    d.need("inc", "dec")
    for modifier in ("sync", "aligned", "u32"):
        d.need(modifier)
    d.constant()
    return do_nothing


@opcode("griddepcontrol")
def depend_on_grid(d: Decoder) -> Step:
    """Launches never overlap here."""
    d.need("launch_dependents", "wait")
    return do_nothing


@opcode("st", "red", only=("async",))
def store_and_signal(d: Decoder) -> Step:
    """`st.async` and `red.async`, whose bytes are counted off at an mbarrier."""
    for modifier in ("async", "mbarrier::complete_tx::bytes"):
        d.need(modifier)
    d.take("weak", "relaxed")
    d.flag("cluster")
    name, count = d.need(*OPERATIONS) if d.name == "red" else None, take_vector(d)
    space = take_space(d, "shared::cluster")
    type = d.type(*BITS[1:], "u32", "s32", "u64", "s64", "f32", "f64")
    to = Port(d.instruction, "atomic" if name else "store", space, type.size * count, *d.address())
    readers = d.sources(type, count)
    barrier = Port(d.instruction, "atomic", space, 8, *d.address())

    def step(group: Group) -> None:
        values = join(stack([read(group) for read in readers]), UNITS[to.width])
        places: dict[int, Place] = {}
        for part in barrier.open(group, quietly=True):
            places |= dict(zip(part.pattern.mask.positions.tolist(), places_of(part), strict=True))
        for part in to.open(group, quietly=True):
            mask, region, batch = part.pattern.mask, part.region, group.batch
            starts = part.pattern.active_indices(region, to.width) * to.width + part.offset
            for position, start in zip(mask.positions.tolist(), starts.tolist(), strict=True):
                thread, place = batch.thread_at(position), places[position]
                batch.mbarriers.require(place, group, to.instruction, thread)
                block, offset = divmod(start, region.stride)
                footprint = ((1 << to.width) - 1) << offset
                transfer = Transfer(
                    to.instruction, thread, to.kind, region, block, footprint, place
                )
                for observer in batch.observers:
                    observer.on_transfer(transfer)
                batch.mbarriers.update(place, nbytes=-to.width)
            batch.undefined.storage(region).define(part, to.width)
            _write(part, name, type, values)

    return step


def _write(part: Part, operation: str | None, type: Type, values: Array) -> None:
    if operation:
        update(part, operation, type, [part.pattern.mask.pick(values.view(type.dtype))])
    else:
        part.write(values)
