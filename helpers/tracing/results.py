"""A trace, and each launch in it."""

import collections

import ptxemu
from helpers import doubts
from helpers.tables import Table
from helpers.tracing import replay as replays
from helpers.tracing.display import UNLISTED, instruction_table, memory_table
from helpers.tracing.replay import Replay, TouchMap
from helpers.tracing.rows import Executed, Site
from helpers.tracing.sites import Sites, Totals, file_matches, opcode_matches
from ptxemu.errors import Dim3
from ptxemu.launching import source_line
from ptxemu.observers.counter import Counter


class _Work(Totals):
    """Counts of PTX instructions. The GPU's own, which ptxas makes from them, are not the same."""

    @property
    def executed(self) -> list[Executed]:
        raise NotImplementedError

    @property
    def instructions(self) -> int:
        return sum(row.warps for row in self.executed)

    @property
    def active_lanes(self) -> float:
        """The mean number of lanes that a warp had together, of 32."""
        return sum(row.lanes for row in self.executed) / max(self.instructions, 1)

    @property
    def opcodes(self) -> collections.Counter[str]:
        counts: collections.Counter[str] = collections.Counter()
        for row in self.executed:
            counts[row.opcode] += row.warps
        return counts

    def count(
        self, opcode: str | None = None, *, line: int | None = None, file: str | None = None
    ) -> int:
        """How often warps ran such an instruction, as in `count("ld.shared", line=12)`."""
        return sum(
            row.warps
            for row in self.executed
            if (opcode is None or opcode_matches(row.opcode, opcode))
            and line in (None, row.line)
            and (file is None or file_matches(row.file, file))
        )

    def instruction_table(self) -> Table:
        return instruction_table(self.executed)


class Launch(_Work):
    def __init__(self, launch: ptxemu.Launch, counter: Counter, replay: Replay) -> None:
        self.name, self.grid, self.block = launch.name, launch.grid, launch.block
        self.shared_bytes = launch.block_shared_bytes  # static and dynamic
        self.threads = launch.blocks * launch.threads_per_block
        self.replay = replay
        self.warnings = list(launch.warnings)
        self.sources = launch.sources  # file name -> text
        sources = {file: text.split("\n") for file, text in launch.sources.items()}

        tallies = counter.tallies
        requests = sum(tally.requests for tally in tallies.values())
        nearby = set(tallies) if requests / launch.blocks < replays.KEPT_REQUESTS / 10 else set()
        self._sites = Sites(
            Site(key, t, source_line(sources, t.first.file, t.first.line), replay, nearby or {key})
            for key, t in sorted(tallies.items())
        )
        self.arrays = list(
            dict.fromkeys(
                [name for name, value in launch.arguments if not isinstance(value, bytes)]
                + [name for site in self._sites for name in site.arrays]
            )
        )

        counts: dict[tuple[str | None, int | None, str], list[int]] = {}
        for instruction, warps, lanes in counter.executed():
            row = counts.setdefault(
                (instruction.file, instruction.line, instruction.opcode), [0, 0]
            )
            row[0] += warps
            row[1] += lanes
        self._executed = [
            Executed(file, line, opcode, warps, lanes, source_line(sources, file, line))
            for (file, line, opcode), (warps, lanes) in counts.items()
        ]

    @property
    def sites(self) -> Sites:
        return self._sites

    @property
    def executed(self) -> list[Executed]:
        return self._executed

    def touched(
        self,
        array: str,
        kind: str | None = None,
        *,
        block: int | Dim3 | None = None,
        itemsize: int | None = None,
    ) -> TouchMap:
        """Who touched each element of a tensor, or of one block's shared array.

        The PTX does not tell a shared array's type, so it is cut into items of `itemsize` bytes.
        """
        if array not in self.arrays:
            raise LookupError(
                f"{self.name} has no array {array!r}. It has: {', '.join(self.arrays)}."
            )
        return self.replay.touched(array, kind, block, itemsize)


class Trace(_Work):
    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self._replayable: collections.deque[tuple[Replay, int]] = collections.deque()
        self._saved_bytes = 0

    def add(self, launch: Launch) -> None:
        self.launches.append(launch)
        if launch.replay.size <= replays.SAVED_BYTES:
            self._replayable.append((launch.replay, launch.replay.size))
            self._saved_bytes += launch.replay.size
        while self._saved_bytes > replays.SAVED_BYTES:
            oldest, size = self._replayable.popleft()
            oldest.forget()
            self._saved_bytes -= size

    @property
    def sites(self) -> Sites:
        return Sites(site for launch in self.launches for site in launch.sites)

    @property
    def executed(self) -> list[Executed]:
        return [row for launch in self.launches for row in launch.executed]

    def touched(
        self,
        array: str,
        kind: str | None = None,
        *,
        block: int | Dim3 | None = None,
        itemsize: int | None = None,
    ) -> TouchMap:
        """`Launch.touched`, for the last launch that has this array."""
        for launch in reversed(self.launches):
            if array in launch.arrays:
                return launch.touched(array, kind, block=block, itemsize=itemsize)
        names = dict.fromkeys(name for launch in self.launches for name in launch.arrays)
        raise LookupError(
            f"The trace has no array {array!r}. It has: {', '.join(names) or 'none'}."
        )

    @property
    def warnings(self) -> list[ptxemu.KernelWarning]:
        """Those of every launch, each once."""
        return doubts.distinct(one for launch in self.launches for one in launch.warnings)

    def table(self) -> Table:
        if not self.launches:
            return Table(["line"], [], note="No kernel was launched. PyTorch's own are not traced.")
        table = memory_table(self.sites)
        listed = (f"Warning, line {w.line or '?'}: {str(w).splitlines()[0]}" for w in self.warnings)
        unlisted = self.count("cp.async.bulk") + self.count("wgmma")
        table.note = " ".join([*listed, table.note, *[UNLISTED] * bool(unlisted)])
        return table
