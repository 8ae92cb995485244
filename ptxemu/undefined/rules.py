"""How undefined bits pass through an instruction that only computes.

The plain rule is that one undefined bit spoils the whole result. The others are for instructions
that a compiler uses to pick the defined part out of a register, or one register out of two.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import FLOATS, PRED, TYPES, UNITS, Array, join, split, squeezed
from ptxemu.program.instruction import Instruction
from ptxemu.syntax.tree import Register
from ptxemu.undefined.marks import Mark, either, extremes, origin_of, partly, wholly

if TYPE_CHECKING:
    from ptxemu.machine.group import Group

Inputs = dict[Register, Mark]
Outputs = dict[Register, Mark | None]
Rule = Callable[["Group", Instruction, Inputs], Outputs]

# In these, a bit of the result depends on at most one bit of each operand. The number says how
# many operands are such data; the rest say where the bits go.
_BITWISE = {
    **dict.fromkeys(("mov", "and", "or", "xor", "not", "lop3", "selp", "brev"), 4),
    **dict.fromkeys(("shf", "prmt", "bfi", "slct"), 2),
    **dict.fromkeys(("shl", "shr", "bfe", "szext", "cvt"), 1),
}


@cache
def rule_for(opcode: str) -> Rule:
    name, *modifiers = opcode.split(".")
    types = [modifier for modifier in modifiers if modifier in TYPES]
    on_integers = not any(type in FLOATS for type in types)
    if name == "cvt":
        if on_integers and "sat" not in modifiers:
            return _bitwise
        return _spoil if "pack" in modifiers else _convert
    if name in _BITWISE:
        return _bitwise
    if types and types[-1].endswith("x2"):
        return partial(_in_parts, 2)
    if name[0] == "v" and name[-1] in "24" and "add" not in modifiers:
        return partial(_in_parts, 4 // int(name[-1]))
    if not on_integers or {"sat", "cc"} & {*modifiers}:
        return _spoil
    if name == "setp" and len(modifiers) == 2:
        return _compare
    if name in ("add", "sub"):
        return _sum
    return _product if name in ("mul", "mad") and "hi" not in modifiers else _spoil


def _spoil(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    origin = origin_of(inputs.values())
    return {register: wholly(register.type, origin) for register in instruction.writes}


def _in_parts(size: int, group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """For numbers of `size` bytes that are packed in a register."""
    if any(register.type is PRED for register in inputs):
        return _spoil(group, instruction, inputs)
    bits = reduce(np.bitwise_or, (mark.bits for mark in inputs.values()))
    spoilt, origin = split(bits, UNITS[size]) != 0, origin_of(inputs.values())
    if instruction.name == "setp":  # a predicate for each part
        pairs = zip(instruction.targets, np.moveaxis(spoilt, 3, 0), strict=False)
        return {target: wholly(PRED, origin * part) for target, part in pairs if target}
    mark = Mark(join(-spoilt.astype(UNITS[size]), bits.dtype), origin)
    return dict.fromkeys(instruction.writes, mark)


def _convert(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """The source may be the low part of a register, and two sources fill a half each."""
    source, (target,) = TYPES[instruction.opcode.rpartition(".")[2]], instruction.writes
    places = (0xFFFF_0000, 0xFFFF) if len(instruction.sources) == 2 else (None,)
    result = None
    for register, place in zip(instruction.sources, places, strict=True):
        if register and (mark := inputs.get(register)):
            used = wholly(target.type, mark.origin * (mark.bits.astype(UNITS[source.size]) != 0))
            result = either(result, Mark(used.bits & place, used.origin) if place else used)
    return {target: result}


def _sum(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """An undefined bit spoils its own place, and those that a carry from it can reach."""
    carried = _bitwise(group, instruction, inputs)
    return {target: reduce(either, inputs.values(), mark) for target, mark in carried.items()}


def _product(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """The bits below the lowest undefined one are sound, and so is a product with zero."""
    (target,), result = instruction.writes, None
    for place, register in enumerate(instruction.sources):
        if register and (mark := inputs.get(register)):
            bits = mark.bits.astype(UNITS[target.type.size])
            is_factor = instruction.name in ("mul", "mad") and place < 2
            if is_factor and (other := instruction.sources[1 - place]):
                bits = bits * (
                    _raw(extremes(group.registers[other.slot], inputs.get(other))[1]) != 0
                )
            result = either(result, partly(bits | -bits, mark.origin))
    return {target: result}


def _compare(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """A comparison of integers is sound if the defined bits settle it."""
    assert instruction.compared
    corners = [trial for _, trial in _corners(group, instruction, inputs)]
    ranges = []
    for read in instruction.compared:
        clear, full = read(corners[0]), read(corners[-1])
        sign = (clear ^ full) & np.iinfo(clear.dtype).min  # set, it makes the number less
        ranges.append((clear | sign, full & ~sign))
    (a, a_most), (b, b_most) = ranges
    test = instruction.opcode.split(".")[1]
    if test in ("eq", "ne"):
        unknown = (a ^ a_most) | (b ^ b_most)
        doubtful = (unknown != 0) & ((a ^ b) & ~unknown == 0)
    elif test in ("lt", "ge", "lo", "hs"):
        doubtful = (a < b_most) != (a_most < b)
    else:
        doubtful = (a <= b_most) != (a_most <= b)
    mark = wholly(PRED, origin_of(inputs.values()) * squeezed(doubtful))
    return dict.fromkeys(instruction.writes, mark)


def _bitwise(group: Group, instruction: Instruction, inputs: Inputs) -> Outputs:
    """Try each operand's undefined bits both ways, and see which bits of the result change."""
    if instruction.name == "mov" and len(instruction.sources) == len(instruction.targets) == 1:
        ((source, mark),) = inputs.items()
        if all(target.type.size == source.type.size for target in instruction.writes):
            return dict.fromkeys(instruction.writes, mark)
    step, results = instruction.action, {}
    assert callable(step)
    for corner, trial in _corners(group, instruction, inputs):
        step(trial)
        results[corner] = trial.registers
    steering = instruction.sources[_BITWISE.get(instruction.name, 2) :]
    astray = origin_of(inputs.get(register) for register in steering if register)
    outputs: Outputs = {}
    for target in instruction.writes:
        outputs[target] = wholly(target.type, astray)
        for place, mark in enumerate(inputs.values()):
            changes = (
                _raw(registers[target.slot])
                ^ _raw(results[*corner[:place], 1, *corner[place + 1 :]][target.slot])
                for corner, registers in results.items()
                if not corner[place]
            )
            changed = squeezed(reduce(np.bitwise_or, changes))
            outputs[target] = either(outputs[target], partly(changed, mark.origin))
    return outputs


def _corners(
    group: Group, instruction: Instruction, inputs: Inputs
) -> Iterator[tuple[tuple[int, ...], Group]]:
    """Scratch groups, for each way of clearing (0) or setting (1) each input's undefined bits."""
    values = {register.slot: group.registers[register.slot] for register in instruction.reads}
    ends = {register.slot: extremes(values[register.slot], m) for register, m in inputs.items()}
    for corner in itertools.product((0, 1), repeat=len(inputs)):
        chosen = {slot: ends[slot][end] for slot, end in zip(ends, corner, strict=True)}
        yield corner, replace(group, registers=values | chosen)


def _raw(value: Array) -> Array:
    return value.view(UNITS[value.itemsize])
