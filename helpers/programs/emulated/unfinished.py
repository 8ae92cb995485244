"""What a GPU would still be doing. The emulator does all work at once, but a kernel's printf waits
until the host does, and a host that looks at results sooner is warned."""

import sys
from dataclasses import dataclass

from helpers import doubts
from helpers.errors import KernelWarning
from helpers.programs.emulated.allocations import Allocations, Block, Kind
from helpers.programs.mistakes import Code, Mistakes, placed
from helpers.programs.process import Process, Request
from ptxemu.limits import PRINTED_CHARACTERS


@dataclass(frozen=True)
class _Written:
    start: int
    end: int
    by: Request


class Unfinished:
    def __init__(self, process: Process, allocations: Allocations, mistakes: Mistakes) -> None:
        self._process, self._allocations, self._mistakes = process, allocations, mistakes
        self._printed = ""
        self._written: dict[Block, list[_Written]] = {}
        self._warnings: list[KernelWarning] = []
        self.coming: Code | None = None  # a kernel's fault, of which the host has not heard
        self.fault: Code | None = None  # the same, once it has

    def print(self, text: str) -> None:
        self._printed += text
        if len(self._printed) > PRINTED_CHARACTERS:
            self._print_now()

    def _print_now(self) -> None:
        text, self._printed = self._printed, ""
        self._process.print(text)

    def add(self, block: Block, address: int, size: int, by: Request) -> None:
        """The host's next touch of these bytes raises a signal, unless it waits first."""
        if block.kind is not Kind.DEVICE:
            spans = self._written.setdefault(block, [])
            if not any((s.start, s.end) == (address, address + size) for s in spans):
                spans.append(_Written(address, address + size, by))
                self._allocations.pages.set_access(address, size, allowed=False)

    def wait(self) -> None:
        """Any wait counts for every stream."""
        for block in list(self._written):
            self._release(block)
        self._print_now()
        self.fault, self.coming = self.fault or self.coming, None

    def _release(self, block: Block) -> list[_Written]:
        if block.data is not None:
            self._allocations.pages.set_access(block.address, block.size, allowed=True)
        return self._written.pop(block, [])

    def touched(self, address: int, request: Request) -> bool:
        """Whether the host may go on after a signal at this address."""
        block = self._allocations.block_at(address, exactly=False)
        if not block or block.data is None or block.kind is Kind.DEVICE:
            return False
        if block not in self._written:  # another thread may have met it first
            return 0 <= address - block.address < block.size
        spans = [span for span in self._release(block) if span.start <= address < span.end]
        places = self._mistakes.places
        if spans and (place := places.find(request.frames)):
            is_launch = "Launch" in spans[0].by.name
            message = (
                f"The host uses {self._allocations.title(block)} while the "
                f"{'kernel launched' if is_launch else 'copy started'} at "
                f"{places.find(spans[0].by.frames, is_launch)} may still be writing it. A GPU "
                "works while the host goes on. Call cudaDeviceSynchronize() first."
            )
            warning = KernelWarning(
                "race", placed(message, place), line=place.line, file=place.file
            )
            self._warnings.append(warning)
        return True

    def finish(self) -> None:
        sys.stdout.write(self._printed)
        sys.stdout.flush()
        for warning in doubts.distinct(self._warnings):
            doubts.tell(warning)
