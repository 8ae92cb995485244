"""Checks a memory instruction's addresses, tells the observers, and moves the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import UNITS, Array, uniform
from ptxemu.machine.address_faults import address_fault
from ptxemu.machine.clusters import owners_of
from ptxemu.machine.masks import Mask
from ptxemu.machine.patterns import Pattern, as_addresses
from ptxemu.machine.regions import GENERIC_BASE, Region
from ptxemu.program.instruction import Instruction, Reader
from ptxemu.syntax.tree import Variable

if TYPE_CHECKING:
    from ptxemu.machine.group import Group

_ZERO = uniform(0, np.int64)


@dataclass(slots=True)
class Part:
    """The lanes of an access that fall in one region. Usually that is all of them."""

    region: Region
    pattern: Pattern
    offset: int  # of the lowest address, in the region

    def items(self, width: int) -> Array:
        """The region's data from the lowest address on, in items of `width` bytes."""
        data, start = self.region.data, self.offset
        return data[start : data.size - (data.size - start) % width].view(UNITS[width])

    def read(self, width: int) -> Array:
        return self.items(width).take(self.pattern.indices(self.region, width))

    def write(self, values: Array) -> None:
        indices = self.pattern.active_indices(self.region, values.itemsize)
        self.items(values.itemsize)[indices] = self.pattern.mask.pick(values)


@dataclass(slots=True)
class Access:
    """What one instruction does to one space, for all the warps that run it."""

    port: Port
    space: str
    pattern: Pattern
    address: int  # the lowest, generic
    parts: list[Part]
    values: Array | None = None  # what a store is about to write


@dataclass(eq=False)
class Port:
    """One memory operand of an instruction."""

    instruction: Instruction
    kind: str  # "load", "store", "atomic" or "async"
    space: str | None  # None: generic
    width: int
    base: Reader | Variable
    offset: int = 0
    matrix: bool = False  # lanes give the rows of 8 x 8 matrices

    @property
    def writes(self) -> bool:
        return self.kind in ("store", "atomic") or (self.kind, self.space) == ("async", "shared")

    def load(
        self,
        group: Group,
        mask: Mask | None = None,
        register: Array | None = None,
        quietly: bool = False,
    ) -> Array:
        """One item for each lane. An idle lane gets another lane's."""
        result = None
        for part in self.open(group, mask, register, quietly=quietly):
            items = part.read(self.width)
            result = items if result is None else np.where(part.pattern.mask.bits, items, result)
        assert result is not None
        return result

    def store(self, group: Group, values: Array, register: Array | None = None) -> None:
        for part in self.open(group, None, register, values):
            part.write(values)

    def open(
        self,
        group: Group,
        mask: Mask | None = None,
        register: Array | None = None,
        values: Array | None = None,
        quietly: bool = False,
    ) -> list[Part]:
        """Check and announce the access. `mask` and `register` replace the group's own."""
        accesses = self.locate(group, mask or group.mask, register)
        for access in () if quietly else accesses:
            access.values = values
            for observer in group.batch.observers:
                observer.on_access(access)
        return [part for access in accesses for part in access.parts]

    def operand(self, group: Group) -> tuple[Array, int]:
        """A register, and what must be added to it to give generic addresses."""
        if isinstance(self.base, Variable):
            region = group.batch.memory.region_of(self.base, len(group.frames))
            return _ZERO, region.base + self.offset
        return self.base(group), self.offset + GENERIC_BASE.get(self.space or "", 0)

    def locate(self, group: Group, mask: Mask, register: Array | None = None) -> list[Access]:
        """`register`, if given, holds whole generic addresses."""
        register, shift = self.operand(group) if register is None else (register, 0)
        if group.batch.launch.program.maps_addresses and self._may_be_remote:
            addresses = as_addresses(register) + shift
            if found := owners_of(group, mask, self.instruction, addresses):
                return [
                    _in_blocks(each, found[1]) for each in self._locate(group, mask, found[0], 0)
                ]
        return self._locate(group, mask, register, shift)

    @property
    def _may_be_remote(self) -> bool:
        return self.space is None or "shared::cluster" in self.instruction.opcode

    def _locate(self, group: Group, mask: Mask, register: Array, shift: int) -> list[Access]:
        pattern, lowest = group.batch.memory.patterns.find(register, mask)
        if part := self._part(group, pattern, lowest + shift):
            return [Access(self, part.region.space, pattern, lowest + shift, [part])]
        return self._locate_scattered(group, mask, as_addresses(register) + shift)

    def allows(self, region: Region) -> bool:
        if self.writes and not region.writable:
            return False
        # A device function's parameters are in local memory, and `ld.global.nc` may read constants.
        alike = (("param", "local"), ("global", "const"), ("global", "param"))
        return self.space in (None, region.space) or (self.space, region.space) in alike

    def _part(self, group: Group, pattern: Pattern, lowest: int) -> Part | None:
        region = group.batch.memory.region_at(lowest)
        if region is None or (lowest | pattern.low_bits) % self.width or not self.allows(region):
            return None
        offset = lowest - region.base
        fits = 0 <= offset <= region.size - pattern.span - self.width
        return Part(region, pattern, offset) if fits else None

    def _locate_scattered(self, group: Group, mask: Mask, addresses: Array) -> list[Access]:
        """Lanes point into several regions, or one of them is at fault."""
        patterns, windows = group.batch.memory.patterns, group.batch.memory.windows_of(addresses)
        by_space: dict[str, list[Part]] = {}
        for window in np.unique(mask.pick(windows)):
            lanes = mask.where(windows == window)
            if not (lanes and (part := self._part(group, *patterns.find(addresses, lanes)))):
                raise address_fault(self, group, mask, addresses)
            by_space.setdefault(part.region.space, []).append(part)
        accesses = []
        for space, parts in by_space.items():
            together = parts[0].pattern.mask
            for part in parts[1:]:
                together = together.union(part.pattern.mask)
            accesses.append(Access(self, space, *patterns.find(addresses, together), parts))
        return accesses


def _in_blocks(access: Access, owners: Array) -> Access:
    """The same access, to the shared memory of these blocks."""

    def moved(pattern: Pattern) -> Pattern:
        return Pattern(pattern.distances, pattern.span, pattern.mask, owners)

    if access.space != "shared":
        return access
    parts = [replace(part, pattern=moved(part.pattern)) for part in access.parts]
    return replace(access, pattern=moved(access.pattern), parts=parts)
