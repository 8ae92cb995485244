"""Puts the parts together.

Each unit of the card needs some time for its share of the launch, and the launch can be no faster
than the busiest. It is slower if too few blocks are resident to hide each other's waits. Those
waits grow as L2 and DRAM get busy, so the answer is the time that agrees with itself.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ptxemu.costs import SECTOR
from ptxemu.datatypes import WARP, Array
from ptxemu.model import atomics, dram, hopper, l1, l2, latency, pipes, waves
from ptxemu.model.card import Card, along
from ptxemu.model.latency import Waits
from ptxemu.model.pipeline import Pipeline
from ptxemu.model.reuse import Stream, missed
from ptxemu.model.work import Work, width_of

STARTS, LATENCY, LAUNCH, CHANGE = "starting blocks", "latency", "launch", "the next block"
BUSY = 0.7  # of the time, for a unit to count as the limit
FULLEST = 0.8  # beyond this a played pipeline makes its own queues, and needs no formula for them


@dataclass(frozen=True)
class Prediction:
    """Times are in cycles."""

    cycles: float
    launch: float  # of those, what an empty kernel takes too
    busy: dict[str, float]  # by unit
    waits: dict[str, float]  # the shares of a block's life, by cause
    costs: dict[str, dict[int, float]]  # a unit or LATENCY -> a PTX instruction -> its share
    traffic: dram.Traffic

    @property
    def limit(self) -> str:
        unit = max(self.busy, key=self.busy.__getitem__)
        if self.launch > self.cycles / 2:
            return LAUNCH
        return unit if self.busy[unit] >= BUSY * (self.cycles - self.launch) else LATENCY


def predict(
    work: Work, card: Card, resident: int, shared_bytes: int, warm: set[int] | None = None
) -> Prediction:
    """An SM holds `resident` blocks, with `shared_bytes` each. `warm` is None for a first launch;
    for a later one it has the addresses of the tensors that are still in L2."""
    sample = work.sample
    per_sm = math.ceil(sample.grid_blocks / hopper.sms_reached(card, sample.cluster, resident))
    resident = min(resident, per_sm)

    sectors = Stream.of(
        [touch for touch in sample.touches if touch.space == "global"], sample.followed
    )
    room = max(card.l1_bytes - resident * shared_bytes, card.l1_bytes / 12)
    missing = l2.misses(work, sectors, room, resident, per_sm)
    traffic = dram.traffic(work, sectors, card, resident * card.sms, warm or set())
    spilled = _add_local_traffic(work, card, resident, missing, traffic)
    units = pipes.demand(work, card) | l1.demand(work, card) | l2.demand(work, missing, card)
    costs = {unit: _by_source(work, cycles) for unit, cycles in units.items()}
    at_l2 = units.pop(l2.NAME)

    slowdown = pipes.slowdown(work, card)
    busy = {unit: cycles.sum() * per_sm * slowdown for unit, cycles in units.items()}
    busy[l2.NAME] = at_l2.sum() * sample.grid_blocks / card.sms
    busy[dram.NAME], costs[dram.NAME] = traffic.cycles(card), traffic.by_instruction
    busy[atomics.NAME], costs[atomics.NAME] = atomics.cycles(work, card)
    busy[STARTS] = (per_sm - 1) * along(card.block_start, sample.warps)

    journey = _journey(work, sectors, missing, traffic, spilled)
    scheduler = max(units[u].sum() for u in units if u in pipes.SCHEDULER_UNITS)
    demands = [scheduler, *(units[u].sum() for u in (l1.NAME, l1.CONSTANT, l2.LINK))]
    change = along(card.block_change, sample.warps)
    # Nothing is left to hide the atomics with which the last wave ends.
    closing = busy[atomics.NAME] * atomics.closing_share(work) * resident / per_sm
    mixed = 2 * min(traffic.read, traffic.written) / max(traffic.read + traffic.written, 1)
    dram_queue = card.dram_queue + mixed * (card.dram_queue_mixed - card.dram_queue)

    def queues(time: float) -> tuple[float, float]:
        """If L2 and DRAM are as busy as they would be in `time`."""
        return _queue(card.l2_queue, busy[l2.NAME], time), _queue(dram_queue, busy[dram.NAME], time)

    def attempt(time: float) -> tuple[float, Waits]:
        walk = latency.Walk(work, card, units, journey, queues(time))
        together = waves.sm_time(walk.cycles + change, demands, per_sm, resident) - change
        return max(together, walk.cycles * sample.unevenness) * slowdown + closing, walk.by_source()

    if sample.script:
        plain = {unit: costs[unit] for unit in (*units, l2.NAME)}
        pipeline = Pipeline(work, card, plain, traffic, per_sm, resident)
        costs |= pipeline.costs()
        busy[l2.NAME] = sum(costs[l2.NAME].values()) * sample.grid_blocks / card.sms
        inside = {u: sum(costs[u].values()) * per_sm for u in pipeline.units if u != l2.NAME}
        lines = queues(max((busy | inside).values()) / FULLEST)
        cycles, slowdown, waited = pipeline.time(units, journey, lines, slowdown)
        busy |= {unit: cycles * slowdown for unit, cycles in inside.items()}
        time = max(cycles * slowdown + closing, *busy.values())
        waited = {key: cycles * slowdown for key, cycles in waited.items()}
    else:
        floor = max(busy.values()) * 1.001
        low, (high, waited) = floor, attempt(floor)
        while high > 1.005 * low:
            middle = math.sqrt(low * high)
            time, waited = attempt(middle)
            low, high = (middle, min(high, time)) if time > middle else (max(low, time), middle)
        time = max(low, high)

    waits: dict[str, float] = defaultdict(float)
    costs[LATENCY] = defaultdict(float)
    for (cause, number), cycles in waited.items():
        waits[cause] += cycles
        costs[LATENCY][number] += cycles
    if per_sm > resident:
        waits[CHANGE] = change
    # The rest of a block's life is spent behind other blocks, at the busiest unit.
    life = time / math.ceil(per_sm / resident)
    unit = max(busy, key=busy.__getitem__)
    waits[{dram.NAME: latency.GLOBAL, STARTS: CHANGE}.get(unit, unit)] += max(
        life - sum(waits.values()), 0
    )
    launch = card.first_launch if warm is None else card.next_launch
    shares = {name: _shares(parts) for name, parts in costs.items()}
    return Prediction(launch + time, launch, busy, _shares(waits), shares, traffic)


def _queue(at_half: float, busy: float, time: float) -> float:
    """The wait in a queue with random arrivals. The measured latencies follow this rule."""
    return at_half * busy / (time - busy)


def _shares(parts: dict) -> dict:
    total = sum(parts.values())
    return {key: float(part / total) for key, part in parts.items() if part > 0}


def _by_source(work: Work, cycles: Array) -> dict[int, float]:
    totals: dict[int, float] = defaultdict(float)
    for op, spent in zip(work.code.ops, cycles, strict=True):
        if op.source is not None:
            totals[op.source] += spent
    return totals


def _add_local_traffic(
    work: Work, card: Card, resident: int, missing: l2.Misses, traffic: dram.Traffic
) -> float:
    """Local memory reaches DRAM if that of all resident threads overflows L2. Gives that share."""
    threads = min(resident * card.sms, work.sample.grid_blocks) * work.sample.threads
    spilled = float(missed(work.code.local_bytes * threads, card.l2_bytes))
    for number, op in enumerate(work.code.ops):
        if spilled and op.name in ("LDL", "STL"):
            moved = work.requests(number, "local").sectors * SECTOR
            moved = moved or work.runs[number] * WARP * width_of(op)
            moved *= spilled * work.sample.grid_blocks
            traffic.written += moved * (op.name == "STL")
            traffic.read += moved * (op.name == "LDL") * missing.local
            traffic.by_instruction[op.source or 0] += moved
    return spilled


def _journey(
    work: Work, sectors: Stream, missing: l2.Misses, traffic: dram.Traffic, spilled: float
) -> latency.Journey:
    """A request waits for the slowest of its sectors."""
    totals: dict[int | None, Array] = defaultdict(lambda: np.zeros(3))
    for touch, in_l1, in_l2 in zip(sectors.touches, missing.chances, traffic.chances, strict=True):
        site = work.sites[touch.number, "global"]
        if site.count and touch.pattern.mask.in_warp[work.sample.followed].any():
            past_l1 = min(in_l1 * site.sectors / site.count, 1)
            past_l2 = min(1 - (1 - min(in_l2, 1)) ** (site.lines / site.count), past_l1)
            totals[touch.number] += touch.weight * np.array([1, past_l1, past_l2])
    journey = latency.Journey(*np.zeros((3, len(work.runs))))
    for number, op in enumerate(work.code.ops):
        if op.name == "LDL":
            journey.past_l1[number], journey.past_l2[number] = (
                missing.local,
                missing.local * spilled,
            )
        elif "global" in work.shares[number]:
            asked = work.requests(number, "global")
            count, *past = totals.get(op.source, (1, 1, 1))
            journey.past_l1[number], journey.past_l2[number] = np.divide(past, count)
            journey.lines[number] = asked.lines / max(asked.count, 1e-9)
    return journey
