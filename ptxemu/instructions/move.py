"""mov, with packing and unpacking, and the conversions between address spaces."""

import numpy as np

from ptxemu.datatypes import BITS, INTEGERS, PRED, TYPES, U64, Type, join, split, stack
from ptxemu.machine.group import Group
from ptxemu.machine.regions import GENERIC_BASE, GLOBAL_WINDOW
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Step
from ptxemu.program.table import opcode
from ptxemu.syntax.tree import Unsupported

SPACES = (
    "global",
    "shared",
    "shared::cta",
    "shared::cluster",
    "local",
    "const",
    "param",
    "param::entry",
    "param::func",
)


@opcode("mov")
def move(d: Decoder) -> Step:
    type = d.type("pred", *BITS, *INTEGERS, "f32", "f64")
    packs = [operand.startswith("{") for operand in d.operands]
    if packs == [False, True]:
        write, parts = d.target(type.unsigned), d.vector()
        readers = [d.source(_piece(type, parts), text) for text in parts]
        bits = type.unsigned.dtype
        return lambda group: write(group, join(stack([read(group) for read in readers]), bits))
    if packs == [True, False]:
        return _unpack(d, type)
    write, read = d.target(type), d.source(type)
    return lambda group: write(group, read(group))


def _piece(type: Type, parts: list[str]) -> Type:
    if len(parts) not in (1, 2, 4) or type.size < len(parts):
        raise Unsupported(f"a .{type.name} does not have {len(parts)} parts")
    return TYPES[f"b{type.bits // len(parts)}"]


def _unpack(d: Decoder, type: Type) -> Step:
    parts = d.vector()
    piece, read = _piece(type, parts), d.source(type)
    writers = [d.target(piece, text) for text in parts]

    def step(group: Group) -> None:
        pieces = split(read(group), piece.dtype)
        for index, write in enumerate(writers):
            write(group, pieces[..., index])

    return step


@opcode("cvta")
def convert_address(d: Decoder) -> Step:
    d.need("u64")
    base = GENERIC_BASE.get(d.need(*SPACES).partition("::")[0], 0)
    shift = np.uint64(-base % 2**64 if d.flag("to") else base)
    return d.compute(lambda address: address + shift if base else address, U64, U64)


@opcode("isspacep")
def is_in_space(d: Decoder) -> Step:
    space = d.need("global", "shared", "shared::cta", "shared::cluster", "local").partition("::")[0]
    if space == "global":
        return d.compute(lambda address: address >= 3 * GLOBAL_WINDOW, PRED, U64)
    return d.compute(lambda address: address - GENERIC_BASE[space] < GLOBAL_WINDOW, PRED, U64)
