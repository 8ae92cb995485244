"""cudaMemcpy and cudaMemset in all their forms, with the mistakes that they can be asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from helpers.programs.emulated.allocations import Allocations, Block, Kind
from helpers.programs.emulated.calls import Int32, answers
from helpers.programs.emulated.modules import Modules
from helpers.programs.emulated.timeline import Timeline
from helpers.programs.emulated.unfinished import Unfinished
from helpers.programs.mistakes import Code, Refusal
from helpers.programs.process import BadPointer, Order, Process, Request
from ptxemu import limits
from ptxemu.datatypes import Array

DIRECTIONS = ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default")
_IN_BYTES = "Sizes are in bytes, as in n * sizeof(float): compare this one with the allocation's."


@dataclass(frozen=True)
class Side:
    """One end of a copy: `height` rows of `width` bytes, `pitch` apart."""

    address: int
    pitch: int
    width: int
    height: int
    kind: Kind
    block: Block | None  # None in the host's own memory

    @property
    def span(self) -> int:
        return (self.height - 1) * self.pitch + self.width

    def rows(self, data: Array) -> Array:
        return as_strided(data, (self.height, self.width), (self.pitch, 1))


class Copies:
    def __init__(
        self,
        process: Process,
        allocations: Allocations,
        modules: Modules,
        timeline: Timeline,
        unfinished: Unfinished,
        current: Callable[[], Request],
    ) -> None:
        self._process, self._allocations, self._modules = process, allocations, modules
        self._timeline, self._unfinished, self._current = timeline, unfinished, current

    def _stream(self, word: int) -> int | None:
        """Only the asynchronous form of a function has this last argument."""
        return word if self._current().name.endswith("Async") else None

    @answers("cudaMemcpy", "cudaMemcpyAsync")
    def copy(self, target: int, source: int, size: int, direction: Int32, stream: int) -> None:
        self.copy_rows(target, size, source, size, size, 1, direction, stream)

    @answers("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
    def to_symbol(
        self, symbol: int, source: int, size: int, offset: int, direction: Int32, stream: int
    ) -> None:
        self._allow(direction, "HostToDevice", "DeviceToDevice", "Default")
        self.copy(self._modules.variable(symbol).address + offset, source, size, direction, stream)

    @answers("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
    def from_symbol(
        self, target: int, symbol: int, size: int, offset: int, direction: Int32, stream: int
    ) -> None:
        self._allow(direction, "DeviceToHost", "DeviceToDevice", "Default")
        self.copy(target, self._modules.variable(symbol).address + offset, size, direction, stream)

    @answers("cudaMemcpy2D", "cudaMemcpy2DAsync")
    def copy_rows(
        self,
        to: int,
        to_pitch: int,
        start: int,
        pitch: int,
        width: int,
        height: int,
        direction: Int32,
        stream: int,
    ) -> None:
        self._allow(direction, *DIRECTIONS)
        if not width * height:
            return
        target = self._side("destination", to, to_pitch, width, height)
        source = self._side("source", start, pitch, width, height)
        self._check_direction(target, source, DIRECTIONS[direction])
        if (span := max(source.span, target.span)) > (limit := limits.MEMORY.value):
            raise Refusal(  # it would pass through this process, which may be a notebook's
                f"The copy spans {span:,} bytes, and the emulator's limit is {int(limit):,}. Use "
                f"a smaller size, or raise the limit: {limits.MEMORY.advice(2 * span)}."
            )
        on_device = source.kind >= Kind.DEVICE, target.kind >= Kind.DEVICE
        pageable = Kind.HOST in (source.kind, target.kind)
        self._timeline.copy(self._stream(stream), width * height, *on_device, pageable)
        if self._stream(stream) is None or pageable:
            self._unfinished.wait()
        self._write(target, self._read(source))
        if self._stream(stream) is not None and not pageable and target.block:
            self._unfinished.add(target.block, target.address, target.span, self._current())

    @answers("cudaMemset", "cudaMemsetAsync")
    def fill(self, target: int, value: Int32, size: int, stream: int) -> None:
        self.fill_rows(target, size, value, size, 1, stream)

    @answers("cudaMemset2D", "cudaMemset2DAsync")
    def fill_rows(
        self, to: int, pitch: int, value: Int32, width: int, height: int, stream: int
    ) -> None:
        if not width * height:
            return
        target = self._side("destination", to, pitch, width, height)
        if target.kind is Kind.HOST:
            raise Refusal("cudaMemset was given a host pointer. For host memory, use memset.")
        self._timeline.fill(self._stream(stream) or 0, width * height)
        self._write(target, np.array(value % 256, np.uint8))

    def _allow(self, direction: int, *allowed: str) -> None:
        if direction not in map(DIRECTIONS.index, allowed):
            raise Refusal(
                f"The direction of {self._current().name} must be one of "
                f"{', '.join(f'cudaMemcpy{name}' for name in allowed)}.",
                Code.cudaErrorInvalidMemcpyDirection,
            )

    def _side(self, role: str, address: int, pitch: int, width: int, height: int) -> Side:
        allocations, whose = self._allocations, f"The {role} of {self._current().name}"
        if width > pitch:
            message = f"{whose} has a pitch of {pitch:,} bytes, less than a row's {width:,}."
            raise Refusal(message, Code.cudaErrorInvalidPitchValue)
        if not address:
            raise Refusal(f"{whose} is a null pointer. Was it allocated, and did that succeed?")
        block = allocations.block_at(address, exactly=False)
        if block is None and (variable := self._modules.shadowed_by(address)):
            raise Refusal(
                f"{whose} is `{variable.name()}`, a variable on the device, whose address host "
                "code cannot take. Use cudaMemcpyToSymbol or cudaMemcpyFromSymbol."
            )
        if block and block.mirrors:
            address, block = block.mirrors + address - block.address, None
        side = Side(address, pitch, width, height, allocations.kind_of(address), block)
        if block is None:
            size = self._process.order(Order.BLOCK_SIZE, address)
            if size and side.span > size:
                raise Refusal(
                    f"{whose} is host memory of {size:,} bytes, and the copy needs {side.span:,}. "
                    + _IN_BYTES
                )
        elif block.data is None:
            raise Refusal(f"{whose} is {allocations.gone(block)}. Free it after its last use.")
        elif not 0 <= (offset := address - block.address) <= block.size - side.span:
            raise Refusal(
                f"{whose} is {allocations.title(block)}, which has {block.size:,} bytes, and this "
                f"needs {side.span:,}{f' from byte {offset:,} on' if offset else ''}. {_IN_BYTES}"
            )
        return side

    def _check_direction(self, target: Side, source: Side, direction: str) -> None:
        said = direction.split("To")
        if direction == "Default" or not any(
            claim == "Device" and side.kind is Kind.HOST
            for claim, side in zip(said, (source, target), strict=True)
        ):
            return
        ends = ["Device" if side.kind >= Kind.DEVICE else "Host" for side in (source, target)]
        if ends == said[::-1]:
            mend = f"Write cudaMemcpy{'To'.join(ends)}, or swap them: the destination comes first."
        else:
            mend = "Check the two pointers: one for the device comes from cudaMalloc."
        raise Refusal(
            f"The copy goes in the wrong direction: it says cudaMemcpy{direction}, but its source "
            f"is {ends[0].lower()} memory and its destination is {ends[1].lower()} memory. {mend}"
        )

    def _read(self, side: Side) -> Array:
        if side.block and side.block.data is not None:
            return side.rows(side.block.data[side.address - side.block.address :])
        try:
            return side.rows(self._process.read(side.address, side.span))
        except BadPointer as bad:
            raise self._beyond("source", side, bad) from None

    def _write(self, side: Side, rows: Array) -> None:
        if side.block and side.block.data is not None:
            side.rows(side.block.data[side.address - side.block.address :])[:] = rows
            self._modules.filled.add(side.block)
            return
        try:
            gaps = side.span > side.width * side.height
            data = (
                self._process.read(side.address, side.span) if gaps else np.empty(side.span, "u1")
            )
            side.rows(data)[:] = rows
            self._process.write(side.address, data)
        except BadPointer as bad:
            raise self._beyond("destination", side, bad) from None

    def _beyond(self, role: str, side: Side, bad: BadPointer) -> Refusal:
        whose = f"The {role} of {self._current().name}"
        if not bad.good:
            return Refusal(f"{whose} is no memory that it can use. Was the pointer ever set?")
        return Refusal(f"{whose} is host memory that ends before {side.span:,} bytes. {_IN_BYTES}")
