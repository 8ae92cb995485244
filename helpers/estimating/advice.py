"""One sentence on what to try, from what bounds a launch."""

from helpers.estimating import hopper_advice
from helpers.hardware import Occupancy
from ptxemu.costs import SECTOR
from ptxemu.model import atomics, dram, l1, l2, latency, pipeline, pipes, prediction
from ptxemu.model.card import Card
from ptxemu.model.prediction import Prediction
from ptxemu.model.requests import LINE, Requests
from ptxemu.model.work import Work

WASTE = 1.5  # times the ideal, from which a pattern is worth a word
SATURATED = 0.92  # the share of the time from which a unit has nothing left to give
_SHARED_BY_SMS = dram.NAME, l2.NAME, atomics.NAME  # more blocks get no more from these

_FOR_UNIT = {
    prediction.LAUNCH: "The launch costs more than the work: give it more to do, or merge it with "
    "the kernel next to it.",
    prediction.STARTS: "Blocks end as fast as the card can start them: use larger blocks, or give "
    "each thread several elements.",
    atomics.NAME: "Atomics are taking turns: combine values in the warp or the block first, and "
    "make one atomic for all of them.",
    l1.CONSTANT: "Constant memory serves one address at a time: keep a table that lanes index "
    "differently in shared memory.",
    "issue": "The schedulers are full, so only fewer instructions will help: move index arithmetic "
    "and tests out of the inner loop, or share them between several elements.",
    "register reads": "Instructions queue for their operands, so only fewer of them will help: "
    "work out once what several results share.",
    "FP32": "The FP32 pipe is nearly full: only less arithmetic, or the tensor cores, will help.",
    "FP16": "The FP16 pipe is nearly full: work on pairs with half2, or use the tensor cores.",
    "FP64": "Double precision bounds it: if float will do, look for a constant such as 0.5 that "
    "lacks its f, or a function such as exp in place of expf.",
    "special functions": "Divisions, roots, exponentials and conversions bound it: work out once "
    "what does not change, and multiply by a reciprocal.",
    "integer multiply": "Integer multiplication bounds it: use 32-bit indices, and avoid / and % "
    "by a number that the compiler does not know.",
    "integer and logic": "Integer arithmetic and comparisons bound it: use 32-bit indices, and "
    "unroll loops so that offsets become constants.",
    "tensor cores": "The tensor cores are nearly full: this is close to the most that mma gives.",
    "barriers": "It mostly meets at barriers: do more between two of them, and use shuffles within "
    "a warp.",
}
_FOR_WAIT = {
    latency.GLOBAL: "Warps mostly wait for global memory: have each thread start several loads, or "
    "wider ones, before it uses any.",
    latency.SHARED: "Warps mostly wait for shared memory and shuffles: give each thread several "
    "independent values to work on.",
    pipeline.LOADS: "Warps mostly wait for copies: keep more of them in flight.",
    pipeline.STORES: "Warps mostly wait for bulk stores: keep more of them in flight.",
    prediction.CHANGE: _FOR_UNIT[prediction.STARTS],
    latency.BARRIER: _FOR_UNIT["barriers"],
}
_CHAIN = "Each instruction waits for the one before: give each thread several independent chains"


