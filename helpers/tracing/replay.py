"""Runs a traced launch again from a copy of its inputs, to get detail that was not kept."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import as_strided

import ptxemu
from ptxemu import Buffer
from ptxemu.arguments import overlapping
from ptxemu.datatypes import WARP, Array
from ptxemu.errors import Dim3
from ptxemu.machine.memory import Memory
from ptxemu.machine.special import block_number
from ptxemu.observers.observer import Observer
from ptxemu.observers.recorders import Enough, RequestRecorder, TouchRecorder
from ptxemu.observers.requests import Request, SiteKey

SAVED_BYTES = 256 << 20  # of inputs, for each trace
KEPT_REQUESTS = 50_000  # from one replay
_KINDS = ("load", "store", "atomic")


@dataclass(frozen=True)
class TouchMap:
    """For each element of an array: how often it was touched, and who touched it first.

    Blocks and threads are linear indices, and are -1 where nobody came. Of several blocks, the
    lowest counts as first. `order` numbers the instructions that touched the array, as they ran.
    """

    count: Array
    block: Array
    thread: Array
    order: Array

    @property
    def warp(self) -> Array:
        return self.thread // WARP

    @property
    def lane(self) -> Array:
        return np.where(self.thread < 0, -1, self.thread % WARP)


# The requests of the latest replay, since pictures ask several questions about one block.
_latest: WeakKeyDictionary["Replay", RequestRecorder] = WeakKeyDictionary()


class Replay:
    def __init__(self, launch: ptxemu.Launch) -> None:
        self.grid, self.warps, self._cluster = launch.grid, launch.warps_per_block, launch.cluster
        self.size = sum(memory.size for memory, _ in overlapping(launch.arguments))
        self.size += launch.heap.size if launch.heap else 0
        self._saved = launch.copy() if self.size <= SAVED_BYTES else None

        # A block can be replayed alone, unless it may have seen what other blocks did.
        self._independent = not any(
            instruction.strong and instruction.writes and ".shared" not in instruction.opcode
            for instruction in launch.program.instructions
        )

    def forget(self) -> None:
        self._saved, self.size = None, 0

    def block_number(self, block: int | Dim3) -> int:
        x, y, z = self.grid
        if isinstance(block, int | np.integer):
            if 0 <= block < x * y * z:
                return int(block)
        elif 1 <= len(block) <= 3 and all(
            0 <= i < n for i, n in zip(block, self.grid, strict=False)
        ):
            i, j, k = (*block, 0, 0)[:3]
            return block_number((i, j, k), self.grid, self._cluster)
        raise IndexError(f"There is no block {block} in a grid of {self.grid}.")

    def requests(
        self, site: SiteKey, block: int, warp: int, nearby: Collection[SiteKey]
    ) -> tuple[list[Request], bool]:
        """One warp's requests at a site, and whether that is all of them. If there is room, the
        replay keeps the block's other warps and the `nearby` sites for the next question."""
        if not 0 <= warp < self.warps:
            raise IndexError(f"There is no warp {warp}: a block has warps 0 to {self.warps - 1}.")
        kept = _latest.get(self)
        if not (kept and kept.block == block and site in kept.sites and warp in kept.warps):
            kept = RequestRecorder(block, nearby, range(self.warps), KEPT_REQUESTS)
            if site in nearby:
                self.run(kept, block)
            if site not in nearby or kept.room < 0:
                kept = RequestRecorder(block, [site], range(warp, warp + 1), KEPT_REQUESTS)
                self.run(kept, block)
            _latest.clear()
            _latest[self] = kept
        return kept.requests[site, warp], kept.room >= 0

    def touched(
        self, name: str, kind: str | None, block: int | Dim3 | None, itemsize: int | None
    ) -> TouchMap:
        if kind is not None and kind not in _KINDS:
            raise ValueError(f"kind is None or one of {_KINDS}, not {kind!r}.")
        if itemsize is not None and itemsize < 1:
            raise ValueError(f"itemsize is a number of bytes, not {itemsize}.")
        tensor = dict(self._launch().arguments).get(name)
        if isinstance(tensor, Buffer):
            size, itemsize, shape = tensor.data.size, tensor.itemsize, tensor.shape
        else:
            regions = Memory(self._launch()).named_regions()
            region = next(r for r in regions if any(extent.name == name for extent in r.extents))
            size, itemsize = region.size, itemsize or 4
            block = 0 if block is None and region.space == "shared" else block
        number = None if block is None else self.block_number(block)
        recorder = TouchRecorder(
            name, [kind] if kind else _KINDS, size // itemsize, itemsize, number
        )
        self.run(recorder, number)
        maps = [recorder.count, recorder.block, recorder.thread, recorder.order]
        if isinstance(tensor, Buffer):
            maps = [
                as_strided(m, shape, [s * m.itemsize for s in tensor.strides]).copy() for m in maps
            ]
        return TouchMap(*maps)

    def _launch(self) -> ptxemu.Launch:
        if self._saved is None:
            raise LookupError(
                f"A trace keeps the inputs of its latest launches, up to {SAVED_BYTES >> 20} MiB, "
                "and this launch's are not among them. Trace it alone or on smaller tensors, or "
                "use a site's `first` and `worst` requests."
            )
        return self._saved

    def run(self, observer: Observer, block: int | None) -> None:
        """Show `observer` the launch again: as little of it as includes `block`, or all."""
        launch = self._launch().copy()
        batches = launch.batches()
        if block is not None and self._independent:
            batches = [range(block, block + 1)]
        elif block is not None:
            batches = [batch for batch in batches if batch.start <= block]
        with suppress(Enough):
            launch.run([observer], batches=batches, replay=True)
