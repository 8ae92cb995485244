"""Puts a race into words, with advice that fits it."""

from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.observers.ledger import Race
from ptxemu.observers.shadow import Touch
from ptxemu.program.instruction import Instruction
from ptxemu.program.roles import Roles, roles_of

_DOES = {"load": "reads", "store": "writes", "atomic": "updates"}
_DID = {"st": "wrote", "atom": "updated", "red": "updated"}
CUDA_CHOICES = "atomicMax or atomicMin, or atomicCAS for floats and for other tests"


def compare_advice(atomics: str) -> str:
    return (
        "Several threads test one place and then write it, and it can change in between. "
        f"Let an atomic do both: {atomics}."
    )


def look_advice(roles: Roles, *both: Instruction) -> str | None:
    """For a plain read that races with the atomic that it guards."""
    if not any(i.name in ("atom", "red") for i in both) or roles.looks.isdisjoint(both):
        return None
    return (
        "The read decides whether to try the atomic, and may see an old value. Drop the read, and "
        "go by what the atomic returns. If an old value does no harm, make the read volatile, or "
        'run the kernel inside trace(races="warn").'
    )


def race_fault(batch: Batch, touch: Touch, race: Race) -> KernelError:
    earlier = batch.launch.program.instructions[race.other_instruction]
    other = "thread " + batch.thread_name((race.block, *divmod(race.other_thread, 32)))
    place, name = line_name(earlier, touch.instruction), touch.part.region.name
    where = f"byte {race.offset:,}"
    if race.size > 1:
        where = f"bytes {race.offset:,} to {race.offset + race.size - 1:,}"

    if race.other_kind == "copy" and any(
        i.opcode.startswith("cp.async.mbarrier") for i in batch.launch.program.instructions
    ):
        story = (
            f" while the cp.async that {other} started at {place} may still be writing there. "
            "Wait on the mbarrier that the copy is tied to, as arrive_and_wait() and "
            "consumer_wait() do. A __syncthreads() does not wait for copies."
        )
    elif race.other_kind == "copy":
        story = (
            f" while the cp.async that {other} started at {place} may still be writing there. "
            "The copying thread must commit and wait for that group, and other threads then "
            "need a __syncthreads()."
        )
    elif earlier.name == "cp":
        story = (
            f", which {other} filled with the cp.async at {place}. A wait covers only the "
            "thread's own copies, so a __syncthreads() must come after the wait."
        )
    else:
        did = "wrote" if race.other_kind == "store" else _DID.get(earlier.name, "read")
        hazard = f"{'read' if touch.kind == 'load' else 'write'} after "
        hazard += "read" if did == "read" else "write"
        advice = _advice(roles_of(batch.launch.program), touch, race, earlier, did)
        story = (
            f", which {other} {did} at {place}, with no barrier between ({hazard}). "
            f"On a GPU either may come first. {advice}"
        )
    message = f"{_DOES[touch.kind]} {where} of the shared array `{name}`{story}"
    thread = (race.block, *divmod(race.thread, 32))
    return batch.fault("race", touch.instruction, thread, message, name)


def _advice(roles: Roles, touch: Touch, race: Race, earlier: Instruction, did: str) -> str:
    if look := look_advice(roles, earlier, touch.instruction):
        return look
    one_place = touch.kind == "store" and touch.sharers[0].size
    if one_place and earlier in roles.compares(touch.instruction):
        return compare_advice(CUDA_CHOICES)
    if touch.kind == "store" and earlier is touch.instruction:
        return "The values differ: give each thread its own place, or let only one thread write."
    same_line = (earlier.file, earlier.line) == (touch.instruction.file, touch.instruction.line)
    if touch.kind == "store" and did == "read" and same_line and touch.sharers[0].size:
        return "Several threads update one place: use an atomic, such as atomicAdd."
    one_warp = race.thread // 32 == race.other_thread // 32
    if touch.kind == "store" and did == "read" and same_line and earlier.line:
        barrier = "__syncthreads()" + (" (or __syncwarp(), within one warp)" if one_warp else "")
        return (
            "This one statement, or line, does both, so a barrier below it comes too late. "
            "Leave out the "
            "threads whose results are not needed, with an `if`. Or split it: read into a "
            f"variable, call {barrier}, and then write."
        )
    advice = "Put __syncthreads() between them"
    if one_warp:
        advice += ", or __syncwarp() if each warp keeps to its own part or only one is at work"
    if touch.kind == "store" and did == "wrote":
        advice += ". Or, since the values differ, give each thread its own place"
    return f"{advice}."
