"""Finds whether what some loads return can change a kernel's addresses or branches."""

import re
from collections import defaultdict
from collections.abc import Collection

from ptxemu.program.linker import Program
from ptxemu.syntax.parser import parse_body

_REGISTER = re.compile(r"%[\w$]+")
_STORES = ("st", "red", "atom", "cp", "wmma.store")
MEMORY = "what the block has stored for itself"


def products_steer(program: Program) -> bool:
    """Whether what the tensor cores make can change an address or a branch."""
    return steers(program, {i.number for i in program.instructions if "mma" in i.name})


def messages_steer(program: Program) -> bool:
    """Whether what reaches a warp through shared memory can, other than by way of those."""
    stores = (i for i in program.instructions if i.opcode.startswith(_STORES))
    return steers(program, {i.number for i in stores if ".shared" in i.opcode}, past_mma=False)


def steers(program: Program, loads: Collection[int], past_mma: bool = True) -> bool:
    """`loads` are numbers of instructions. The order of the code is ignored, which errs on the side
    of yes. Shared memory, local memory and the parameters of calls count as one variable."""
    flows: dict[str, set[str]] = defaultdict(set)
    steering: set[str] = set()
    affected: list[str] = []
    statements = (s for f in program.routines for s in parse_body(f, program.module).statements)
    for number, statement in enumerate(statements):
        opcode, operands = statement.opcode, statement.operands
        addresses = [o for o in operands if o.startswith("[")]
        values = [set(_REGISTER.findall(o)) for o in operands if not o.startswith("[")]
        steering.update(_REGISTER.findall(" ".join(addresses)))
        if statement.guard and (addresses or opcode.startswith(("bra", "ret", "exit", "call"))):
            steering.add(statement.guard.lstrip("!"))
        made = values.pop(0) if values and not operands[0].startswith("[") else set()
        used, counts = set().union(*values), opcode.startswith("mbarrier")
        if addresses and (".global" not in opcode or opcode.startswith("cp")) and not counts:
            if opcode.startswith(_STORES):
                made = made | {MEMORY}
            elif not (opcode.startswith("ld.param") and program.kernel.name in addresses[0]):
                used.add(MEMORY)
        for name in used if past_mma or "mma" not in opcode else ():
            flows[name] |= made
        if number in loads:
            affected += made
    while affected:
        if (name := affected.pop()) in steering:
            return True
        affected += flows.pop(name, ())
    return False
