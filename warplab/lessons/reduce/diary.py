"""Emulates a GPU with room for only a few blocks, and notes what they do to global memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from helpers import dispatch
from helpers.emulation import HostMemory
from helpers.errors import KernelWarning, LimitError
from helpers.estimating.launches import Call
from helpers.hardware import WARP
from ptxemu.machine.access import Access
from ptxemu.machine.batch import Batch
from ptxemu.observers.observer import Observer
from warplab.lessons.reduce.teamwork import AfterTickets

MOST_BLOCKS = 64
MOST_REPEATS = 200  # of earlier steps, while no watched tensor changes, before a wave is stuck


@dataclass(frozen=True)
class Deed:
    """One block's part in a step. `values` is what it read or wrote; an atomic has none."""

    block: int
    elements: list[int]
    values: list[Any]


@dataclass
class Step:
    """One instruction on a watched tensor, run together by the blocks of `deeds`."""

    kind: str
    array: str
    deeds: list[Deed]
    after: dict[str, list[Any]] = field(default_factory=dict)  # what the watched tensors then hold


@dataclass
class Diary:
    """Of the last launch. A wave that is `stuck` is stopped, and leaves later ones `unstarted`."""

    at_once: int
    watched: Sequence[str]
    backwards: bool
    blocks: int = 0
    start: dict[str, list[Any]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    stuck: range = range(0)
    unstarted: list[int] = field(default_factory=list)
    warnings: list[KernelWarning] = field(default_factory=list)


@contextmanager
def few_at_a_time(at_once: int, *watched: str, backwards: bool = False) -> Iterator[Diary]:
    """Launches inside run on the emulator, in waves of `at_once` blocks that move in step.

    `watched` names the kernel's parameters whose accesses go in the diary. A race is only noted.
    With `backwards`, the wave with the highest numbers starts first, as CUDA allows.
    A wave that only repeats the same accesses, and changes no watched tensor, is taken to be stuck.
    """
    if not isinstance(at_once, int) or at_once < 1:
        raise LimitError(f"A GPU has room for at least one block, not {at_once!r}.")
    diary = Diary(at_once, watched, backwards)
    token = dispatch.estimator.set(partial(_run, diary))
    try:
        yield diary
    finally:
        dispatch.estimator.reset(token)


def _run(
    diary: Diary, ptx: str, entry: str, shape: Any, arguments: Sequence[Any], *rest: Any
) -> None:
    tensors = {name: value for name, value in arguments if isinstance(value, torch.Tensor)}
    if lacking := [name for name in diary.watched if name not in tensors]:
        raise LimitError(
            f"The kernel has no `{lacking[0]}` to watch. It has: {', '.join(tensors)}."
        )
    if any(tensor.is_cuda for tensor in tensors.values()):
        raise LimitError("few_at_a_time takes tensors on the CPU.")
    memory = HostMemory()
    values = [(n, v if isinstance(v, bytes) else memory.buffer(n, v)) for n, v in arguments]
    launch = Call(ptx, entry, shape, values, *rest).prepare(ptx, entry)
    if launch.blocks > MOST_BLOCKS:
        raise LimitError(f"A diary holds up to {MOST_BLOCKS} blocks, not {launch.blocks:,}.")
    scribe = _Scribe(diary, {name: tensors[name].view(-1).numpy() for name in diary.watched})
    diary.blocks, diary.start, diary.steps = launch.blocks, scribe.contents(), []
    diary.warnings = []
    blocks, diary.stuck, diary.unstarted = range(launch.blocks), range(0), []
    waves = [blocks[first : first + diary.at_once] for first in blocks[:: diary.at_once]]
    if diary.backwards:
        waves.reverse()
    reader = AfterTickets()
    try:
        launch.run([scribe, reader], batches=waves, races="warn", on_warning=diary.warnings.append)
    except _Stuck as stuck:
        (diary.stuck,) = stuck.args
        diary.unstarted = [b for wave in waves[waves.index(diary.stuck) + 1 :] for b in wave]
    scribe.close_step()
    diary.warnings += _stale_reads(diary, reader)


def _stale_reads(diary: Diary, reader: AfterTickets) -> Iterator[KernelWarning]:
    """The race check asks only for the writer's fence, and this for the reader's."""
    for name, load in reader.stale.items():
        steps = (step for step in diary.steps if step.array == name and step.kind != "load")
        if len({deed.block for step in steps for deed in step.deeds}) > 1:
            message = (
                f"A block reads `{name}`, which others wrote, with no fence after their signal, so "
                "on a GPU it may get an old value."
            )
            yield KernelWarning("race", message, line=load.line, file=load.file)


class _Stuck(Exception):
    """Its argument is the blocks of the wave."""


class _Scribe(Observer):
    def __init__(self, diary: Diary, arrays: dict[str, np.ndarray]) -> None:
        self.diary, self.arrays = diary, arrays
        self.idle: Counter[str] = Counter()  # the steps since a watched tensor last changed

    def contents(self) -> dict[str, list[Any]]:
        return {name: array.tolist() for name, array in self.arrays.items()}

    def close_step(self) -> None:
        """An observer hears of an access beforehand, so its effect is seen only at the next."""
        if self.diary.steps:
            self.diary.steps[-1].after = self.contents()

    def on_batch(self, batch: Batch) -> None:
        super().on_batch(batch)
        self.idle.clear()

    def on_access(self, access: Access) -> None:
        for part in access.parts if access.space == "global" else ():
            extent = part.region.extent_of(part.offset, part.offset + part.pattern.span)
            if (array := self.arrays.get(extent.name)) is None:
                continue
            self.close_step()
            mask, kind = part.pattern.mask, access.port.kind
            offsets = mask.pick(part.pattern.distances) + part.offset - extent.start
            elements = offsets // array.itemsize
            values = array[elements]
            if access.values is not None and access.values.itemsize == array.itemsize:
                values = mask.pick(access.values).view(array.dtype)
            blocks = self.batch.blocks.start + mask.positions // (self.batch.shape[1] * WARP)
            deeds = []
            for block in np.unique(blocks).tolist():
                own, places = np.unique(elements[blocks == block], return_index=True)
                seen = [] if kind == "atomic" else values[blocks == block][places].tolist()
                deeds.append(Deed(block, own.tolist(), seen))
            self._note(Step(kind, extent.name, deeds))

    def _note(self, step: Step) -> None:
        steps = self.diary.steps
        # As text, since NaN equals nothing.
        if len(steps) > 1 and repr(steps[-1].after) != repr(steps[-2].after):
            self.idle.clear()
        self.idle[repr(step)] += 1
        steps.append(step)
        if self.idle.total() - len(self.idle) > MOST_REPEATS:
            raise _Stuck(self.batch.blocks)
