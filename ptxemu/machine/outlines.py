"""A bulk copy in outline: where its bytes are, with no list of them. That is all a sample needs."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ptxemu import tensor_map
from ptxemu.datatypes import TYPES
from ptxemu.machine.access import Port
from ptxemu.machine.bulk_sides import Box, Issuer
from ptxemu.machine.group import Group
from ptxemu.machine.mbarriers import Place
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Reader

Axes = tuple[tuple[int, int], ...]  # a count and a stride in bytes for each, from the innermost


class Outline(NamedTuple):
    """The far side of one thread's copy: in global memory, or another block's shared memory."""

    region: Region
    start: int
    axes: Axes  # of the part that lies inside the tensor
    nbytes: int  # of the whole box


class Bulk(NamedTuple):
    outline: Outline
    barriers: list[Place]  # one in each block that it goes to; none for a store


def starts(port: Port, group: Group) -> list[tuple[Region, int]]:
    """For each thread, what an operand names, and where in that region's data."""
    found: dict[int, tuple[Region, int]] = {}
    for part in port.open(group, quietly=True):
        region, positions = part.region, part.pattern.mask.positions.tolist()
        items = part.pattern.active_indices(region, port.width).tolist()
        for position, item in zip(positions, items, strict=True):
            found[position] = region, item * port.width + part.offset
    return [found[position] for position in sorted(found)]


def stretches(group: Group, far: Port, size: Reader) -> list[Outline]:
    sizes = group.mask.pick(size(group)).tolist()
    return [
        Outline(region, start, ((min(nbytes, region.data.size - start), 1),), nbytes)
        for (region, start), nbytes in zip(starts(far, group), sizes, strict=True)
    ]


def boxes(group: Group, map_port: Port, coordinates: list[Reader]) -> list[Outline]:
    corners = zip(*(group.mask.pick(read(group)).tolist() for read in coordinates), strict=True)
    found = []
    for (home, at), corner in zip(starts(map_port, group), corners, strict=True):
        address, itemsize, sides = _read(home.data[at : at + tensor_map.LAYOUT.itemsize].tobytes())
        region = group.batch.memory.region_at(address)
        if region is None or len(sides) != len(corner):  # the real copy will say what is wrong
            thread = group.batch.thread_at(int(group.mask.positions[len(found)]))
            Box.at(Issuer(group, map_port.instruction, thread), map_port, list(corner), False)
        assert region
        start, axes = address - region.base, []
        for first, (length, stride, box, step) in zip(corner, sides, strict=True):
            inside = range(max(first, 0), min(first + box, length), step)
            start += inside.start * stride
            axes.append((len(inside), stride * step))
        nbytes = itemsize * math.prod(-(-box // step) for _, _, box, step in sides)
        found.append(Outline(region, start, tuple(axes), nbytes))
    return found


@lru_cache(maxsize=256)
def _read(encoded: bytes) -> tuple[int, int, list[tuple[int, ...]]]:
    """The address, an element's size, and each dimension's length, stride, box and step."""
    fields = np.frombuffer(encoded.ljust(tensor_map.LAYOUT.itemsize), tensor_map.LAYOUT)[0]
    names = tensor_map.ELEMENT_TYPES
    size = TYPES[names[fields["elemtype"]]].size if fields["elemtype"] < len(names) else 4
    strides = [size, *fields["global_stride"].tolist()]
    steps = [1, *np.maximum(fields["element_stride"][1:], 1).tolist()]
    columns = fields["global_dim"].tolist(), strides, fields["box_dim"].tolist(), steps
    sides = list(zip(*columns, strict=True))[: int(fields["rank"]) + 1]
    return int(fields["global_address"]), size, sides
