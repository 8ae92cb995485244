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
        self.counters: set[str] = set()  # the tensors that atomics have changed
        self.fenced = False

    def on_fence(self, mask: Mask, scope: str) -> None:
        self.fenced |= bool(self.counters) and scope not in ("cta", "cluster")

    def on_access(self, access: Access) -> None:
        if access.space != "global":
            return
        kind, instruction = access.port.kind, access.port.instruction
        passes_l1 = re.search(r"\.(volatile|relaxed|cg|cv)", instruction.opcode)
        for part in access.parts:
            name = part.region.extent_of(part.offset, part.offset + part.pattern.span).name
            if kind == "atomic":
                self.counters.add(name)
            if ".acq" in instruction.opcode:
                self.fenced = bool(self.counters)
            elif kind == "load" and passes_l1 and name in self.counters:
                self.fenced = False  # a wait, whose news needs a fence of its own
            elif kind == "load" and not passes_l1 and self.counters and not self.fenced:
                self.stale.setdefault(name, instruction)
