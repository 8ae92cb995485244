"""Gives a launch's tensors and variables their places in the address map."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.arguments import ALLOCATION_ALIGNMENT, overlapping, start_within
from ptxemu.datatypes import Array
from ptxemu.errors import KernelError
from ptxemu.machine.masks import Shape
from ptxemu.machine.patterns import Patterns
from ptxemu.machine.regions import (
    FIRST_GLOBAL_WINDOW,
    GENERIC_BASE,
    GLOBAL_WINDOW,
    SMALL_WINDOW,
    Extent,
    Region,
    poisoned,
    round_up,
    window_of,
)
from ptxemu.syntax.literals import literal
from ptxemu.syntax.names import function_name, source_name
from ptxemu.syntax.tree import Function, Variable

if TYPE_CHECKING:
    from ptxemu.launching import Launch

# `name`, `generic(name) + 8`, or one byte of such an address, as in `0xFF00(name)`
_POINTER = re.compile(r"(?:(0[xX]\w+)\()?(?:generic\()?([\w$]+)\)?(?:\s*\+\s*(\d+))?\)?")


class Memory:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.patterns = Patterns()
        self.shared: list[Region] = []
        self._threads = 0
        self._windows: dict[int, Region] = {}
        self._regions: dict[Variable | Function, Region] = {}
        self._locals: dict[tuple[int, str, int], Region] = {}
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
        """The shared arrays, then the module's variables."""
        return [*self.shared, *self._regions.values()]

    def region_at(self, address: int) -> Region | None:
        """The region in whose window this generic address lies."""
        return self._windows.get(window_of(address))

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
        base = (FIRST_GLOBAL_WINDOW + window) * GLOBAL_WINDOW + GLOBAL_WINDOW // 2 + low_bits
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

    def _place_variables(self) -> None:
        """A module's variables keep their addresses and values from one launch to the next."""
        program, values = self.launch.program, self.launch.variables
        self._first_free = len(program.module.scope.names) + len(program.symbols)
        windows = {symbol: n for n, symbol in enumerate(program.module.scope.names.values())}
        fresh = []
        for symbol in program.symbols:
            window = windows.setdefault(symbol, len(windows))
            if isinstance(symbol, Function):
                extents = [Extent(function_name(symbol.name), 0, 0)]
                self._regions[symbol] = self._add_global(
                    "const", np.empty(0, "u1"), extents, window
                )
            elif symbol.space in ("global", "const"):
                if symbol.name not in values:
                    values[symbol.name] = np.zeros(symbol.size, np.uint8)
                    fresh.append(symbol)
                extents = [Extent(source_name(symbol.name), 0, symbol.size)]
                data = values[symbol.name]
                self._regions[symbol] = self._add_global(symbol.space, data, extents, window)
        # A variable that this kernel does not name may be reached through a stored pointer.
        for name, data in values.items():
            other = program.module.scope.names.get(name)
            if isinstance(other, Variable) and other not in self._regions:
                extents = [Extent(source_name(name), 0, other.size)]
                self._regions[other] = self._add_global(other.space, data, extents, windows[other])
        for variable in fresh:
            initial = b"".join(self._initial(text, variable) for text in variable.initial)
            values[variable.name][: len(initial)] = np.frombuffer(initial, np.uint8)

    def _initial(self, text: str, variable: Variable) -> bytes:
        if variable.type.size == 1 and text.isdigit():  # most of any large table
            return bytes([int(text)])
        if (number := literal(text, variable.type)) is not None:
            return number.tobytes()
        found = _POINTER.fullmatch(text)
        symbol = found and self.launch.program.module.scope.find(found[2])
        if not (found and isinstance(symbol, Variable | Function) and symbol in self._regions):
            name = source_name(variable.name)
            message = f"The emulator cannot read `{text}` in the initial value of {name}."
            raise KernelError("unsupported", message)
        address = self.address_of(symbol) + int(found[3] or 0)
        if found[1]:
            byte = int(found[1], 16)
            address = (address & byte) // (byte & -byte)
        return (address % (1 << variable.type.bits)).to_bytes(variable.type.size, "little")

    def _place_arguments(self) -> None:
        arguments = self.launch.arguments
        values = {i: value for i, (_, value) in enumerate(arguments) if isinstance(value, bytes)}
        for memory, buffers in overlapping(arguments):
            starts = {i: start_within(memory, buffer) for i, buffer in buffers.items()}
            extents = [
                Extent(arguments[i][0], starts[i], buffer.data.size, buffer.itemsize)
                for i, buffer in buffers.items()
            ]
            first = min(buffers)
            low_bits = (buffers[first].offset - starts[first]) % ALLOCATION_ALIGNMENT
            region = self._add_global("global", memory, extents, self._first_free + first, low_bits)
            values |= {
                i: (region.base + start).to_bytes(8, "little") for i, start in starts.items()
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