def advise(work: Work, predicted: Prediction, occupancy: Occupancy, card: Card, dsl: bool) -> str:
    limit, blocks = predicted.limit, work.sample.grid_blocks
    if limit == prediction.LAUNCH:
        return _FOR_UNIT[limit]
    if blocks < card.sms * 0.75 and limit not in _SHARED_BY_SMS:
        idle = f"{card.sms - blocks} of the {card.sms} SMs get no block"
        return f"{idle}: split the work into more blocks."
    if work.sample.script and (
        sentence := hopper_advice.advise(work, predicted, occupancy, card, dsl)
    ):
        return sentence
    doubles = predicted.busy.get("FP64", 0)
    if limit in (pipes.ISSUE, pipes.REGISTERS) and doubles > predicted.busy[limit] / 2:
        return f"Much of its work is in double precision: {_FOR_UNIT['FP64'].partition(': ')[2]}"
    if limit == prediction.LATENCY:
        limit = max(predicted.waits, key=predicted.waits.__getitem__)
        if limit in _FOR_WAIT or limit in (latency.ARITHMETIC, latency.ISSUING):
            sentence = _FOR_WAIT.get(limit, f"{_CHAIN}.")
            warps = min(occupancy.blocks, -(-blocks // card.sms)) * occupancy.warps_per_block
            if warps <= occupancy.warp_slots / 4:
                return f"{sentence[:-1]}; or give an SM more warps than its {warps}."
            return sentence
        diagnosis, _, cure = (
            _FOR_UNIT.get(limit) or _for_memory(work, predicted, limit)
        ).partition(": ")
        if any(word in diagnosis for word in ("full", "bound", "busy")):
            return f"No unit is full, but warps queue most for {limit}: {cure}"
    return _FOR_UNIT.get(limit) or _for_memory(work, predicted, limit)


def _total(work: Work, space: str, prefix: str = "") -> Requests:
    total = Requests()
    for number, op in enumerate(work.code.ops):
        if op.name.startswith(prefix):
            total.add(work.requests(number, space), 1)
    return total


def _for_memory(work: Work, predicted: Prediction, unit: str) -> str:
    far, near = _total(work, "global"), _total(work, "shared")
    local = sum(
        n for op, n in zip(work.code.ops, work.runs, strict=True) if op.name in ("LDL", "STL")
    )
    if local > far.count + near.count:
        return (
            "Most accesses are to local memory: index a thread's arrays only with constants, or "
            "need fewer registers."
        )
    if unit == l1.NAME and near.rounds > near.count * WASTE and near.rounds > far.wavefronts:
        return "Atomics in shared memory collide: combine values within a warp first."
    if unit == l1.NAME and near.wavefronts > max(near.ideal * WASTE, far.wavefronts):
        times = near.wavefronts / near.ideal
        return f"Bank conflicts cost {times:.1f} times the ideal: pad the rows, or swizzle them."
    moved = predicted.traffic.read + predicted.traffic.written
    blocks, distinct = work.sample.grid_blocks, sum(predicted.traffic.touched.values())
    # A cache can serve the rest of a sector to a later request, and then DRAM loses nothing.
    spared = {
        l1.NAME: far.wavefronts <= near.wavefronts,
        dram.NAME: moved <= WASTE * far.bytes * blocks,
    }
    if far.sectors > far.ideal * WASTE and not spared.get(unit):
        return (
            f"Requests touch {far.sectors / far.ideal:.1f} times the sectors that their bytes "
            "would fill: have neighbouring lanes use neighbouring addresses."
        )
    if unit == l1.NAME:
        return (
            "L1 is busy with loads and shuffles: keep values in registers, and use each for "
            "several results."
        )
    if unit in (l2.NAME, l2.LINK):
        return _for_l2(far, _total(work, "global", "ST"), distinct / blocks)
    if unit == dram.NAME and moved > WASTE * distinct:
        return "The same bytes cross to DRAM more than once: finish with them while they are near."
    if (busy := predicted.busy.get(dram.NAME, 0) / predicted.cycles) < SATURATED:
        return (
            f"DRAM is {busy:.0%} busy: more loads in flight can gain the rest, and beyond that "
            "only fewer bytes will help."
        )
    return (
        "DRAM is nearly full, so only fewer bytes will help: fuse kernels, or use a smaller type."
    )


def _for_l2(asked: Requests, stores: Requests, distinct: float) -> str:
    """`distinct` is a block's share of the bytes that the launch touches."""
    if stores.bytes > max(WASTE * distinct, asked.bytes / 3):
        return "The same addresses are written again and again: keep the value in a register."
    if asked.bytes - stores.bytes > WASTE * distinct:
        return "Blocks fetch the same data from L2 again and again: use larger tiles."
    if asked.lines * LINE > WASTE * asked.sectors * SECTOR:
        return "Requests use little of each 128-byte line: have a warp move more bytes in a row."
    return "L2 is nearly full, so only fewer bytes will help: fuse kernels, or use a smaller type."
