"""The two sides of a bulk copy: a stretch of memory, or a box of a tensor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ptxemu import tensor_map
from ptxemu.datatypes import TYPES, UNITS, Array, Type
from ptxemu.descriptors import CHUNK, swizzled
from ptxemu.errors import KernelError
from ptxemu.machine.access import Part, Port
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Thread
from ptxemu.machine.regions import Region
from ptxemu.program.instruction import Instruction

BOX_ALIGNMENT = 128  # in shared memory


@dataclass(frozen=True)
class Side:
    """Items of `width` bytes, in the order of the copy."""

    region: Region
    block: int  # whose shared memory it is; 0 in global memory
    offsets: Array  # in the region
    width: int

    @property
    def places(self) -> Array:
        """In the region's data."""
        return self.offsets + self.block * self.region.stride

    def read(self) -> Array:
        items, indices = self._items()
        return items[indices]

    def write(self, values: Array) -> None:
        items, indices = self._items()
        items[indices] = values

    def _items(self) -> tuple[Array, Array]:
        places, data = self.places, self.region.data
        start = int(places[0]) % self.width if places.size else 0
        whole = data[start : data.size - (data.size - start) % self.width]
        return whole.view(UNITS[self.width]), places // self.width


@dataclass(frozen=True)
class Issuer:
    """One thread's order for a copy."""

    group: Group
    instruction: Instruction
    thread: Thread

    def fault(self, kind: str, message: str, array: str | None = None) -> KernelError:
        return self.group.fault(kind, self.instruction, message, self.thread, array)

    def value(self, values: Array) -> int:
        return self.group.mask.value_of(values, self.thread)

    def start(self, port: Port) -> tuple[Region, int, int]:
        """The region, block and offset that an operand names. Its first item has been checked."""
        (part,) = (p for p in port.open(self.group, quietly=True) if self._is_in(p))
        start = self.value(part.pattern.indices(part.region, port.width)) * port.width + part.offset
        stride = part.region.stride
        return part.region, *(divmod(start, stride) if stride else (0, start))

    def _is_in(self, part: Part) -> bool:
        return bool(self.value(part.pattern.mask.bits))

    def side(self, port: Port, offsets: Array, width: int, swizzle: int | None = None) -> Side:
        """The items at `offsets` from where an operand points. A box in shared memory has a
        `swizzle`, if only of 0."""
        region, block, start = self.start(port)
        address = region.hardware_base + start
        if swizzle is not None and address % BOX_ALIGNMENT:
            message = (
                f"gives TMA a tile that starts {address % BOX_ALIGNMENT} bytes past a multiple of "
                f"{BOX_ALIGNMENT}, in `{region.name}`. Declare it __align__(1024), which also "
                "suits every swizzle."
            )
            raise self.fault("misaligned", message, region.name)
        offsets = swizzled(offsets + address, swizzle or 0) - region.hardware_base
        return self.inside(Side(region, block, offsets, width), port.writes)

    def inside(self, side: Side, writes: bool) -> Side:
        region, offsets = side.region, side.offsets
        if offsets.size and (offsets.min() < 0 or offsets.max() + side.width > region.size):
            extent = region.extent_at(int(offsets[0]))
            first, end = (int(at) - extent.start for at in (offsets.min(), offsets.max()))
            message = (
                f"starts a copy that {'writes' if writes else 'reads'} bytes {first:,} to "
                f"{end + side.width - 1:,} of `{extent.name}`, which has {extent.size:,} bytes. "
                "Check the copy's size, and where it starts."
            )
            raise self.fault("out-of-bounds", message, extent.name)
        if writes and not region.writable:
            raise self.fault("out-of-bounds", f"copies to `{region.name}`, which is read-only.")
        return side

    def stretch(self, size: int) -> Array:
        if size % CHUNK:
            message = f"starts a bulk copy of {size:,} bytes, which must be a multiple of {CHUNK}."
            raise self.fault("misaligned", message)
        if size > 1 << 20:
            raise self.fault("out-of-bounds", f"starts a bulk copy of {size:,} bytes.")
        return np.arange(0, size, CHUNK)


@dataclass(frozen=True)
class Box:
    tensor: Side  # the elements that lie inside the tensor
    within: Array  # for each element of the box, whether it does
    offsets: Array  # and its place in the tile, before the swizzle
    type: Type
    swizzle: int
    fills_with_nan: bool

    @classmethod
    def at(cls, issuer: Issuer, map_port: Port, corner: list[int], writes: bool) -> Box:
        side = issuer.side(map_port, issuer.stretch(tensor_map.LAYOUT.itemsize), CHUNK)
        fields = side.read().view(tensor_map.LAYOUT)[0]
        address, rank = int(fields["global_address"]), int(fields["rank"]) + 1
        region = issuer.group.batch.memory.region_at(address)
        if region is None or region.space != "global":
            raise issuer.fault("launch", "gives TMA something that is not a tensor map.")
        if rank != len(corner):
            message = f"gives {len(corner)} coordinates to a tensor map of {rank} dimensions."
            raise issuer.fault("launch", message)
        if fields["interleave_layout"] or fields["elemtype"] >= len(tensor_map.ELEMENT_TYPES):
            message = "uses an interleaved or tf32 tensor map, which the emulator does not have."
            raise issuer.fault("unsupported", message)
        type = TYPES[tensor_map.ELEMENT_TYPES[fields["elemtype"]]]
        if corner[0] * type.size % CHUNK:
            message = (
                f"asks TMA for a box that starts at element {corner[0]:,} of a row, which is not "
                f"a multiple of {CHUNK} bytes in. The first coordinate is the innermost."
            )
            raise issuer.fault("misaligned", message)
        if writes and min(corner) < 0:
            raise issuer.fault("out-of-bounds", f"stores a box at {corner}: none may be negative.")
        strides = [type.size, *fields["global_stride"].tolist()]
        offsets, within = np.array(address - region.base), np.array(True)
        for axis in reversed(range(rank)):
            step = int(fields["element_stride"][axis]) if axis else 1
            indices = corner[axis] + np.arange(0, int(fields["box_dim"][axis]), step)
            offsets = offsets[..., None] + indices * strides[axis]
            within = within[..., None] & (indices >= 0) & (indices < fields["global_dim"][axis])
        tensor = issuer.inside(Side(region, 0, offsets[within], type.size), writes)
        swizzle, row = tensor_map.SWIZZLES[fields["swizzle_mode"]], within.shape[-1] * type.size
        rows = np.arange(within.size // within.shape[-1])[:, None] * max(row, swizzle)
        tile = (rows + np.arange(0, row, type.size)).reshape(-1)
        return cls(tensor, within.reshape(-1), tile, type, swizzle, bool(fields["fill_mode"]))
