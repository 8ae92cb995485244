"""Gives a launch's tensors and variables their places in the address map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptxemu.arguments import ALLOCATION_ALIGNMENT, Buffer, overlapping, start_within
from ptxemu.datatypes import Array
from ptxemu.heap import Heap
from ptxemu.machine.masks import Shape
from ptxemu.machine.patterns import Patterns
from ptxemu.machine.regions import (
    GENERIC_BASE,
    SMALL_WINDOW,
    Extent,
    Region,
    global_base,
    poisoned,
    round_up,
    window_of,
    windows_of,
)
from ptxemu.syntax.names import function_name, source_name
from ptxemu.syntax.tree import Function, Variable
from ptxemu.variables import declared, initial_value

if TYPE_CHECKING:
    from ptxemu.launching import Launch


class Memory:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.patterns = Patterns()
        self.shared: list[Region] = []
        self._threads = 0
        self._windows: dict[int, Region] = {}
        self._regions: dict[Variable | Function, Region] = {}
        self._locals: dict[tuple[int, str, int], Region] = {}
        self._allocated: dict[int, Region] = {}  # those of the heap that have been met
        self._place_variables()
        self._place_arguments()
        self._place_shared()

    def begin_batch(self, shape: Shape) -> None:
        self._threads = shape[0] * shape[1] * shape[2]
        for region in self.shared:
            region.data = poisoned(shape[0] * region.stride)
        for region in self._locals.values():
            region.data = poisoned(self._threads * region.stride)

    def named_regions(self) -> list[Region]:
        """The shared arrays, then the module's variables, then the heap's allocations."""
        heap = self.launch.heap
        allocated = filter(None, (self.region_at(a.address) for a in heap.live())) if heap else ()
        return [*self.shared, *self._regions.values(), *allocated]

    def region_at(self, address: int) -> Region | None:
        """The region in whose window this generic address lies."""
        region = self._windows.get(window_of(address))
        if region is None and self.launch.heap:
            return self._heap_region(self.launch.heap, address)
        return region

    def windows_of(self, addresses: Array) -> Array:
        """For each address, one that stands for all that share its region."""
        windows, heap = windows_of(addresses), self.launch.heap
        return heap.starts_near(addresses, windows) if heap else windows

    def region_of(self, symbol: Variable | Function, depth: int) -> Region:
        """`depth` counts calls: each level of a recursion has its own local variables."""
        if symbol in self._regions or isinstance(symbol, Function):
            return self._regions[symbol]
        key = depth, symbol.name, symbol.size
        if key not in self._locals:
            region = self._add_small("local", "a local array", symbol.size, len(self._locals), 0)
            region.data = poisoned(self._threads * region.stride)
            self._locals[key] = region
        return self._locals[key]

    def address_of(self, symbol: Variable | Function, depth: int = 0) -> int:
        """The address within the symbol's own space."""
        region = self.region_of(symbol, depth)
        return region.base - GENERIC_BASE.get(region.space, 0)

    def function_at(self, address: int) -> Function | None:
        functions = (s for s, region in self._regions.items() if region.base == address)
        return next((s for s in functions if isinstance(s, Function)), None)

    def _add_global(
        self, space: str, data: Array, extents: list[Extent], window: int, low_bits: int = 0
    ) -> Region:
        base = global_base(window) + low_bits
        writable = space == "global" and data.flags.writeable
        region = Region(space, base, data.size, data, extents, 0, base, writable)
        self._windows[window_of(base)] = region
        return region

    def _add_small(self, space: str, name: str, size: int, index: int, start: int) -> Region:
        base = GENERIC_BASE[space] + (index + 1) * SMALL_WINDOW + SMALL_WINDOW // 2 + start
        extents, stride = [Extent(name, 0, size)], round_up(max(size, 1), 16)
        region = Region(space, base, size, np.empty(0, np.uint8), extents, stride, start)
        self._windows[window_of(base)] = region
        return region

    def _heap_region(self, heap: Heap, address: int) -> Region | None:
        if (one := heap.near(address)) is None or one.data is None:
            return None
        if one.address not in self._allocated:
            # It goes by the names of the parameters that point into it.
            extents = [
                Extent(name, value.offset, value.data.size, _known(value.itemsize))
                for name, value in self.launch.arguments
                if isinstance(value, Buffer) and value.pointer == one.address + value.offset
            ]
            if all(extent.start for extent in extents):
                extents.append(Extent(one.name(), 0, one.size, last_resort=True))
            self._allocated[one.address] = Region(
                *(one.space, one.address, one.size, one.data, extents),
                hardware_base=one.address,
                writable=one.space == "global",
            )
        return self._allocated[one.address]

    def _place_variables(self) -> None:
        """A module's variables keep their addresses and values from one launch to the next."""
        program, values, homes = self.launch.program, self.launch.variables, self.launch.homes
        self._first_free = len(program.module.scope.names) + len(program.symbols)
        windows = {symbol: n for n, symbol in enumerate(program.module.scope.names.values())}
        # A variable that this kernel does not name may be reached through a stored pointer.
        used = [v for name, v in declared(program.module).items() if name in values]
        for symbol in dict.fromkeys([*program.symbols, *used]):
            window = windows.setdefault(symbol, len(windows))
            if isinstance(symbol, Function):
                extents = [Extent(function_name(symbol.name), 0, 0)]
                self._regions[symbol] = self._add_global(
                    "const", np.empty(0, "u1"), extents, window
                )
            elif symbol.name in homes and (home := self.region_at(homes[symbol.name])):
                self._regions[symbol] = home
            elif symbol.space in ("global", "const"):
                if symbol.name not in values:
                    values[symbol.name] = initial_value(symbol, program.module, homes)
                extents = [Extent(source_name(symbol.name), 0, symbol.size)]
                data = values[symbol.name]
                self._regions[symbol] = self._add_global(symbol.space, data, extents, window)

    def _place_arguments(self) -> None:
        arguments = self.launch.arguments
        values = {i: value for i, (_, value) in enumerate(arguments) if isinstance(value, bytes)}
        for i, (_, value) in enumerate(arguments):
            if isinstance(value, Buffer) and value.pointer is not None:
                values[i] = value.pointer.to_bytes(8, "little")
        for memory, buffers in overlapping(arguments):
            starts = {i: start_within(memory, buffer) for i, buffer in buffers.items()}
            extents = [
                Extent(
                    arguments[i][0], starts[i], buffer.data.size, buffer.itemsize, buffer.expanded
                )
                for i, buffer in buffers.items()
            ]
            first = min(buffers)
            low_bits = (buffers[first].offset - starts[first]) % ALLOCATION_ALIGNMENT
            region = self._add_global("global", memory, extents, self._first_free + first, low_bits)
            values |= {
                i: (region.base + start).to_bytes(8, "little") + buffers[i].suffix
                for i, start in starts.items()
            }
        for i, parameter in enumerate(self.launch.program.entry.parameters):
            data, window = np.frombuffer(values[i], np.uint8), self._first_free + len(arguments) + i
            extents = [Extent(arguments[i][0], 0, data.size)]
            self._regions[parameter] = self._add_global("param", data, extents, window)

    def _place_shared(self) -> None:
        """As ptxas has it: static arrays in order, then dynamic memory for each `extern` one."""
        variables = sorted(self.launch.program.variables("shared"), key=lambda v: v.rank)
        end = 0
        for variable in (v for v in variables if not v.external):
            start = round_up(end, variable.alignment)
            self._add_shared([variable], start, variable.size)
            end = start + variable.size
        if dynamic := [variable for variable in variables if variable.external]:
            start = round_up(end, max(16, *(variable.alignment for variable in dynamic)))
            self._add_shared(dynamic, start, self.launch.shared_bytes)

    def _add_shared(self, variables: list[Variable], start: int, size: int) -> None:
        name = source_name(variables[0].name)
        self.shared.append(self._add_small("shared", name, size, len(self.shared), start))
        self.shared[-1].dynamic = variables[0].external
        self._regions |= dict.fromkeys(variables, self.shared[-1])


def _known(itemsize: int) -> int | None:
    """A pointer to a struct is passed as one to bytes."""
    return itemsize if itemsize > 1 else None
