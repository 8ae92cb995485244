"""A block's 16 barriers. As on a GPU, `__syncthreads` does not wait for threads that exited."""

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.collectives import absent_lanes
from ptxemu.machine.group import Group
from ptxemu.machine.masks import Mask, Thread
from ptxemu.machine.skipping import Skipped
from ptxemu.program.instruction import Barrier, Instruction
from ptxemu.undefined.marks import NOWHERE, assign, extremes, wholly

BARRIERS = 16


def _instruction(group: Group) -> Instruction:
    return group.node.instructions[-1]


def _barrier(group: Group) -> Barrier:
    action = _instruction(group).action
    assert isinstance(action, Barrier)
    return action


class Barriers:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        # For each barrier and block, the warps that ran `bar.arrive` and went on.
        self.gone_ahead: dict[int, Array] = {}
        self.skipped = Skipped(batch)

    def pass_if_all_here(self, group: Group) -> list[Group]:
        barrier = _barrier(group)
        if barrier.threads or group.mask.lanes != self.batch.alive.lanes:
            return []
        if barrier.number(group).size > 1:
            return []
        for observer in self.batch.observers:
            observer.on_full_barrier()
        return _let_through([group], group.mask)

    def complete(self, parked: list[Group]) -> list[Group]:
        """The parts of the parked groups that their barriers now let through."""
        groups = [group for group in parked if isinstance(_instruction(group).action, Barrier)]
        by_number: dict[int, list[Group]] = {}
        for group in groups:
            numbers = _barrier(group).number(group)
            for number in np.unique(group.mask.pick(numbers)).tolist():
                mask = group.mask.where(numbers == number)
                assert mask
                if number >= BARRIERS:
                    message = f"uses barrier {number}, and a block has only 0 to {BARRIERS - 1}."
                    raise group.fault("barrier", _instruction(group), message, mask.first())
                by_number.setdefault(number, []).append(group.part(mask))
        return [part for item in by_number.items() for part in self._complete(*item)]

    def _complete(self, number: int, groups: list[Group]) -> list[Group]:
        alive, shape = self.batch.alive, self.batch.shape
        _check_same_instruction(groups)
        self.skipped.check(groups)
        lanes, waits = np.zeros(shape[:2], np.uint32), np.zeros(shape[:2], bool)
        needed = np.zeros(shape[0], np.int64)
        for group in groups:
            lanes |= group.mask.ballot[..., 0]
            waits |= group.mask.in_warp & _barrier(group).waits
            needed = np.maximum(needed, self._warps_needed(group))
        arrived = (lanes != 0) & (lanes == alive.ballot[..., 0])
        ahead = self.gone_ahead.get(number, 0)
        # If more warps have come than the barrier takes, the others are its next round.
        arrived &= arrived.cumsum(axis=1) <= (needed - ahead)[:, None]
        done = (ahead + arrived.sum(axis=1) >= needed) & (needed > 0)
        leaving = arrived & (done[:, None] | ~waits)
        self.gone_ahead[number] = np.where(done, 0, ahead + leaving.sum(axis=1))
        if not (mask := alive.where(leaving[..., None])):
            return []
        for observer in self.batch.observers:
            if mask is alive and (waits == alive.in_warp).all():
                observer.on_full_barrier()
            else:
                observer.on_barrier(number, leaving, leaving & waits, done)
        return _let_through(groups, mask)

    def _warps_needed(self, group: Group) -> Array:
        """For each block that has a thread in the group; 0 for the others."""
        if not (read := _barrier(group).threads):
            return self.batch.alive.in_warp.sum(axis=1) * group.mask.in_warp.any(axis=1)
        threads = read(group)
        if odd := group.mask.where((threads % WARP != 0) | (threads == 0)):
            count = odd.value_of(threads, odd.first())
            message = f"waits at a barrier for {count} threads, which must be a multiple of 32."
            raise group.fault("barrier", _instruction(group), message, odd.first())
        return np.where(group.mask.bits, threads // WARP, 0).max(axis=(1, 2))


def _let_through(groups: list[Group], mask: Mask) -> list[Group]:
    parts = []
    for group in groups:
        if chosen := group.mask if mask is group.mask else group.mask.where(mask.bits):
            parts.append(group if chosen is group.mask else group.part(chosen))
    if voters := [(part, vote(part)) for part in parts if (vote := _barrier(part).vote)]:
        _tally(voters, mask)
    return parts


def _tally(voters: list[tuple[Group, Array]], mask: Mask) -> None:
    """The result is undefined if undefined votes could change it."""

    def per_block(bits: Array) -> Array:
        return np.broadcast_to(bits, mask.shape).sum(axis=(1, 2), keepdims=True)

    ayes = fewest = most = origin = NOWHERE
    for part, votes in voters:
        (mark,) = part.marks_of(_instruction(part).sources[-1:])
        counts = [per_block(part.mask.bits & each) for each in (votes, *extremes(votes, mark))]
        ayes, fewest, most = ayes + counts[0], fewest + counts[1], most + counts[2]
        if mark:
            found = (mark.origin * part.mask.bits).max(axis=(1, 2), keepdims=True)
            origin = np.maximum(origin, found)
    everyone = per_block(mask.bits)
    for part, _ in voters:
        barrier = _barrier(part)
        assert barrier.result and barrier.tally
        barrier.result(part, barrier.tally(ayes, everyone))
        doubtful = barrier.tally(fewest, everyone) != barrier.tally(most, everyone)
        for target in _instruction(part).writes:
            assign(part.undefined, target.slot, wholly(target.type, origin * doubtful), part.mask)


def _check_same_instruction(groups: list[Group]) -> None:
    """`__syncthreads` must be one statement for a whole block; `bar.sync n, m` for each warp."""
    aligned = [group for group in groups if _barrier(group).aligned]
    for index, group in enumerate(aligned):
        for other in aligned[:index]:
            if other.key == group.key:
                continue
            clash = group.mask.in_warp
            if not (_barrier(group).threads or _barrier(other).threads):
                clash = np.logical_or.reduce(clash, axis=1, keepdims=True)
            if earlier := other.mask.where(clash[..., None]):  # the one that the rest went past
                raise _stuck(other, earlier.first(), [group], whole_block=True)


def deadlock(parked: list[Group]) -> KernelError:
    """Explain why none of the parked threads can ever go on."""
    collectives = [g for g in parked if not isinstance(_instruction(g).action, Barrier)]
    for group in collectives:
        if stuck := group.mask.where(absent_lanes(group) != 0):
            return _stuck(group, stuck.first(), parked, whole_block=False)
    return _stuck(parked[0], parked[0].mask.first(), parked, whole_block=True)


def _stuck(group: Group, thread: Thread, others: list[Group], whole_block: bool) -> KernelError:
    instruction, batch = _instruction(group), group.batch
    blocks, warps = np.ogrid[: batch.shape[0], : batch.shape[1]]
    near = ((blocks == thread[0]) & (whole_block | (warps == thread[1])))[..., None]
    if whole_block:
        what = "a barrier that can never complete"
        advice = (
            "Every thread of a block must reach the same __syncthreads(): move it out of the "
            "branch or loop."
        )
        if threads := _barrier(group).threads:
            what += f" (it needs {group.mask.value_of(threads(group), thread)} threads)"
            advice = "That many threads must reach a barrier with this number."
    else:
        what = f"`{instruction.opcode}` for lanes of its warp that never come"
        advice = (
            "Every lane in the mask must run it: move it out of the branch, or narrow the mask."
        )
    cause = "No other thread is left to arrive."
    for other in others:
        if other is not group and (mask := other.mask.where(near)):
            place = line_name(other.blame(_instruction(other)), group.blame(instruction))
            cause = f"Thread {batch.thread_name(mask.first())} waits elsewhere, at {place}."
            break
    return group.fault("barrier", instruction, f"waits at {what}. {cause} {advice}", thread)
