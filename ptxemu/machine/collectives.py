"""Runs shuffles, votes and matrix instructions once every lane that they name has arrived."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ptxemu.datatypes import LANES, Array, across_lanes, ballot, blend, squeezed, uniform
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Mask
from ptxemu.program.instruction import Collective, Instruction
from ptxemu.undefined.marks import Mark, assign, choose

ALL_LANES = 0xFFFFFFFF
_EVERYONE = uniform(ALL_LANES, np.uint32)


def run_if_ready(group: Group) -> list[Group]:
    """The part of the group that had no lane to wait for, and has now run the instruction."""
    if (members := _members(group)).shape[2] > 1:
        _check_masks_agree(group, members)
    return _run([group])


def run_parked(groups: list[Group]) -> list[Group]:
    """Lanes may meet at different instructions of one kind, as in the two arms of an `if`."""
    alike: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        instruction = group.node.instructions[-1]
        if isinstance(action := instruction.action, Collective):
            alike[instruction.opcode if action.members else group.key].append(group)
    return [part for peers in alike.values() for part in _run(peers)]


def absent_lanes(group: Group) -> Array:
    """For each lane, those that it names and that are alive but elsewhere."""
    return _members(group) & group.batch.alive.ballot & ~group.mask.ballot


def _parts(group: Group) -> tuple[Instruction, Collective]:
    instruction = group.node.end
    assert instruction and isinstance(instruction.action, Collective)
    return instruction, instruction.action


def _members(group: Group) -> Array:
    read = _parts(group)[1].members
    return read(group) if read else _EVERYONE


def _run(groups: list[Group]) -> list[Group]:
    leader = groups[0]
    instruction, action = _parts(leader)
    present, members = leader.mask, _members(leader)
    for group in groups[1:]:
        present = present.union(group.mask)
        members = blend(group.mask.bits, _members(group), members)
    if not (ready := _ready(leader, present, members)):
        return []
    if action.members is None and not ready.whole_warps:
        message = (
            f"runs `{instruction.opcode}`, which needs all 32 lanes of a warp, but some lanes of "
            "its warp have exited or were never launched."
        )
        raise leader.fault("barrier", instruction, message, ready.first(ready.ballot != ALL_LANES))

    inputs = [read(leader) for read in action.inputs]
    for group in groups[1:]:
        others = zip(_parts(group)[1].inputs, inputs, strict=True)
        inputs = [blend(group.mask.bits, read(group), value) for read, value in others]
    together = leader if ready is leader.mask else leader.part(ready)
    if action.orders_memory:
        _announce(together, members, orders_memory=True)
    tracker = leader.batch.undefined
    tracker.group, tracker.made = together, ()
    outputs = action.apply(together, members, *inputs)
    marks: Sequence[Mark | None] = tracker.made
    if action.follow and any(given := _input_marks(groups)):
        marks = action.follow(together, members, inputs, given)
    _announce(together, members, action.orders_memory)

    passed = []
    for group in groups:
        if mask := group.mask if ready is present else group.mask.where(ready.bits):
            passed.append(group if mask is group.mask else group.part(mask))
            for write, value in zip(_parts(group)[1].outputs, outputs, strict=False):
                write(passed[-1], value)
            if marks or group.undefined:
                _mark_outputs(passed[-1], marks)
    return passed


def _input_marks(groups: list[Group]) -> list[Mark | None]:
    marks: list[Mark | None] = []
    if any(group.undefined for group in groups):
        for group in groups:
            instruction, action = _parts(group)
            own = group.marks_of(instruction.sources[: len(action.inputs)])
            pairs = zip(own, marks or own, strict=True)
            marks = [choose(group.mask.bits, mine, theirs) for mine, theirs in pairs]
    return marks


def _mark_outputs(group: Group, marks: Sequence[Mark | None]) -> None:
    for register, mark in zip_longest(_parts(group)[0].targets, marks):
        if register:
            assign(group.undefined, register.slot, mark, group.mask)


def _announce(group: Group, members: Array, orders_memory: bool) -> None:
    for observer in group.batch.observers:
        observer.on_meeting(group.mask, members, orders_memory)


def _ready(leader: Group, present: Mask, members: Array) -> Mask | None:
    if members.size == 1 and members.item() == ALL_LANES:
        if present.whole_warps:
            return present
    elif strangers := present.where((members >> LANES) & 1 == 0):
        thread = strangers.first()
        message = (
            f"runs a warp instruction with the mask {present.value_of(members, thread):#010x}, "
            f"which leaves out its own lane, {thread[2]}. Only the lanes in the mask may run it."
        )
        raise leader.fault("barrier", _parts(leader)[0], message, thread)
    arrived = present.ballot & _same_mask(members) if members.shape[2] > 1 else present.ballot
    return present.where(members & leader.batch.alive.ballot & ~arrived == 0)


def _same_mask(members: Array) -> Array:
    """For each lane, those of its warp that give the same mask."""
    members = across_lanes(squeezed(members))
    return ballot(members[..., :, None] == members[..., None, :])[..., 0]


def _check_masks_agree(group: Group, members: Array) -> None:
    mask = group.mask
    others = members & mask.ballot & ~_same_mask(members)
    if at_odds := mask.where(others != 0):
        thread = at_odds.first()
        lane = mask.value_of(others, thread).bit_length() - 1
        mine, theirs = (mask.value_of(members, t) for t in (thread, (*thread[:2], lane)))
        message = (
            f"runs a warp instruction with the mask {mine:#010x}, which names lane {lane}, but "
            f"that lane runs it with the mask {theirs:#010x}. On a GPU that may hang or give any "
            "result. Every lane in a mask must give that same mask."
        )
        raise group.fault("barrier", _parts(group)[0], message, thread)
