"""Runs a batch to its end: picks the next group, splits it at branches, and merges groups."""

import numpy as np

from ptxemu.errors import KernelError
from ptxemu.machine import calls, collectives
from ptxemu.machine.barriers import Barriers, deadlock
from ptxemu.machine.batch import Batch
from ptxemu.machine.clusters import ClusterBarrier
from ptxemu.machine.group import Group, fresh_registers
from ptxemu.machine.masks import Mask
from ptxemu.machine.mbarriers import Mbarriers
from ptxemu.program.flow import Loop, Node
from ptxemu.program.instruction import Barrier, Branch, Call, ClusterWait, Collective, Return
from ptxemu.undefined.tracker import Tracker

Groups = dict[tuple[int, ...], Group]


class Scheduler:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.barriers = Barriers(batch)
        self.ready: Groups = {}
        self.parked: Groups = {}  # at a barrier or a collective, until others arrive
        self.spinning: Groups = {}  # in a loop that waits for another thread
        self.lanes_last_turn: dict[Loop, int] = {}

    def run(self) -> None:
        batch, observers = self.batch, self.batch.observers
        batch.undefined = tracker = Tracker(batch)
        batch.observers = observers if batch.shortcuts else [*observers, tracker]
        batch.mbarriers, batch.cluster_barrier = Mbarriers(batch), ClusterBarrier(batch)
        try:
            self._run()
        except KernelError as error:
            if error.kind == "race":  # a read that came too early is then only a symptom
                tracker.origins.warnings.clear()
            raise
        finally:
            for message, read in tracker.origins.warnings:
                batch.launch.warn("undefined", message, read.file, read.line)
            batch.observers = observers
            # They refer to the batch, and would keep its memory alive.
            del batch.undefined, batch.mbarriers, batch.cluster_barrier

    def _run(self) -> None:
        kernel = self.batch.launch.program.entry
        entry = kernel.nodes[0]
        unset = {} if self.batch.shortcuts else self.batch.undefined.unset(kernel)
        group = Group(self.batch, entry, self.batch.alive, fresh_registers(entry), undefined=unset)
        self._send(group, entry)
        while self.ready or self._wake():
            self._advance(self.ready.pop(min(self.ready)))

    def _send(self, group: Group, node: Node | None, to: Groups | None = None) -> None:
        assert node
        group.node = node
        key = group.key
        for groups in (self.ready, self.parked, self.spinning):
            if key in groups:
                group.absorb(groups.pop(key))
        (self.ready if to is None else to)[key] = group

    def _advance(self, group: Group) -> None:
        node, registers, undefined = group.node, group.registers, group.undefined
        tracker = self.batch.undefined
        tracker.group, tracker.threads = group, group.mask
        if self.parked:
            self.barriers.skipped.note(group, self.parked.values())
        for instruction, (step, dead) in zip(node.body, node.steps, strict=True):
            if undefined:
                tracker.before_step(group, instruction)
            step(group)
            for slot in dead:
                del registers[slot]
                if undefined:
                    undefined.pop(slot, None)
        if undefined:
            tracker.before_end(group)
        action = node.end and node.end.action
        if self.batch.shortcuts and node.end and self.batch.shortcuts.omits(node.end):
            action = None
        if isinstance(action, Collective):
            self._release([group], collectives.run_if_ready(group))
        elif isinstance(action, Barrier):
            self._release([group], self.barriers.pass_if_all_here(group))
        elif isinstance(action, ClusterWait):
            self._release([group], self.batch.cluster_barrier.complete([group]))
        elif node.closes:
            self._go_round(group, node.closes)
        else:
            self._count(node, group.mask)
            if isinstance(action, Call):
                self.batch.watchdog.check(group, node.instructions[-1])
                for callee in calls.enter(group, action):
                    self._send(callee, callee.node)
            elif isinstance(action, Return):
                self._return(group, action)
            else:
                self._branch(group, action if isinstance(action, Branch) else None)

    def _count(self, node: Node, mask: Mask) -> None:
        for observer in self.batch.observers:
            observer.on_node(node, mask)

    def _branch(self, group: Group, branch: Branch | None) -> None:
        node = group.node
        taken = group.mask if node.targets else None
        if node.condition:
            taken = group.mask.where(node.condition(group))
        if not taken:
            self._send(group, node.next)
            return
        if taken is not group.mask and (rest := group.mask.without(taken)):
            self._send(group.part(rest), node.next)
            group.mask = taken
        if branch and branch.index:
            index = np.minimum(branch.index(group), len(node.targets) - 1)
            for choice in np.unique(taken.pick(index)):
                if chosen := taken.where(index == choice):
                    self._send(group.part(chosen), node.targets[choice])
        else:
            self._send(group, node.targets[0])

    def _go_round(self, group: Group, loop: Loop) -> None:
        self.batch.watchdog.check(group, loop.last, loop)
        stuck = loop.waits and self.lanes_last_turn.get(loop) == group.mask.lanes
        self.lanes_last_turn[loop] = group.mask.lanes
        self._send(group, group.node.next, self.spinning if stuck else None)

    def _return(self, group: Group, action: Return) -> None:
        if group.frames and not action.whole_thread:
            self._send(group, calls.leave(group))
            return
        for observer in self.batch.observers:
            observer.on_exit(group.mask)
        self.batch.alive = self.batch.alive.without(group.mask) or self.batch.alive
        self.batch.watchdog.note_progress()

    def _release(self, groups: list[Group], passed: list[Group]) -> None:
        """Move on the parts that have `passed`, and park what is left of `groups`."""
        for group in groups:
            left: Mask | None = group.mask
            for part in passed:
                if left and part.key == group.key:
                    left = None if part is group else left.without(part.mask)
            if left:
                group.mask = left
                self.parked[group.key] = group
        for part in passed:
            self._count(part.node, part.mask)
            self._send(part, part.node.next)

    def _wake(self) -> bool:
        """Nothing can run. Complete what the waiting threads allow; False if all have exited."""
        cluster = self.batch.cluster_barrier
        for complete in (collectives.run_parked, self.barriers.complete, cluster.complete):
            waiting = [self.parked[key] for key in sorted(self.parked)]
            if passed := complete(waiting):
                self.parked = {}
                self._release(waiting, passed)
                break
        else:
            self.batch.mbarriers.check_progress(self.spinning.values())
        spinning, self.spinning = self.spinning, {}
        for group in spinning.values():
            self._send(group, group.node)
        if self.parked and not self.ready:
            raise cluster.deadlock(waiting) or deadlock(waiting)
        return bool(self.ready)
