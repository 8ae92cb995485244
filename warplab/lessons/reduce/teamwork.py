"""What a trace tells of how threads worked together."""

import re

from helpers.tracing import Trace
from ptxemu.machine.access import Access
from ptxemu.machine.batch import Batch
from ptxemu.machine.masks import Mask
from ptxemu.observers.observer import Observer
from ptxemu.program.instruction import Instruction


def atomics(t: Trace, space: str | None = None) -> int:
    """Counted for each thread."""
    return sum(site.lanes for site in t.where(space=space, kind="atomic"))


def may_read_stale(t: Trace) -> bool:
    """Whether a plain load follows the tickets with no fence for the whole GPU in between.

    The emulator asks only for the writer's fence. An acquiring ticket will do for the reader's,
    and so will a load that passes L1 by.
    """
    t.launches[-1].replay.run(watcher := AfterTickets(), None)
    return bool(watcher.stale)


class AfterTickets(Observer):
    """`stale` has the tensors of such loads, each with the first of them."""

    def __init__(self) -> None:
        self.stale: dict[str, Instruction] = {}

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self.ticketed = self.fenced = False

    def on_fence(self, mask: Mask, scope: str) -> None:
        self.fenced |= self.ticketed and scope not in ("cta", "cluster")

    def on_access(self, access: Access) -> None:
        if access.space != "global":
            return
        kind, opcode = access.port.kind, access.port.instruction.opcode
        self.ticketed |= kind == "atomic"
        self.fenced |= self.ticketed and ".acq" in opcode
        passes_l1 = re.search(r"\.(volatile|relaxed|cg|cv)", opcode)
        if kind == "load" and self.ticketed and not self.fenced and not passes_l1:
            for part in access.parts:
                extent = part.region.extent_of(part.offset, part.offset + part.pattern.span)
                self.stale.setdefault(extent.name, access.port.instruction)
