"""Which lanes of each warp ran together, from every instruction of a traced block."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from helpers.hardware import WARP
from ptxemu.machine.masks import Mask
from ptxemu.observers.observer import Observer
from ptxemu.program.flow import Node


@dataclass
class Pass:
    """All that a warp ran with exactly these lanes, given as the bits of a number."""

    warp: int
    lanes: int
    instructions: int = 0
    lines: set[int] = field(default_factory=set)

    @property
    def active(self) -> np.ndarray:
        return (self.lanes >> np.arange(WARP)) % 2 == 1

    @property
    def where(self) -> str:
        """Such as "lines 2–5, 12"."""
        runs = groupby(enumerate(sorted(self.lines)), lambda pair: pair[1] - pair[0])
        spans = [[line for _, line in run] for _, run in runs]
        words = [f"{span[0]}–{span[-1]}" if span[1:] else str(span[0]) for span in spans]
        if not words:
            return "between lines"
        return f"line{'s' * (len(self.lines) > 1)} {', '.join(words[:3])}{', …' * (len(words) > 3)}"


class _Watcher(Observer):
    def __init__(self) -> None:
        self.passes: dict[tuple[int, int], Pass] = {}
        self._file: str | None = None  # the kernel's own, and not a header's

    def on_node(self, node: Node, mask: Mask) -> None:
        if not node.instructions:
            return
        self._file = self._file or next((each.file for each in node.instructions if each.file), "")
        lines = {each.line for each in node.instructions if each.line and each.file == self._file}
        for warp, lanes in enumerate(np.broadcast_to(mask.ballot[0, :, 0], mask.shape[1]).tolist()):
            if lanes:
                one = self.passes.setdefault((warp, lanes), Pass(warp, lanes))
                one.instructions += len(node.instructions)
                one.lines |= lines


def passes_of(trace: Any) -> list[Pass]:
    """The passes of block 0 of the last launch, warp by warp, in the order in which each began."""
    watcher = _Watcher()
    trace.launches[-1].replay.run(watcher, 0)
    passes = sorted(watcher.passes.values(), key=lambda one: one.warp)
    # The compiler copies bits of earlier lines, such as an index, into each side of a branch.
    for _, (together, *parts) in groupby(passes, lambda one: one.warp):
        for part in parts:
            part.lines = (part.lines - together.lines) or part.lines
    return passes
