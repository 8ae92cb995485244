"""cp.async. The data moves at once; the race checker knows that it may not be used yet."""

from dataclasses import replace

import numpy as np

from ptxemu.datatypes import PRED, U32, UNITS, Array, join, stack, uniform
from ptxemu.instructions.mbarrier import arrive_after_copies
from ptxemu.instructions.memory import take_cache_hints
from ptxemu.machine.access import Port
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Mask
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Reader, Step
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported


@opcode("cp")
def async_copy(d: Decoder) -> Step:
    d.need("async")
    if d.flag("mbarrier"):
        return arrive_after_copies(d)
    form = d.take("commit_group", "wait_group", "wait_all")
    if form is None:
        return _copy(d)
    pending = {"commit_group": None, "wait_all": 0}[form] if form != "wait_group" else d.constant()
    if pending is not None and pending < 0:  # ptxas takes it for a count that is never reached
        pending = 63

    def step(group: Group) -> None:
        for observer in group.batch.observers:
            if form != "wait_group":
                observer.on_commit(group.mask)
            if pending is not None:
                observer.on_wait(group.mask, pending)

    return step


def _copy(d: Decoder) -> Step:
    d.need("shared", "shared::cta")
    d.need("global")
    take_cache_hints(d)
    to, source, width = d.address(), d.address(), d.constant()
    if width not in (4, 8, 16):
        raise Unsupported("a copy is of 4, 8 or 16 bytes")
    into = Port(d.instruction, "async", "shared", width, *to)
    out_of = Port(d.instruction, "async", "global", width, *source)
    read_size, zero = _source_size(d, width), uniform(0, UNITS[width])

    def step(group: Group) -> None:
        size, values = read_size(group), zero
        whole = group.mask.where(size >= width)
        if whole:
            values = out_of.load(group, whole)
        if whole is not group.mask:
            values = np.where(size >= width, values, zero)
            if partial := group.mask.where((size > 0) & (size < width)):
                values = np.where(partial.bits, _first_bytes(out_of, group, partial, size), values)
        into.store(group, values)

    return step


def _source_size(d: Decoder, width: int) -> Reader:
    """How many bytes to read. The rest are zeros."""
    if not d.operands:
        return d.source(U32, str(width))
    register = d.register(d.operands[0].lstrip("!"))
    if register and register.type is PRED:
        ignore = d.source(PRED)
        return lambda group: ~ignore(group) * width
    return d.source(U32)


def _first_bytes(port: Port, group: Group, mask: Mask, size: Array) -> Array:
    """Byte by byte, since the bytes that are not read may lie outside the tensor."""
    columns = []
    for byte in range(port.width):
        single = replace(port, width=1, offset=port.offset + byte)
        column = uniform(0, np.uint8)
        if lanes := mask.where(size > byte):
            # Observers hear of the first byte only: the others are in the same sector.
            column = np.where(lanes.bits, single.load(group, lanes, quietly=byte > 0), column)
        columns.append(column)
    return join(stack(columns), UNITS[port.width])
