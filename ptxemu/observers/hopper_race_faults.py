"""A use of shared memory on Hopper, and the words for a race between two."""

from collections.abc import Hashable
from dataclasses import dataclass

from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.masks import Thread
from ptxemu.machine.mbarriers import Place
from ptxemu.machine.regions import Region
from ptxemu.machine.transfers import WGMMA
from ptxemu.observers.knowledge import Knowledge
from ptxemu.program.instruction import Instruction

_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_DOING = {"load": "reading", "store": "writing", "atomic": "updating"}
_SYNC = "a barrier of the whole cluster"


@dataclass(frozen=True, slots=True)
class Use:
    kind: str  # "load", "store" or "atomic"
    instruction: Instruction
    thread: Thread
    region: Region
    block: int  # whose shared memory it is
    footprint: int
    agent: Hashable  # the use is over at this agent's `time`
    time: int
    remote: bool
    transfer: bool = False

    @property
    def by_warp(self) -> bool:
        """Whether it is an ordinary load or store, which is over when the warp moves on."""
        return self.agent == self.thread[:2]

    def is_before(self, later: "Use", known: Knowledge) -> bool:
        if not self.by_warp:
            return known.done.get(self.agent, 0) >= self.time
        times = known.done if self.kind == "load" else known.seen
        return self.agent == later.thread[:2] or times.get(self.agent, 0) >= self.time

    def needs_proxy_fence(self, later: "Use", known: Knowledge) -> bool:
        reads_past_cache = later.transfer and later.kind == "load"
        return reads_past_cache and self.by_warp and known.fenced.get(self.agent, 0) < self.time

    @property
    def operation(self) -> str:
        return WGMMA if isinstance(self.agent, tuple) and self.agent[0] == WGMMA else "copy"


def _does(batch: Batch, use: Use, footprint: int) -> str:
    """What a thread does, to follow its name."""
    byte = (footprint & -footprint).bit_length() - 1
    place = f"byte {byte:,} of the shared array `{use.region.name}`"
    if use.block != use.thread[0]:
        place += f" in block {batch.block_name(batch.blocks[use.block])}"
    verb = _VERBS[use.kind]
    return f"{verb} {place}" if use.by_warp else f"starts a {use.operation} that {verb} {place}"


def _fault(batch: Batch, use: Use, message: str) -> KernelError:
    return batch.fault("race", use.instruction, use.thread, message, use.region.name)


def _wait_for(use: Use) -> str:
    if isinstance(use.agent, Place):
        return f"a wait for the phase of {use.agent.name} that counts the copy's bytes"
    if use.operation == "wgmma":
        return "wgmma.commit_group, and a wgmma.wait_group that leaves that group no longer pending"
    return "a commit of the copy's group, and a wait that leaves it no longer pending"


def race(batch: Batch, earlier: Use, later: Use) -> KernelError:
    does = _does(batch, later, earlier.footprint & later.footprint)
    where, who = (
        line_name(earlier.instruction, later.instruction),
        batch.who(earlier.thread).lower(),
    )
    if not earlier.by_warp:
        other = f"the {earlier.operation} that {who} started at {where}"
        message = (
            f"{does}, and {other} may still be {_DOING[earlier.kind]} there. What tells that it is "
            f"over is {_wait_for(earlier)}. That must come first, in this warp or in one whose "
            "barrier or arrival this warp has then waited for."
        )
    else:
        between = _SYNC if earlier.thread[0] != later.thread[0] else "a __syncthreads()"
        message = (
            f"{does}, and {who} {_VERBS[earlier.kind]} it at {where}, in no set order. Put "
            f"{between} between them, or an mbarrier at which the one arrives and the other waits."
        )
    return _fault(batch, later, message)


def no_proxy_fence(batch: Batch, store: Use, later: Use) -> KernelError:
    message = (
        f"{_does(batch, later, store.footprint & later.footprint)}, which "
        f"{batch.who(store.thread).lower()} stored at "
        f"{line_name(store.instruction, later.instruction)}, with no proxy fence in between. TMA "
        "and wgmma reach shared memory by a path of their own, and may see the old bytes. Each "
        "thread that stores must run fence.proxy.async after its stores, and before the barrier."
    )
    return _fault(batch, later, message)


def before_init(
    batch: Batch, instruction: Instruction, thread: Thread, barrier: Place, maker: tuple[int, int]
) -> KernelError:
    message = (
        f"uses {barrier.name}, which warp {maker[1]} may not have initialised yet. Put a "
        "__syncthreads() between them."
    )
    return batch.fault("race", instruction, thread, message, barrier.region.name)


def before_start(batch: Batch, use: Use) -> KernelError:
    message = f"{_does(batch, use, use.footprint)}, and that block may not have started."
    return _fault(batch, use, f"{message} Put {_SYNC} first.")


def after_exit(batch: Batch, use: Use) -> KernelError:
    message = (
        f"{_does(batch, use, use.footprint)}, and that block has left: its shared memory is gone. "
        f"End the kernel with {_SYNC}."
    )
    return _fault(batch, use, message)


def left_too_early(batch: Batch, use: Use) -> KernelError:
    mend = _SYNC if use.by_warp or use.block != use.thread[0] else _wait_for(use)
    if use.instruction.name == "mbarrier":
        mend = f"a wait in that block for the phase that this arrival belongs to, or {_SYNC}"
    message = (
        f"{_does(batch, use, use.footprint)}, and that block can leave before it is over, which "
        f"frees its shared memory. Before the kernel ends there must be {mend}."
    )
    return _fault(batch, use, message)
