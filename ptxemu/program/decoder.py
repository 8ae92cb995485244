"""Reads one statement's modifiers and operands on behalf of the function that decodes it.

Every modifier and operand must be asked for. One that is left over makes the statement unsupported.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from ptxemu.datatypes import PRED, TYPES, U32, U64, Array, Type, uniform
from ptxemu.machine.special import SPECIAL_REGISTERS
from ptxemu.program.instruction import Instruction, Reader, Step, Writer
from ptxemu.syntax.literals import integer, literal
from ptxemu.syntax.tree import Function, Named, Register, Statement, Unsupported, Variable

if TYPE_CHECKING:
    from ptxemu.machine.group import Group

_SUM = re.compile(r"([^+-]+)(?:\+?(-?\w+))?")
_READINGS = re.compile(r"%(clock|globaltimer|n?smid|n?warpid|gridid|pm\d)")
_CARRY = Register(-1, U32)


class Decoder:
    def __init__(
        self,
        statement: Statement,
        instruction: Instruction,
        symbols: dict[Variable | Function, None],
    ) -> None:
        self.name, *self.modifiers = statement.opcode.split(".")
        self.operands = list(statement.operands)
        self.instruction = instruction
        self._scope = statement.scope
        self._symbols = symbols  # those that the program uses, in order

    # Modifiers

    def take(self, *options: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in options:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def flag(self, modifier: str) -> bool:
        return self.take(modifier) is not None

    def need(self, *options: str) -> str:
        if (modifier := self.take(*options)) is None:
            raise Unsupported(f"it knows this instruction only with .{', .'.join(options)}")
        return modifier

    def type(self, *options: str) -> Type:
        return TYPES[self.need(*options)]

    def finish(self) -> None:
        if self.modifiers:
            raise Unsupported(f"it does not know the modifier .{self.modifiers[0]} here")
        if self.operands:
            raise Unsupported(f"it does not know what the operand {self.operands[0]} does here")

    # Operands: each method takes the next one, unless it is given the text.

    def next(self) -> str:
        if not self.operands:
            raise Unsupported("an operand is missing")
        return self.operands.pop(0)

    def vector(self, length: int | None = None) -> list[str]:
        """The parts of `{a, b}` or `(a, b)`. Any other operand is a vector of one."""
        parts = [part for part in self.next().strip("{}()").split(",") if part]
        if length is not None and len(parts) != length:
            raise Unsupported(f"it expects {length} registers where there are {len(parts)}")
        return parts

    def constant(self) -> int:
        text = self.next()
        if (value := integer(text)) is None:
            raise Unsupported(f"{text} must be a constant")
        return value

    def find(self, name: str) -> Named:
        named = self._scope.find(name)
        if named is None and name.startswith("%envreg"):
            raise Unsupported("a sync of the whole grid needs a cooperative launch")
        if named is None and _READINGS.match(name):
            raise Unsupported(f"only a real GPU can tell the value of {name}")
        if named is None:
            raise Unsupported(f"it does not know what {name} is")
        if isinstance(named, Variable | Function):
            self._symbols[named] = None
        return named

    def register(self, text: str) -> Register | None:
        named = self._scope.find(text)
        return named if isinstance(named, Register) else None

    def source(self, type: Type, text: str | None = None) -> Reader:
        text = text or self.next()
        if register := self.register(text):
            return self._reader(register, type)
        if text[0] == "!" and type is PRED:
            read = self.source(PRED, text[1:])
            return lambda group: ~read(group)
        self.instruction.sources.append(None)
        if (value := literal(text, type)) is not None:
            self.instruction.literals.append(value)
            return lambda group: value
        if text in SPECIAL_REGISTERS:
            return lambda group: group.batch.special(text).astype(type.dtype, copy=False)
        symbol, offset = self._symbol(text)
        return lambda group: uniform(group.address_of(symbol) + offset, "u8").astype(type.dtype)

    def sources(self, type: Type, length: int | None = None) -> list[Reader]:
        return [self.source(type, text) for text in self.vector(length)]

    def target(self, type: Type, text: str | None = None) -> Writer:
        text = text or self.next()
        if text == "_":
            self.instruction.targets.append(None)
            return lambda group, value: None
        if not (register := self.register(text)):
            raise Unsupported(f"{text} is not a register")
        return self._writer(register, type)

    def targets(self, type: Type, length: int | None = None) -> list[Writer]:
        return [self.target(type, text) for text in self.vector(length)]

    def target_pair(self, first: Type, second: Type) -> list[Writer]:
        """The one or two targets of `a|b`."""
        return list(map(self.target, (first, second), self.next().split("|")))

    def carry_in(self) -> Reader:
        return self._reader(_CARRY, U32)

    def carry_out(self) -> Writer:
        return self._writer(_CARRY, U32)

    def address(self) -> tuple[Reader | Variable, int]:
        """The base and the offset of `[base + offset]`."""
        text = self.next()
        if not (text[0] == "[" and (found := _SUM.fullmatch(text[1:-1]))):
            raise Unsupported(f"{text} is not an address")
        offset = self._offset(found[2])
        self.instruction.addresses.append(register := self.register(found[1]))
        self.instruction.address = register, offset
        if register:
            self.instruction.reads.add(register)
            slot = register.slot
            return (lambda group: group.registers[slot]), offset
        if (value := literal(found[1], U64)) is not None:
            return (lambda group: value), offset
        variable = self.find(found[1])
        if not isinstance(variable, Variable):
            raise Unsupported(f"{found[1]} is not a variable")
        self.instruction.address = variable, offset
        return variable, offset

    def compute(self, function: Callable[..., Array], result: Type, *types: Type) -> Step:
        """The step `target = function(*sources)`."""
        write = self.target(result)
        readers = [self.source(type) for type in types]
        if len(readers) == 1:
            (a,) = readers
            return lambda group: write(group, function(a(group)))
        if len(readers) == 2:
            a, b = readers
            return lambda group: write(group, function(a(group), b(group)))
        return lambda group: write(group, function(*[read(group) for read in readers]))

    def _offset(self, text: str | None) -> int:
        if (offset := integer(text or "0")) is None:
            raise Unsupported(f"the offset {text} must be a constant")
        return offset

    def _symbol(self, text: str) -> tuple[Variable | Function, int]:
        found = _SUM.fullmatch(text)
        symbol = self.find(found[1] if found else text)
        if not (found and isinstance(symbol, Variable | Function)):
            raise Unsupported(f"{text} has no value")
        return symbol, self._offset(found[2])

    def _check_fit(self, register: Register, type: Type) -> None:
        if register.type.size < type.size or (register.type is PRED) != (type is PRED):
            raise Unsupported(f"a .{register.type.name} register cannot hold a .{type.name}")

    def _reader(self, register: Register, type: Type) -> Reader:
        self._check_fit(register, type)
        self.instruction.reads.add(register)
        self.instruction.sources.append(register)
        slot, dtype = register.slot, type.dtype
        if register.type.size > type.size:
            whole, low = register.type.unsigned.dtype, type.unsigned.dtype
            return lambda group: group.registers[slot].view(whole).astype(low).view(dtype)

        def read(group: Group) -> Array:
            value = group.registers[slot]
            return value if value.dtype is dtype else value.view(dtype)

        return read

    def _writer(self, register: Register, type: Type) -> Writer:
        """A value of another NumPy type is converted to `type`; integers wrap."""
        self._check_fit(register, type)
        self.instruction.writes.add(register)
        self.instruction.targets.append(register)
        slot, dtype = register.slot, type.dtype

        def write(group: Group, value: Array) -> None:
            group.registers[slot] = value if value.dtype is dtype else value.astype(dtype)

        def extend(group: Group, value: Array) -> None:
            value = value.astype(dtype, copy=False)
            bits = value if type.signed else value.view(type.unsigned.dtype)
            group.registers[slot] = bits.astype(register.type.unsigned.dtype)

        return write if register.type.size == type.size else extend
