"""What the mean block of a launch does, for each instruction of the machine code."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.model.code import Code, Op, Stretch, count_runs
from ptxemu.model.requests import Requests, Sites, tally
from ptxemu.model.sampling import Sample

SPACES = {
    **dict.fromkeys(["LDG", "STG", "ATOMG", "REDG"], ("global",)),
    **dict.fromkeys(["LDS", "STS", "LDSM", "STSM", "ATOMS"], ("shared",)),
    **dict.fromkeys(["LD", "ST", "ATOM", "RED", "LDGSTS"], ("global", "shared")),
    **dict.fromkeys(["LDL", "STL"], ("local",)),
    "LDC": ("const",),
}


def width_of(op: Op) -> int:
    """Bytes that each lane moves."""
    bits = re.search(r"\.[US]?(8|16|64|128)\b", op.opcode)
    return int(bits[1]) // 8 if bits else 4


@dataclass
class Work:
    code: Code
    sample: Sample
    kernel: Stretch
    runs: Array  # of each SASS instruction, by all warps of the mean block
    sites: Sites
    shares: list[dict[str, float]]  # each instruction's part of its PTX instruction's requests

    @classmethod
    def of(cls, code: Code, sample: Sample) -> "Work":
        kernel, runs = count_runs(code, sample), np.zeros(len(code.ops))
        for stretch in kernel.leaves():
            runs[stretch.ops] = stretch.runs[: sample.spread].sum() / sample.spread
        widths = {
            op.source: width_of(op)
            for op, ran in zip(code.ops, runs, strict=True)
            if ran and op.name in ("LDS", "STS") and op.source is not None
            if code.opcodes[op.source].startswith(("ld.", "st."))
        }
        sites = tally(sample, widths)
        return cls(code, sample, kernel, runs, sites, _shares(code, runs, sites, set(widths)))

    def requests(self, number: int, space: str) -> Requests:
        """What one SASS instruction asks of one space."""
        asked, source = Requests(), self.code.ops[number].source
        if source is not None and (share := self.shares[number].get(space)):
            asked.add(self.sites[source, space], share)
        return asked


def _shares(code: Code, runs: Array, sites: Sites, mergeable: set[int]) -> list[dict[str, float]]:
    copies: dict[tuple[int, str], list[int]] = defaultdict(list)
    for number, op in enumerate(code.ops):
        if op.name == "LDS" and code.opcodes[op.source or 0].startswith(("atom", "red")):
            continue  # the swap that follows it stands for the whole atomic
        for space in SPACES.get(op.name, ()):
            if op.source is not None and (op.source, space) in sites and runs[number]:
                copies[op.source, space].append(number)
    shares: list[dict[str, float]] = [{} for _ in code.ops]
    for (source, space), numbers in copies.items():
        total = runs[numbers].sum()
        if space == "shared" and source in mergeable:  # fewer requests may do the same work
            total = max(total, sites[source, space].count)
        for number in numbers:
            shares[number][space] = runs[number] / total
    return shares
