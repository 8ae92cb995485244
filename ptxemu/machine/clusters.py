"""Thread block clusters: addresses in another block's shared memory, and the cluster's barrier.

Blocks are numbered cluster by cluster, so a batch is a row of whole clusters.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.errors import KernelError
from ptxemu.machine.batch import Batch, line_name
from ptxemu.machine.masks import Mask
from ptxemu.machine.regions import GENERIC_BASE
from ptxemu.program.instruction import ClusterWait, Instruction

if TYPE_CHECKING:
    from ptxemu.machine.group import Group

RANK_SHIFT = 27  # `mapa` puts a rank, plus one, in the bits of a shared address from here to 31
RANK_BITS = 31 << RANK_SHIFT


def rank_field(addresses: Array) -> Array:
    """For generic addresses: 0 if `mapa` did not make them, or else the rank plus one."""
    within = addresses - GENERIC_BASE["shared"]
    return np.where(within >> 32 == 0, within >> RANK_SHIFT, 0)


def owners_of(
    group: Group, mask: Mask, instruction: Instruction, addresses: Array
) -> tuple[Array, Array] | None:
    """If some of these generic addresses name a rank: the plain ones, and each one's block."""
    field, size = rank_field(addresses), group.batch.launch.cluster_size
    if not mask.where(field != 0):
        return None
    if stray := mask.where(field > size):
        thread = stray.first()
        message = (
            f"reaches for the shared memory of block {stray.value_of(field, thread) - 1} of its "
            f"cluster, whose ranks end at {size - 1}. Check the rank, and __cluster_dims__."
        )
        raise group.fault("out-of-bounds", instruction, message, thread)
    own = np.arange(mask.shape[0]).reshape(-1, 1, 1)
    owners = np.where((field != 0) & mask.bits, own - own % size + field - 1, own)
    return addresses - (field << RANK_SHIFT), owners


class ClusterBarrier:
    """As on a GPU, it does not wait for threads that have exited."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._arrivals = np.zeros(batch.shape, np.int32)
        self._waits = np.zeros(batch.shape, np.int32)

    def arrive(self, group: Group, instruction: Instruction, releases: bool) -> None:
        if twice := group.mask.where(self._arrivals > self._waits):
            message = "arrives at the cluster's barrier again, and has not waited there in between."
            raise group.fault("barrier", instruction, message, twice.first())
        self._arrivals += group.mask.bits
        for observer in self._batch.observers:
            observer.on_cluster_arrival(group.mask, releases)

    def complete(self, parked: list[Group]) -> list[Group]:
        """The parts of the parked groups whose whole cluster has arrived."""
        if not any(map(_waits_here, parked)):
            return []
        passed, size = [], self._batch.launch.cluster_size
        counts = np.where(self._batch.alive.bits, self._arrivals, np.iinfo(np.int32).max)
        fewest = counts.reshape(len(counts) // size, -1).min(axis=1).repeat(size).reshape(-1, 1, 1)
        for group in filter(_waits_here, parked):
            if mask := group.mask.where(fewest > self._waits):
                self._waits += mask.bits
                for observer in self._batch.observers:
                    observer.on_cluster_wait(mask)
                passed.append(group if mask is group.mask else group.part(mask))
        return passed

    def deadlock(self, parked: list[Group]) -> KernelError | None:
        """Why none of the parked threads can go on, if some wait here."""
        if not (group := next(filter(_waits_here, parked), None)):
            return None
        batch, thread, instruction = self._batch, group.mask.first(), group.node.instructions[-1]
        size = batch.launch.cluster_size
        near = np.arange(batch.shape[0]).reshape(-1, 1, 1) // size == thread[0] // size
        late = batch.alive.first(near & (self._arrivals <= self._waits[thread]))
        cause = "It has not arrived there itself"
        if late != thread:
            cause = f"{batch.who(late)} never arrives"
            for other in parked:
                if other.mask.value_of(other.mask.bits, late):
                    place = other.blame(other.node.instructions[-1])
                    cause += f": it waits at {line_name(place, group.blame(instruction))}"
        message = (
            f"waits at the cluster's barrier, which can never complete. {cause}. Every thread of "
            "every block in the cluster must arrive, once before each wait."
        )
        return group.fault("barrier", instruction, message, thread)


def _waits_here(group: Group) -> bool:
    return isinstance(group.node.instructions[-1].action, ClusterWait)
