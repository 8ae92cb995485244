"""Runs a few blocks of a launch, notes what they do, and takes back all that they wrote."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from ptxemu.datatypes import WARP, Array
from ptxemu.errors import Dim3, KernelError
from ptxemu.launching import Launch
from ptxemu.machine.access import Access
from ptxemu.machine.batch import Batch, Shortcuts
from ptxemu.machine.masks import Mask
from ptxemu.machine.outlines import Outlines, Receivers
from ptxemu.machine.patterns import Pattern
from ptxemu.machine.regions import GLOBAL_WINDOW, Region
from ptxemu.model import boxes
from ptxemu.model.dependence import messages_steer, products_steer
from ptxemu.model.script import Script, is_asynchronous, only_polls
from ptxemu.model.skipping import Log, OutOfTime, Skipper
from ptxemu.observers.observer import Observer
from ptxemu.program.flow import Loop, Node
from ptxemu.program.instruction import Instruction

FIRST_THREADS, FIRST_BLOCKS = 2048, (4, 8)
MOST_THREADS, MOST_BLOCKS = 1 << 15, 128  # when blocks turn out to differ
EFFORT_OF_MORE = 1e9  # threads times instructions, for that larger sample
ALIKE = 1.1  # the most work of a block over the mean
SECONDS = 8.0  # of CPU time, for one launch
MOST_TOUCHES, MOST_ADDRESSES = 100_000, 1 << 27
ACCESS_EFFORT, MATRIX_EFFORT = 8, 16  # in plain instructions
EFFORT_IN_STEP = 24_000  # for which the warps of an asynchronous kernel do wait for each other


class Touch(NamedTuple):
    """One memory instruction, run once by the warps of the sample."""

    number: int  # of the instruction
    kind: str  # "load", "store" or "atomic"
    space: str
    width: int
    pattern: Pattern
    address: int
    clock: float
    weight: float

    @property
    def window(self) -> int:
        """In global memory, the key of its tensor."""
        return self.address // GLOBAL_WINDOW


class Tensor(NamedTuple):
    name: str
    address: int  # on the host, by which a later launch knows it
    size: int


@dataclass
class Sample:
    """`blocks` starts with `spread` blocks that stand for the grid. The others are there to be
    compared: the grid's first, and the neighbours of the sample's first."""

    grid: Dim3
    threads: int
    blocks: list[int]
    spread: int
    neighbours: dict[int, int]  # place in `blocks` -> how many blocks away in the order of starting
    runs: Array  # [instruction, block, warp]: how often it was run
    turns: dict[int, Array]  # a loop's first instruction -> [block, warp]: jumps back to it
    touches: list[Touch]
    tensors: dict[int, Tensor]  # by address // GLOBAL_WINDOW
    whole: bool  # False if time ran out before the blocks ended
    effort: float
    guessed: bool  # that a loop which data can end early runs to its bound
    cluster: int = 1  # blocks
    script: Script | None = None  # of a kernel with bulk copies or wgmma

    @property
    def warps(self) -> int:
        return -(-self.threads // WARP)

    @property
    def grid_blocks(self) -> int:
        return math.prod(self.grid)

    @cached_property
    def work(self) -> Array:
        """Instructions that each block ran."""
        return self.runs.sum(axis=(0, 2))

    @cached_property
    def followed(self) -> int:
        """The block whose way through the caches is followed: the first, unless it is unusual."""
        work = self.work[: self.spread]
        return 0 if 0.5 < work[0] / work.mean() < 2 else int(abs(work - work.mean()).argmin())

    @property
    def unevenness(self) -> float:
        """The work of the busiest block, over the mean."""
        return float(self.work.max() / self.work[: self.spread].mean())


def take_sample(launch: Launch, tick: Callable[[], None] = lambda: None) -> Sample:
    """`tick` is called now and then."""
    threads = launch.warps_per_block * WARP
    deadline = time.thread_time() + SECONDS
    sample = _try(launch, int(np.clip(FIRST_THREADS // threads, *FIRST_BLOCKS)), deadline, tick)
    more = int(min(MOST_BLOCKS, min(MOST_THREADS, EFFORT_OF_MORE / sample.effort) // threads))
    work = sample.work
    if (
        sample.whole
        and not sample.script
        and work.max() > ALIKE * work.min()
        and sample.spread < min(more, launch.blocks)
    ):
        larger = _try(launch, more, deadline, tick)
        return larger if larger.whole else sample
    return sample


def _try(
    launch: Launch, count: int, deadline: float, tick: Callable[[], None], skips: bool = True
) -> Sample:
    blocks, spread, neighbours = _choose_clusters(launch, count)
    sampler = _Sampler(launch, Skipper(Log(), deadline, skips, tick))
    try:
        launch.run(
            [sampler, *filter(None, [sampler.script])], batches=[cast(range, blocks)], replay=True
        )
        whole = True
    except OutOfTime:
        whole = False
    except KernelError:
        if not (sampler.skipper.skipped or (sampler.shortcuts and sampler.shortcuts.unwaited)):
            raise
        sampler.undo()  # the fault may be the skip's and not the kernel's
        return _try(launch, count, deadline, tick, skips=False)
    finally:
        sampler.undo()
    return sampler.sample(blocks, spread, neighbours, whole)


def _choose_clusters(launch: Launch, count: int) -> tuple[list[int], int, dict[int, int]]:
    """As `choose_blocks`, but a block cannot run without the rest of its cluster."""
    size = launch.cluster_size
    x, y, z = (blocks // each for blocks, each in zip(launch.grid, launch.cluster, strict=True))
    clusters, spread, near = choose_blocks((x, y, z), max(count // size, min(count, 2)))
    blocks = [cluster * size + rank for cluster in clusters for rank in range(size)]
    fellows = {1: 1} if size > 1 else {}
    return blocks, spread * size, fellows | {at * size: away * size for at, away in near.items()}


def choose_blocks(grid: Dim3, count: int) -> tuple[list[int], int, dict[int, int]]:
    """Blocks that are spread evenly along each axis of the grid, and in step with none."""
    total, strides = math.prod(grid), (1, grid[0], grid[0] * grid[1])
    if total <= count + 3:
        blocks = [*range(total // 2, total), *range(total // 2)]
    else:
        n = np.arange(count)
        jitter = (0.5 + n * 0.7548777) % 1
        places = [(n + count // 2) % count / count + jitter / count]
        places += [(0.47 + n * 0.618034) % 1, (0.53 + n * 0.4142136) % 1]
        axes = sorted(range(3), key=lambda axis: -grid[axis])
        chosen = sum(
            (p * grid[a]).astype(int) * strides[a] for a, p in zip(axes, places, strict=True)
        )
        blocks = list(dict.fromkeys(np.asarray(chosen).tolist()))
    spread, near = len(blocks), {}
    for size, stride in zip(grid, strides, strict=True):
        for step in (-1, 1):
            if 0 <= blocks[0] // stride % size + step < size:
                near[blocks[0] + step * stride] = stride
    blocks = list(dict.fromkeys([*blocks, *near, 0]))
    return blocks, spread, {blocks.index(block): stride for block, stride in near.items()}


def first_instruction(loop: Loop) -> int:
    return next(i.number for node in loop.nodes for i in node.instructions)


class _Sampler(Observer):
    def __init__(self, launch: Launch, skipper: Skipper) -> None:
        self.launch, self.skipper, self.log = launch, skipper, skipper.log
        self.nodes: list[tuple[int, Node, Mask]] = []
        self.touches: list[tuple[int, Touch]] = []
        self.tensors: dict[int, Tensor] = {}
        self.overwritten: list[tuple[Array, Array, Array]] = []
        self.efforts: dict[Node, int] = {}
        self.enters: dict[Node, list[Loop]] = defaultdict(list)
        self.shortcuts: Shortcuts | None = None
        self.script: Script | None = None
        self.may_skip, self.patterns = skipper.skips, boxes.Patterns()
        if is_asynchronous(launch.program):
            told = messages_steer(launch.program)
            self.shortcuts = Shortcuts(dry=not (told or products_steer(launch.program)))
            self.may_skip &= not told
            self.script, skipper.skips = Script(launch.program, self.shortcuts), False
        for routine in launch.program.routines.values():
            for node in routine.nodes:
                self.efforts[node] = sum(
                    MATRIX_EFFORT if "mma" in i.name else 1 for i in node.instructions
                )
                if loop := node.closes:
                    for before in set(routine.nodes).difference(loop.nodes):
                        if loop.nodes[0] in before.successors:
                            self.enters[before].append(loop)

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        batch.watchdog, batch.shortcuts = self.skipper, self.shortcuts

    def on_node(self, node: Node, mask: Mask) -> None:
        for loop in self.enters.get(node, ()):
            self.skipper.enter(loop)
        if node.instructions:
            self.log.effort += self.efforts[node]
            self.nodes.append((self.log.add(node.instructions[0].number), node, mask))
        # Warps that skip turns cannot keep in step, so from here on none waits for another.
        cuts = self.shortcuts
        if cuts and self.may_skip and self.log.effort > EFFORT_IN_STEP:
            cuts.dry = cuts.unwaited = self.skipper.skips = self.skipper.hurries = True

    def on_bulk(
        self, instruction: Instruction, mask: Mask, copies: Outlines, to: Receivers | None
    ) -> None:
        log, region = self.log, copies.regions[0]
        log.effort += ACCESS_EFFORT
        if region.space != "global" or not (found := self.patterns.find(mask, copies)):
            return
        if len(self.touches) > MOST_TOUCHES or self.patterns.bytes > boxes.MOST_BYTES:
            raise OutOfTime
        kind = "load" if to else "store"
        touch = Touch(instruction.number, kind, "global", boxes.WIDTH, *found, log.clock, 1.0)
        self.touches.append((log.add(instruction.number), touch))
        log.clock += 1
        for region in set(copies.regions):
            self._note(region)

    def _note(self, region: Region) -> None:
        if (window := region.base // GLOBAL_WINDOW) not in self.tensors:
            self.tensors[window] = Tensor(region.name, region.data.ctypes.data, region.size)

    def on_access(self, access: Access) -> None:
        port, log = access.port, self.log
        if access.space == "param" or port.space == "param":
            return
        if self.script and "mbarrier" in port.instruction.opcode:
            return
        if len(self.touches) > min(MOST_TOUCHES, MOST_ADDRESSES / access.pattern.mask.table.size):
            raise OutOfTime
        log.effort += ACCESS_EFFORT
        kind = port.kind if port.kind != "async" else "store" if port.writes else "load"
        kind = "matrix" if port.matrix else kind
        number, where = port.instruction.number, (access.pattern, access.address)
        touch = Touch(number, kind, access.space, port.width, *where, log.clock, 1.0)
        self.touches.append((log.add(number), touch))
        if access.space != "global":
            return
        log.clock += 1
        for part in access.parts:
            self._note(region := part.region)
            if port.writes:
                items = part.items(port.width)
                indices = part.pattern.active_indices(region, port.width)
                self.overwritten.append((items, indices, items[indices]))

    def undo(self) -> None:
        while self.overwritten:
            items, indices, values = self.overwritten.pop()
            items[indices] = values

    def sample(self, blocks: list[int], spread: int, near: dict[int, int], whole: bool) -> Sample:
        launch, weights = self.launch, self.log.weights
        shape = len(blocks), launch.warps_per_block
        by_node: dict[Node, Array] = defaultdict(lambda: np.zeros(shape))
        turns: dict[int, Array] = defaultdict(lambda: np.zeros(shape))
        for event, node, mask in self.nodes:
            by_node[node] += weights[event] * mask.in_warp
        for event, loop, mask in self.skipper.turned:
            turns[first_instruction(loop)] += weights[event] * mask.in_warp
        runs = np.zeros((len(launch.program.instructions), *shape))
        for node, count in by_node.items():
            runs[[i.number for i in node.instructions]] = count
        for loop in filter(only_polls, {loop for _, loop, _ in self.skipper.turned}):
            inside = [i.number for node in loop.nodes for i in node.instructions]
            runs[inside] = np.maximum(runs[inside] - turns.pop(first_instruction(loop)), 0)
        touches = [touch._replace(weight=weights[event]) for event, touch in self.touches]
        threads, how = launch.threads_per_block, (whole, self.log.effort, self.skipper.guessed)
        what = runs, dict(turns), touches, self.tensors
        hopper = launch.cluster_size, self.script
        return Sample(launch.grid, threads, blocks, spread, near, *what, *how, *hopper)
