"""mbarrier: a barrier kept in a word of shared memory, which counts arrivals and bytes.

To the race checker, an arrival is an atomic and a wait is a poll.
"""

import numpy as np

from ptxemu.datatypes import PRED, U32, U64, WARP, Array, uniform
from ptxemu.instructions.memory import take_space
from ptxemu.machine.access import Part, Port
from ptxemu.machine.group import Group
from ptxemu.machine.mbarriers import COUNT, PHASE, Place, fresh_words, places_of
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Reader, Step
from ptxemu.program.table import opcode

_ZERO = uniform(0, np.int64)
_ARRIVALS, _WAITS = ("arrive", "arrive_drop"), ("test_wait", "try_wait")


def _port(d: Decoder, kind: str) -> Port:
    d.need("b64")
    d.take("acquire" if kind == "load" else "release", "relaxed")
    d.take("cta", "cluster")
    d.instruction.strong, d.instruction.polls = kind != "store", kind == "load"
    space = take_space(d, "shared", "shared::cta", "shared::cluster")
    return Port(d.instruction, kind, space, 8, *d.address())


def _update(group: Group, port: Port, arrivals: Array, nbytes: Array, drops: bool = False) -> Array:
    """Each thread's view of the word before its turn."""
    batch, found = group.batch, np.zeros((1, 1, 1), np.uint64)
    if batch.shortcuts and batch.shortcuts.unwaited:
        return found
    for part in port.open(group):
        if batch.shortcuts:
            found = found | _update_at_once(group, part, arrivals, nbytes, drops)
            continue
        mask, words, last = part.pattern.mask, [], None
        counts = (mask.pick(each).tolist() for each in (arrivals, nbytes))
        for position, place, count, announced in zip(
            mask.positions.tolist(), places_of(part), *counts, strict=True
        ):
            turn = position // WARP, place, batch.mbarriers.phases.get(place)
            if batch.launch.program.is_hopper and turn != last:
                last, thread = turn, batch.thread_at(position)
                batch.mbarriers.require(place, group, port.instruction, thread)
                for observer in batch.observers:
                    observer.on_arrival(port.instruction, thread, place)
            words.append(batch.mbarriers.update(place, count, announced, drops))
        found = found | mask.spread(np.array(words, np.uint64))
    return found


def _update_at_once(group: Group, part: Part, arrivals: Array, nbytes: Array, drops: bool) -> Array:
    """All the threads at one mbarrier take a single turn."""
    region, mask = part.region, part.pattern.mask
    items, which = part.pattern.memo(
        ("mbarriers", region.stride),
        lambda pattern: np.unique(pattern.active_indices(region, 8), return_inverse=True),
    )
    counts = (np.bincount(which, mask.pick(each)).astype(int) for each in (arrivals, nbytes))
    words = [
        group.batch.mbarriers.update(Place(region, *divmod(at, region.stride)), n, size, drops)
        for at, n, size in np.column_stack([items * 8 + part.offset, *counts]).tolist()
    ]
    return mask.spread(np.array(words, np.uint64)[which])


@opcode("mbarrier")
def mbarrier(d: Decoder) -> Step:
    form = d.need("init", "inval", *_ARRIVALS, *_WAITS, "expect_tx", "complete_tx", "pending_count")
    if form == "pending_count":
        d.need("b64")
        return d.compute(lambda word: word & COUNT, U32, U64)
    if form in ("init", "inval"):
        return _initialise(_port(d, "store"), d.source(U32, "0" if form == "inval" else None))
    if form in _WAITS:
        return _wait(d)
    if form not in _ARRIVALS:
        port, nbytes, sign = _port(d, "atomic"), d.source(U32), 1 if form == "expect_tx" else -1

        def step(group: Group) -> None:
            _update(group, port, _ZERO, sign * nbytes(group).astype(np.int64))

        return step
    d.take("noComplete")
    expects, drops = d.flag("expect_tx"), form == "arrive_drop"
    write, port = d.target(U64), _port(d, "atomic")
    count = d.source(U32, None if d.operands and not expects else "1")
    announced = d.source(U32, None if expects else "0")
    return lambda group: write(group, _update(group, port, count(group), announced(group), drops))


def _initialise(port: Port, count: Reader) -> Step:
    def step(group: Group) -> None:
        words = fresh_words(count(group))
        for part in port.open(group, values=words):
            part.write(words)
            group.batch.mbarriers.initialise(part)

    return step


def _wait(d: Decoder) -> Step:
    write, port, by_parity = d.target(PRED), _port(d, "load"), d.flag("parity")
    read, shift = (d.source(U32), 0) if by_parity else (d.source(U64), PHASE)
    del d.operands[:1]  # how long `try_wait` may sleep

    def step(group: Group) -> None:
        unwaited = bool(group.batch.shortcuts and group.batch.shortcuts.unwaited)
        result = uniform(unwaited, bool)
        for part in () if unwaited else port.open(group):
            mask = part.pattern.mask
            over = part.read(8) >> PHASE != (read(group) >> shift) & 1
            result = np.where(mask.bits, over, result)
            group.batch.mbarriers.note_test(group, port.instruction, part, over)
            if passed := mask.where(over):
                for observer in group.batch.observers:
                    observer.on_phase_seen(part, passed)
        write(group, result)

    return step


def arrive_after_copies(d: Decoder) -> Step:
    """`cp.async.mbarrier.arrive`. Whoever waits for the barrier waits for the thread's copies."""
    d.need("arrive")
    count = d.source(U32, "1" if d.flag("noinc") else "0")
    port = _port(d, "atomic")

    def step(group: Group) -> None:
        _update(group, port, count(group), _ZERO)

    return step
