"""The schedulers and the arithmetic pipes. An SM has four schedulers, each with its own pipes.

A scheduler issues one warp's instruction in a cycle. A pipe with fewer than 32 lanes then needs
several cycles before it can take the next.
"""

import math
import re
from collections import defaultdict

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.model.card import Card
from ptxemu.model.code import Op
from ptxemu.model.work import Work

SCHEDULERS = 4

# From the instruction set tables of NVIDIA's binary utilities and Nsight Compute's list of pipes.
_MEMBERS = {
    "fp32": "FFMA FADD FMUL",
    "fp16": "HFMA2 HADD2 HMUL2",
    "fp64": "DFMA DADD DMUL DSETP",
    "multiply": "IMAD IMUL IDP",
    "logic": "IADD3 LOP3 SHF LEA ISETP FSETP SEL FSEL FMNMX IMNMX VIMNMX VIADDMNMX PRMT IABS "
    "PLOP3 MOV SGXT BMSK I2FP F2FP FSET HSETP2 HMNMX2 VABSDIFF VABSDIFF4 P2R R2P",
    "special": "MUFU I2F F2I F2F FRND POPC FLO BREV FCHK",
    "tensor": "HMMA IMMA",
    "tensor_fp64": "DMMA",
}
PIPE_OF = {name: pipe for pipe, names in _MEMBERS.items() for name in names.split()}
UNIT_OF = {
    "fp32": "FP32",
    "fp16": "FP16",
    "fp64": "FP64",
    "multiply": "integer multiply",
    "logic": "integer and logic",
    "special": "special functions",
    "tensor": "tensor cores",
    "tensor_fp64": "tensor cores",
}


def demand(work: Work, card: Card) -> dict[str, Array]:
    """Unit -> the cycles of an SM that each instruction takes from it."""
    units: dict[str, Array] = defaultdict(lambda: np.zeros(len(work.runs)))
    kept: dict[int, str] = {}
    for number, op in enumerate(work.code.ops):
        per_scheduler = work.runs[number] / SCHEDULERS
        cycles, kept = _operand_cycles(op, kept)
        units["issue"][number] = per_scheduler * cycles
        if pipe := PIPE_OF.get(op.name):
            units[UNIT_OF[pipe]][number] = per_scheduler * card.pipe_cost[pipe] * _size(op)
        elif op.name == "BAR":
            units["barriers"][number] = work.runs[number] * card.barrier_per_warp
    return units


def _size(op: Op) -> float:
    """Its work, in units of the instruction that the pipe was measured with."""
    if op.name == "IMAD":
        return 2 if ".WIDE" in op.opcode or ".HI" in op.opcode else 1
    if not op.name.endswith("MMA"):
        return 1
    shape = op.opcode.split(".")[1]
    if op.name == "DMMA":
        return math.prod(map(int, re.findall(r"\d+", shape))) / (8 * 8 * 4)
    sides = re.fullmatch(r"(16|8)(8)(\d+)", shape)
    depth = 32 if op.name == "IMMA" else 8 if "TF32" in op.opcode else 16
    return int(sides[1]) * int(sides[3]) / (16 * depth) if sides else 1


def _operand_cycles(op: Op, kept: dict[int, str]) -> tuple[int, dict[int, str]]:
    """Even and odd registers are two banks, and three operands from one take a second cycle. An
    operand marked `.reuse` is kept for the next instruction, which need not read it again."""
    sources = list(enumerate(op.operands.split(",")[1:]))
    found = [(slot, re.search(r"\bR(\d+)(\.reuse)?", text)) for slot, text in sources]
    read = {int(match[1]) for slot, match in found if match and kept.get(slot) != match[1]}
    conflict = op.name == "FFMA" and len(read) == 3 and len({r % 2 for r in read}) == 1
    return 1 + conflict, {slot: match[1] for slot, match in found if match and match[2]}
