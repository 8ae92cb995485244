"""Enters and leaves device functions. Arguments and results pass through local memory."""

from collections.abc import Iterator

import numpy as np

from ptxemu.limits import CALL_DEPTH
from ptxemu.machine.group import Frame, Group, fresh_registers
from ptxemu.program.flow import Node
from ptxemu.program.instruction import Call
from ptxemu.syntax.tree import Function, Variable


def enter(group: Group, call: Call) -> Iterator[Group]:
    """One group for each function that is called, at its first node."""
    depth, instruction = len(group.frames), group.node.instructions[-1]
    if depth >= CALL_DEPTH:
        message = f"is {CALL_DEPTH} calls deep, and has run out of stack. Does the recursion end?"
        raise group.fault("launch", instruction, message)
    for function, part in _callees(group, call):
        routine = group.batch.launch.program.routines.get(function) if function else None
        if routine is None or len(routine.parameters) != len(call.arguments):
            message = "calls through a pointer that holds no function of that type."
            raise part.fault("out-of-bounds", instruction, message)
        _copy(part, call.arguments, depth, routine.parameters, depth + 1)
        part.frames = (*part.frames, Frame(part.node, routine, part.registers, part.undefined))
        part.node = routine.nodes[0]
        part.registers = fresh_registers(part.node)
        part.undefined = part.batch.undefined.unset(routine)
        for array in routine.arrays:  # what an earlier call left there does not count
            storage = part.batch.undefined.storage(part.batch.memory.region_of(array, depth + 1))
            storage.set_rows(part.mask.positions, array.size, 0xFF)
        yield part


def leave(group: Group) -> Node | None:
    """Restore the caller's registers, and give the node that follows the call."""
    frame, depth = group.frames[-1], len(group.frames)
    call = frame.call.instructions[-1].action
    assert isinstance(call, Call)
    _copy(group, frame.callee.results, depth, call.results, depth - 1)
    group.frames, group.registers = group.frames[:-1], frame.registers.copy()
    group.undefined = frame.undefined.copy()
    return frame.call.next


def _callees(group: Group, call: Call) -> Iterator[tuple[Function | None, Group]]:
    if isinstance(call.callee, Function):
        yield call.callee, group
        return
    pointers = call.callee(group)
    for pointer in np.unique(group.mask.pick(pointers)):
        if mask := group.mask.where(pointers == pointer):
            yield group.batch.memory.function_at(int(pointer)), group.part(mask)


def _copy(
    group: Group, sources: list[Variable], from_depth: int, targets: list[Variable], to_depth: int
) -> None:
    memory, threads = group.batch.memory, group.mask.positions
    storage = group.batch.undefined.storage
    for source, target in zip(sources, targets, strict=False):
        size = min(source.size, target.size)
        old, new = memory.region_of(source, from_depth), memory.region_of(target, to_depth)
        new.rows[threads, :size] = old.rows[threads, :size]
        storage(new).copy_rows(storage(old), threads, size)
