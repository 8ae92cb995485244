"""mbarrier: a barrier kept in a word of shared memory, behind `cuda::barrier` and `cuda::pipeline`.

The word's layout is the emulator's own: the phase, the arrivals that a phase takes, and those that
this phase still needs. To the race checker, an arrival is an atomic and a wait is a poll.
"""

from functools import partial

import numpy as np

from ptxemu.datatypes import PRED, U32, U64, Array
from ptxemu.instructions.atomic import serially
from ptxemu.instructions.memory import take_space
from ptxemu.machine.access import Port
from ptxemu.machine.group import Group
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Reader, Step
from ptxemu.program.table import opcode

_PHASE, _EXPECTED, _COUNT = 63, 32, (1 << 20) - 1


def _port(d: Decoder, kind: str) -> Port:
    d.need("b64")
    d.take("acquire" if kind == "load" else "release")
    d.take("cta")
    d.instruction.strong, d.instruction.polls = kind != "store", kind == "load"
    return Port(d.instruction, kind, take_space(d, "shared", "shared::cta"), 8, *d.address())


def _arrived(drops: bool, word: int, count: int) -> int:
    phase, expected = word >> _PHASE, ((word >> _EXPECTED) - drops * count) & _COUNT
    pending = (word - count) & _COUNT
    if count and not pending:
        phase, pending = 1 - phase, expected
    return phase << _PHASE | expected << _EXPECTED | pending


def _arrive(group: Group, port: Port, count: Reader, drops: bool = False) -> Array:
    """Each thread's view of the word before its arrival."""
    found = np.zeros((1, 1, 1), np.uint64)
    for part in port.open(group):
        mask, indices = part.pattern.mask, part.pattern.active_indices(part.region, 8)
        old = serially(partial(_arrived, drops), part.items(8), indices, [mask.pick(count(group))])
        found = found | mask.spread(old)
    return found


@opcode("mbarrier")
def mbarrier(d: Decoder) -> Step:
    form = d.need("init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count")
    if form == "pending_count":
        d.need("b64")
        return d.compute(lambda word: word & _COUNT, U32, U64)
    if form in ("init", "inval"):
        port, count = _port(d, "store"), d.source(U32, "0" if form == "inval" else None)
        return lambda group: port.store(group, count(group) * np.uint64(1 << _EXPECTED | 1))
    if form == "test_wait":
        return _test_wait(d)
    d.take("noComplete")
    write, port = d.target(U64), _port(d, "atomic")
    count = d.source(U32, None if d.operands else "1")
    return lambda group: write(group, _arrive(group, port, count, drops=form == "arrive_drop"))


def _test_wait(d: Decoder) -> Step:
    write, port, by_parity = d.target(PRED), _port(d, "load"), d.flag("parity")
    read, shift = (d.source(U32), 0) if by_parity else (d.source(U64), _PHASE)
    return lambda group: write(group, port.load(group) >> _PHASE != (read(group) >> shift) & 1)


def arrive_after_copies(d: Decoder) -> Step:
    """`cp.async.mbarrier.arrive`. Whoever waits for the barrier waits for the thread's copies."""
    d.need("arrive")
    count = d.source(U32, "1" if d.flag("noinc") else "0")
    port = _port(d, "atomic")

    def step(group: Group) -> None:
        _arrive(group, port, count)

    return step
