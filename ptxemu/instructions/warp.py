"""Exchanges within a warp: shfl, vote, match, redux and activemask."""

from collections.abc import Callable

import numpy as np

from ptxemu.datatypes import LANES, PRED, U32, WARP, Array, Type, across_lanes, ballot, from_lanes
from ptxemu.instructions.bits import LOGIC
from ptxemu.machine.collectives import ALL_LANES
from ptxemu.machine.group import Group
from ptxemu.machine.regions import POISON
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Collective, Step
from ptxemu.program.table import opcode
from ptxemu.undefined.exchanges import among
from ptxemu.undefined.marks import Mark, choose, either, extremes, origin_of, partly, wholly
from ptxemu.undefined.origins import AbsentLane

_LANES = LANES.astype(np.int32)

MaybeMarks = list[Mark | None]


def _source_lanes(mode: str, operand: Array, control: Array) -> tuple[Array, Array]:
    """The lane that each lane reads, and whether that is within its segment."""
    operand, control = operand.view(np.int32) & 31, control.view(np.int32)
    segment = (control >> 8) & 31
    first = _LANES & segment
    limit = first | (control & 31 & ~segment)
    if mode == "up":
        source = _LANES - operand
        inside = source >= limit
    else:
        if mode == "idx":
            source = first | (operand & ~segment)
        else:
            source = _LANES + operand if mode == "down" else _LANES ^ operand
        inside = source <= limit
    return np.where(inside, source, _LANES), inside


def _absent(group: Group, members: Array, source: Array) -> Mark | None:
    """The mark of what lanes get from a lane that takes no part, which PTX leaves open."""
    if group.mask.whole_warps and members.size == 1 and members.item() == ALL_LANES:
        return None
    absent = (members & group.mask.ballot) >> source & 1 == 0
    if not group.mask.where(absent):
        return None
    threads = np.arange(group.batch.shape[1]).reshape(1, -1, 1) * WARP + source
    reason = np.where(threads < group.batch.launch.threads_per_block, members >> source & 1, 2)
    read = AbsentLane(group.blame(group.node.instructions[-1]))
    return wholly(U32, group.batch.undefined.origins.new(read, source + WARP * reason) * absent)


@opcode("shfl")
def shuffle(d: Decoder) -> Collective:
    d.need("sync")
    d.need("b32")
    mode, outputs = d.need("up", "down", "bfly", "idx"), d.target_pair(U32, PRED)
    inputs = [d.source(U32) for _ in range(3)]

    def apply(
        group: Group, members: Array, value: Array, operand: Array, control: Array
    ) -> list[Array]:
        source, inside = _source_lanes(mode, operand, control)
        value = from_lanes(value, source)
        if absent := _absent(group, members, source):
            group.batch.undefined.made = [absent]
            value = np.where(absent.bits, np.uint32(POISON & 0xFFFFFFFF), value)
        return [value, inside]

    def follow(group: Group, members: Array, values: list[Array], marks: MaybeMarks) -> MaybeMarks:
        source, astray = _source_lanes(mode, *values[1:])[0], origin_of(marks[1:])
        mark = marks[0] and Mark(*(from_lanes(each, source) for each in marks[0]))
        if absent := _absent(group, members, source):
            mark = choose(absent.bits != 0, absent, mark)
        return [either(mark, wholly(U32, astray)), wholly(PRED, astray)]

    return Collective(d.source(U32), inputs, outputs, apply, follow=follow)


def _pooled(
    types: list[Type], apply: Callable[..., list[Array]] | None = None
) -> Callable[..., MaybeMarks]:
    """The rule for results that depend on every lane's input. Give `apply` if setting a bit of an
    input can only set bits of the result: then those that the defined lanes settle are sound."""

    def follow(group: Group, members: Array, values: list[Array], marks: list[Mark]) -> MaybeMarks:
        origin = among(marks[0], members & group.mask.ballot)
        if not apply:
            return [wholly(type, origin) for type in types]
        least, most = (apply(group, members, end)[0] for end in extremes(values[0], marks[0]))
        return [partly((least ^ most).astype(types[0].unsigned.dtype), origin)]

    return follow


_VOTES: dict[str, Callable[[Array, Array], Array]] = {
    "ballot": lambda ayes, voters: ayes,
    "any": lambda ayes, voters: ayes != 0,
    "all": lambda ayes, voters: ayes == voters,
    "uni": lambda ayes, voters: (ayes == voters) | (ayes == 0),
}


@opcode("vote")
def vote(d: Decoder) -> Collective:
    d.need("sync")
    mode, type = d.need(*_VOTES), d.type("b32", "pred")
    decide, outputs, inputs = _VOTES[mode], [d.target(type)], [d.source(PRED)]

    def apply(group: Group, members: Array, votes: Array) -> list[Array]:
        voters = members & group.mask.ballot
        return [decide(ballot(across_lanes(votes)) & voters, voters)]

    follow = _pooled([type], None if mode == "uni" else apply)
    return Collective(d.source(U32), inputs, outputs, apply, follow=follow)


@opcode("match")
def match(d: Decoder) -> Collective:
    d.need("sync")
    mode, outputs = d.need("any", "all"), d.target_pair(U32, PRED)
    inputs = [d.source(d.type("b32", "b64"))]

    def apply(group: Group, members: Array, value: Array) -> list[Array]:
        value, voters = across_lanes(value), members & group.mask.ballot
        alike = ballot(value[..., :, None] == value[..., None, :])[..., 0] & voters
        return [alike] if mode == "any" else [voters * (alike == voters), alike == voters]

    return Collective(d.source(U32), inputs, outputs, apply, follow=_pooled([U32, PRED]))


@opcode("redux")
def reduce(d: Decoder) -> Collective:
    d.need("sync")
    functions = {"add": np.add, "min": np.minimum, "max": np.maximum, **LOGIC}
    name, type = d.need(*functions), d.type("u32", "s32", "b32")
    function, limits = functions[name], np.iinfo(type.dtype)
    assert isinstance(function, np.ufunc)
    neutral = type.dtype.type(
        {"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0)
    )
    outputs, inputs = [d.target(type)], [d.source(type)]

    def apply(group: Group, members: Array, value: Array) -> list[Array]:
        voters = (members & group.mask.ballot)[..., None] >> np.arange(WARP, dtype=np.uint32) & 1
        terms = np.where(voters, across_lanes(value)[:, :, None, :], neutral)
        return [function.reduce(terms, axis=3, dtype=type.dtype)]

    follow = _pooled([type], apply if name in ("and", "or") else None)
    return Collective(d.source(U32), inputs, outputs, apply, follow=follow)


@opcode("activemask")
def active_mask(d: Decoder) -> Step:
    write = d.target(d.type("b32"))
    return lambda group: write(group, group.mask.ballot)
