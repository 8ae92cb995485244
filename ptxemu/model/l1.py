"""L1, which is also shared memory. It serves one wavefront in a cycle: a word from each bank."""

import numpy as np

from ptxemu.costs import WORD
from ptxemu.datatypes import Array
from ptxemu.model.card import Card
from ptxemu.model.work import SPACES, Work, width_of

NAME, CONSTANT = "L1 and shared memory", "constant cache"


def demand(work: Work, card: Card) -> dict[str, Array]:
    l1, constant = np.zeros((2, len(work.runs)))
    for number, op in enumerate(work.code.ops):
        runs = work.runs[number]
        if op.name in ("SHFL", "MATCH", "REDUX"):
            l1[number] = runs * card.shuffle
        elif op.name == "LDC":  # one address at a time
            constant[number] = max(work.requests(number, "const").words, runs) * card.constant
        elif op.name in ("LDL", "STL") and not work.shares[number]:  # a spill
            l1[number] = runs * max(width_of(op) // WORD, 1) * card.l1_wavefront
        elif op.name in SPACES and runs:
            costs = _cached(work, number, card), _shared(work, number, card)
            l1[number] = max(costs) if op.name == "LDGSTS" else sum(costs)
    return {NAME: l1, CONSTANT: constant}


def _cached(work: Work, number: int, card: Card) -> float:
    """A request to global or local memory needs its lines looked up, and its banks read."""
    asked = work.requests(number, "local" if "local" in work.shares[number] else "global")
    writes = work.code.ops[number].name in ("STG", "ST")  # which hold L1 until the link takes them
    line = card.link["write_line"] if writes else card.l1_line
    return max(asked.wavefronts * card.l1_wavefront, asked.lines * line)


def _shared(work: Work, number: int, card: Card) -> float:
    asked, opcode = work.requests(number, "shared"), work.code.ops[number].opcode
    if not (asked.count and asked.rounds) or "POPC" in opcode:  # lanes that add 1 go together
        return asked.wavefronts * card.l1_wavefront
    if "CAST" not in opcode:
        return asked.rounds * card.l1_wavefront
    # Shared memory cannot add floats, so the assembler writes a loop of load, add and swap.
    return asked.rounds * card.shared_retry
