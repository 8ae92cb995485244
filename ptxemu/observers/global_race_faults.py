"""Puts a race in global memory into words, with the mend that fits it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ptxemu.datatypes import WARP
from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.regions import Region
from ptxemu.observers.global_ledger import GlobalRace
from ptxemu.observers.history import Visit
from ptxemu.observers.race_faults import CUDA_CHOICES, compare_advice, look_advice
from ptxemu.program.instruction import Instruction
from ptxemu.program.roles import roles_of

_TICKET = re.compile(r"(atom|red)\..*(add|inc)\.[su]\d+")


class _Words(NamedTuple):
    """What the kernel's language calls things."""

    add: str
    barrier: str
    block: str
    fence: str
    choices: str  # the atomics that compare
    cluster_barrier: str


_CUDA = _Words(
    "atomicAdd",
    "__syncthreads()",
    "blockIdx",
    "__threadfence()",
    CUDA_CHOICES,
    "cooperative_groups::this_cluster().sync()",
)
_TRITON = _Words(
    "tl.atomic_add",
    "tl.debug_barrier()",
    "tl.program_id",
    'an atomic with sem="release"',
    "tl.atomic_max, tl.atomic_min or tl.atomic_cas",
    "",
)
_TILELANG = _Words(
    "T.atomic_add",
    "T.sync_threads()",
    "the block's index",
    "a fence",
    "T.atomic_max or T.atomic_min",
    "T.cluster_sync()",
)


def global_race_fault(batch: Batch, region: Region, visit: Visit, race: GlobalRace) -> KernelError:
    program, threads = batch.launch.program, batch.shape[1] * WARP
    earlier = program.instructions[race.other_instruction]
    block, thread = divmod(race.thread, threads)
    other_block, other_thread = divmod(race.other_thread, threads)
    other = "thread " + batch.thread_name((0, *divmod(other_thread, WARP)))
    if other_block != block:
        other += f" of block {batch.block_name(other_block)}"

    does = _verb(visit.kind, visit.instruction, ("reads", "writes", "updates"))
    did = _verb(race.other_kind, earlier, ("read", "wrote", "updated"))
    hazard = f"{'read' if does == 'reads' else 'write'} after "
    hazard += "read" if did == "read" else "write"
    name, where = _where(region, race)
    message = (
        f"{does} {where}, which {other} {did} at {line_name(earlier, visit.instruction)}, with "
        f"nothing to order them ({hazard}). On a GPU either may come first. "
        + _advice(batch, visit, race, earlier)
    )
    here = (block - batch.blocks.start, *divmod(thread, WARP))
    return batch.fault("race", visit.instruction, here, message, name)


def _verb(kind: str, instruction: Instruction, verbs: tuple[str, str, str]) -> str:
    return verbs[0 if kind in ("load", "peek") else 2 if instruction.name in ("atom", "red") else 1]


def _where(region: Region, race: GlobalRace) -> tuple[str, str]:
    """The tensor's name, and the place in it."""
    extent = region.extent_of(race.offset, race.offset + race.size - 1)
    start = race.offset - extent.start
    where = f"bytes {start:,} to {start + race.size - 1:,}" if race.size > 1 else f"byte {start:,}"
    if extent.itemsize:
        where = f"element {start // extent.itemsize:,}"
    where += f" of `{extent.name}`"
    holding = (e for e in region.extents if 0 <= race.offset - e.start < e.size)
    if aliases := [f"`{e.name}`" for e in holding if e is not extent]:
        where += f" (the same memory as {' and '.join(aliases)})"
    return extent.name, where


def _in_one_group(race: GlobalRace, threads: int) -> bool:
    """Whether both sides are in one warp, block or cluster, which has so many threads."""
    return race.thread // threads == race.other_thread // threads


def _advice(batch: Batch, visit: Visit, race: GlobalRace, earlier: Instruction) -> str:
    roles, size = roles_of(batch.launch.program), batch.shape[1] * WARP
    now, kinds = visit.instruction, (race.other_kind, visit.kind)
    words = _TRITON if roles.triton else _TILELANG if (now.file or "").endswith(".py") else _CUDA
    one_block = _in_one_group(race, size)
    if "store" in kinds and roles.waits & {earlier, now}:
        return "Threads wait on this place, so every write to it must be atomic, as atomicExch is."
    if look := look_advice(roles, earlier, now):
        return look
    compares = _one_update(roles.compares, earlier, now)
    updates = compares or _one_update(roles.updates, earlier, now)
    if race.lacks == "fence" and roles.takes_turns and (roles.waits or not updates):
        return (
            "A flag, lock or counter lies between them, but a thread may see it change before it "
            f"sees the data. Put {words.fence} after the write and before that signal."
        )
    if race.lacks == "barrier" and not one_block and (roles.waits or roles.fences):
        return (
            "The other block sets a flag, lock or counter, but may do so before that access. Set "
            f"it last, and if another thread sets it, put {words.barrier} first."
        )
    if compares:
        return compare_advice(words.choices)
    if updates:
        return f"Several threads update one place: use an atomic, such as {words.add}."
    if kinds == ("store", "store"):
        advice = "The values differ: give each thread its own place, or let only one thread write."
        if not one_block:
            return f"{advice} Does the index depend on {words.block} as it should?"
        return advice if earlier is now else f"{advice} To order two writes, use {words.barrier}."
    advice = _to_order(batch, visit, race, earlier, words)
    if "load" in kinds and any(_TICKET.match(one.opcode) for one in (earlier, now)):
        return f"{advice} Or, if a thread wants a number of its own, use what {words.add} returns."
    return advice


def _to_order(
    batch: Batch, visit: Visit, race: GlobalRace, earlier: Instruction, words: _Words
) -> str:
    """The nearest barrier that holds both threads."""
    now, kinds, size = visit.instruction, (race.other_kind, visit.kind), batch.shape[1] * WARP
    if _in_one_group(race, size):
        if kinds == ("load", "store") and (earlier.file, earlier.line) == (now.file, now.line):
            return (
                "This one statement does both. Write to a second buffer, or split it: read into a "
                f"variable, call {words.barrier}, and then write."
            )
        advice = f"Put {words.barrier} between them"
        if _in_one_group(race, WARP) and words is _CUDA:
            advice += ", or __syncwarp() if each warp keeps to its own part"
        return advice + (", or write to a second buffer." if kinds == ("load", "store") else ".")
    if _in_one_group(race, size * batch.launch.cluster_size) and words.cluster_barrier:
        return (
            f"{words.barrier} holds only its own block, but these two are in one cluster. Put the "
            f"cluster's barrier, {words.cluster_barrier}, between them."
        )
    mend = "Do the second step in a second launch, which starts when every block has finished."
    if "store" in kinds and "load" not in kinds:
        mend = "Set the starting value before the launch, or take the two steps in two launches."
    elif kinds == ("load", "store"):
        mend = "Write the results to a second buffer, and swap the two between launches."
    fence = (
        ", and __threadfence() waits for nobody" if roles_of(batch.launch.program).fences else ""
    )
    return f"Blocks run in any order: {words.barrier} holds only its own block{fence}. {mend}"


def _one_update(loads_of: Callable[[Instruction], set[Instruction]], *both: Instruction) -> bool:
    """Whether both belong to something like `*total += x`: a store with one of the loads that
    `loads_of` gives for it, or two stores that have such loads."""
    first, second = (loads_of(i) if i.name == "st" else set() for i in both)
    return both[0] in second or both[1] in first or bool(first and second)
