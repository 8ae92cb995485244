"""Branches, calls, returns and traps."""

from ptxemu.datatypes import U32, U64
from ptxemu.instructions.memory import do_nothing
from ptxemu.instructions.runtime import RUNTIME
from ptxemu.machine.group import Group
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Branch, Call, Return, Step
from ptxemu.program.table import opcode
from ptxemu.syntax.names import function_name
from ptxemu.syntax.tree import BranchTargets, Function, Label, Unsupported, Variable


def _label(d: Decoder, name: str) -> int:
    if not isinstance(label := d.find(name), Label):
        raise Unsupported(f"{name} is not a label")
    return label.index


@opcode("bra")
def branch(d: Decoder) -> Branch:
    d.flag("uni")
    return Branch([_label(d, d.next())])


@opcode("brx")
def branch_by_index(d: Decoder) -> Branch:
    d.need("idx")
    d.flag("uni")
    index, table = d.source(U32), d.find(d.next())
    if not isinstance(table, BranchTargets):
        raise Unsupported("its second operand is not a list of labels")
    return Branch([_label(d, name) for name in table.labels], index)


def _parameters(d: Decoder) -> list[Variable]:
    names = d.vector() if d.operands and d.operands[0].startswith("(") else []
    variables = [named for named in map(d.find, names) if isinstance(named, Variable)]
    if len(variables) != len(names):
        raise Unsupported("it passes arguments only in .param variables")
    return variables


@opcode("call")
def call(d: Decoder) -> Call | Step:
    d.flag("uni")
    results, name, arguments = _parameters(d), d.next(), _parameters(d)
    if d.register(name):
        d.next()  # the prototype, or the list of possible callees
        return Call(d.source(U64, name), arguments, results)
    if not isinstance(function := d.find(name), Function):
        raise Unsupported(f"{name} is not a function")
    if function.body is not None:
        return Call(function, arguments, results)
    if name not in RUNTIME:
        raise Unsupported(f"it does not have the function `{function_name(name)}`")
    instruction = d.instruction
    return lambda group: RUNTIME[name](group, instruction, arguments, results)


@opcode("ret", "exit")
def leave(d: Decoder) -> Return:
    d.flag("uni")
    return Return(whole_thread=d.name == "exit")


@opcode("trap")
def trap(d: Decoder) -> Step:
    instruction = d.instruction

    def step(group: Group) -> None:
        raise group.fault("launch", instruction, "ran `trap`, which stops the kernel.")

    return step


@opcode("nanosleep")
def sleep(d: Decoder) -> Step:
    d.source(d.type("u32"))
    return do_nothing
