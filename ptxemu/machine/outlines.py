"""A bulk copy in outline: where its bytes are, with no list of them. That is all a sample needs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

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
Sides = tuple[tuple[int, ...], ...]  # each dimension's length, stride, box and step


@dataclass(frozen=True)
class Outlines:
    """The far side of one instruction's copies: in global memory, or in another block's shared
    memory. Each list has an item for each thread."""

    regions: list[Region]
    starts: list[int]
    axes: list[Axes]  # of the part that lies inside the tensor
    sizes: list[int]  # of the whole box, in bytes


@dataclass(frozen=True)
class Receivers:
    """The mbarriers that one instruction's copies signal; none, if nobody waits for them."""

    regions: list[Region]
    starts: list[int]
    ranks: list[int]  # of a multicast, as bits; otherwise 0
    cluster: int

    def of(self, copy: int) -> list[Place]:
        if not self.regions:
            return []
        region, ranks = self.regions[copy], self.ranks[copy]
        own, offset = divmod(self.starts[copy], region.stride)
        blocks = [own - own % self.cluster + n for n in range(self.cluster) if ranks >> n & 1]
        return [Place(region, block, offset) for block in blocks or [own]]


def places(port: Port, group: Group) -> tuple[list[Region], list[int]]:
    """For each thread, the region that an operand names, and where in its data."""
    regions: list[Region] = []
    starts: list[int] = []
    for part in (parts := port.open(group, quietly=True)):
        items = part.pattern.active_indices(part.region, port.width)
        regions += [part.region] * len(items)
        starts += (items * port.width + part.offset).tolist()
    if len(parts) == 1:
        return regions, starts
    order = np.concatenate([part.pattern.mask.positions for part in parts]).argsort()
    return [regions[n] for n in order], [starts[n] for n in order]


def stretches(group: Group, far: Port, size: Reader) -> Outlines:
    (regions, starts), sizes = places(far, group), group.mask.pick(size(group)).tolist()
    inside = map(lambda region, at, n: min(n, region.data.size - at), regions, starts, sizes)
    return Outlines(regions, starts, [((nbytes, 1),) for nbytes in inside], sizes)


def boxes(group: Group, map_port: Port, coordinates: list[Reader]) -> Outlines:
    corners = zip(*(group.mask.pick(read(group)).tolist() for read in coordinates), strict=True)
    found, latest = Outlines([], [], [], []), None
    for home, at, corner in zip(*places(map_port, group), corners, strict=True):
        if latest != (latest := (home, at)):
            address, nbytes, sides = _read(
                home.data[at : at + tensor_map.LAYOUT.itemsize].tobytes()
            )
            region = group.batch.memory.region_at(address)
            if region is None or len(sides) != len(corner):  # the real copy says what is wrong
                thread = group.batch.thread_at(int(group.mask.positions[len(found.starts)]))
                Box.at(Issuer(group, map_port.instruction, thread), map_port, list(corner), False)
        assert region
        start, axes = _clipped(sides, corner)
        found.regions.append(region)
        found.starts.append(address - region.base + start)
        found.axes.append(axes)
        found.sizes.append(nbytes)
    return found


@lru_cache(maxsize=4096)
def _clipped(sides: Sides, corner: tuple[int, ...]) -> tuple[int, Axes]:
    start, axes = 0, []
    for first, (length, stride, box, step) in zip(corner, sides, strict=True):
        inside = range(max(first, 0), min(first + box, length), step)
        start += inside.start * stride
        axes.append((len(inside), stride * step))
    return start, tuple(axes)


@lru_cache(maxsize=256)
def _read(encoded: bytes) -> tuple[int, int, Sides]:
    """The address, the bytes of a box, and the dimensions."""
    fields = np.frombuffer(encoded.ljust(tensor_map.LAYOUT.itemsize), tensor_map.LAYOUT)[0]
    names = tensor_map.ELEMENT_TYPES
    size = TYPES[names[fields["elemtype"]]].size if fields["elemtype"] < len(names) else 4
    strides = [size, *fields["global_stride"].tolist()]
    steps = [1, *np.maximum(fields["element_stride"][1:], 1).tolist()]
    columns = fields["global_dim"].tolist(), strides, fields["box_dim"].tolist(), steps
    sides = tuple(zip(*columns, strict=True))[: int(fields["rank"]) + 1]
    nbytes = size * math.prod(-(-box // step) for _, _, box, step in sides)
    return int(fields["global_address"]), nbytes, sides
