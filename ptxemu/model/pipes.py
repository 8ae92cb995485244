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
ISSUE, REGISTERS = "issue", "register reads"

# From the instruction set tables of NVIDIA's binary utilities and Nsight Compute's list of pipes.
_MEMBERS = {
    "fp32": "FFMA FADD FMUL",
    "fp16": "HFMA2 HADD2 HMUL2",
    "fp64": "DFMA DADD DMUL DSETP",
    "multiply": "IMAD IMUL IDP VIADD",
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
SCHEDULER_UNITS = {ISSUE, REGISTERS, *UNIT_OF.values()}


def demand(work: Work, card: Card) -> dict[str, Array]:
    """Unit -> the cycles of an SM that each instruction takes from it."""
    units: dict[str, Array] = defaultdict(lambda: np.zeros(len(work.runs)))
    kept: dict[int, str] = {}
    reads = np.zeros((len(work.runs), 2))
    for number, op in enumerate(work.code.ops):
        per_scheduler = work.runs[number] / SCHEDULERS
        units[ISSUE][number] = per_scheduler
        if pipe := PIPE_OF.get(op.name):
            reads[number], kept = _register_reads(op, kept)
            units[UNIT_OF[pipe]][number] = per_scheduler * card.pipe_cost[pipe] * _size(op)
        elif op.name == "BAR":
            units["barriers"][number] = work.runs[number] * card.barrier_per_warp
    for ops in (stretch.ops for stretch in work.kernel.leaves()):
        busier_bank = reads[ops].sum(axis=0).argmax()
        units[REGISTERS][ops] = reads[ops, busier_bank] * work.runs[ops] / SCHEDULERS
    return units


def slowdown(work: Work, card: Card) -> float:
    """A card can lower its clock for a kernel that uses the tensor cores."""
    ran = (op for op, runs in zip(work.code.ops, work.runs, strict=True) if runs)
    return card.tensor_slowdown if any(PIPE_OF.get(op.name) == "tensor" for op in ran) else 1.0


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


def _register_reads(op: Op, kept: dict[int, str]) -> tuple[list[int], dict[int, str]]:
    """Even and odd registers are two banks, each of which gives one operand in a cycle (Huerta and
    others, "Analyzing modern NVIDIA GPU cores", 2025). An operand marked `.reuse` is kept, and the
    next instruction need not read it again."""
    read: set[int] = set()
    keeps = {}
    operands = [text for text in op.operands.split(",") if not re.fullmatch(r" ?!?U?P\w", text)]
    for slot, text in enumerate(operands if "SETP" in op.name else operands[1:]):
        if found := re.search(r"\bR(\d+)\|?(\.reuse)?", text):
            pair = op.name[0] == "D" or (".WIDE" in op.opcode and slot == 2)
            if kept.get(slot) != found[1]:
                read.update(range(int(found[1]), int(found[1]) + 1 + pair))
            if found[2]:
                keeps[slot] = found[1]
    return [sum(register % 2 == bank for register in read) for bank in (0, 1)], keeps
