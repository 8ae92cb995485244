"""What to try in a kernel with bulk copies or wgmma: what most keeps its busiest unit waiting."""

from helpers.hardware import Occupancy
from ptxemu.model import dram, hopper, l1, l2, latency, pipeline
from ptxemu.model.card import Card
from ptxemu.model.prediction import Prediction
from ptxemu.model.unawaited import TENSOR
from ptxemu.model.work import Work

FULL = 0.9  # of the time, for a unit to have little left to give
NOTABLE = 0.07  # of the time, for a loss to be worth a word
_IDLE = "The tensor cores stand idle while"


def advise(work: Work, predicted: Prediction, occupancy: Occupancy, card: Card, dsl: bool) -> str:
    """Empty if the advice for any kernel will do. In a `dsl`, the compiler writes the wgmmas."""
    time = predicted.cycles - predicted.launch
    busy = {unit: cycles / time for unit, cycles in predicted.busy.items()}
    busiest, waits = max(busy, key=busy.__getitem__), predicted.waits
    ran = {op.name for op, runs in zip(work.code.ops, work.runs, strict=True) if runs}
    multiplies = any(name.endswith("GMMA") for name in ran)
    if work.code.local_bytes and "LDL" in ran and busiest != TENSOR:
        return "Registers spill to local memory: give each warpgroup a smaller part of the tile."
    if busy[busiest] >= FULL and busiest != TENSOR:
        return _for_full(work, predicted, busiest, multiplies, dsl)
    loading = waits.get(pipeline.LOADS, 0) + waits.get(latency.GLOBAL, 0)
    slack = 1 - busy[busiest]  # no cure can gain more
    losses = {
        f"Warps wait for loads {loading:.0%} of the time: start them further ahead, with more "
        "stages.": min(loading, slack)
    }
    if multiplies:
        writing = sum(waits.get(cause, 0) for cause in (l2.NAME, l2.LINK, pipeline.STORES))
        cure = (
            "let a block multiply its next tile meanwhile"
            if "UTMASTG" in ran
            else "send those by TMA from shared memory, while the next tile is multiplied"
        )
        overlap = "wait for a wgmma only after the next has started, or let warpgroups take turns"
        if dsl:
            cure = "choose tiles and stages of which an SM holds two blocks, to take turns"
            overlap = f"make each product of tiles larger, or {cure}"
        losses |= {
            f"{_IDLE} results are written: {cure}.": min(writing, slack),
            f"{_IDLE} warps do other work: {overlap}.": slack - loading - writing,
        }
    if busy[busiest] >= FULL:
        losses = {"The tensor cores are nearly full: little is left to gain.": NOTABLE}
    losses |= _idle_sms(work, occupancy, card)
    sentence = max(losses, key=losses.__getitem__)
    return sentence if multiplies or losses[sentence] >= NOTABLE else ""


def _for_full(work: Work, predicted: Prediction, unit: str, multiplies: bool, dsl: bool) -> str:
    if unit == l1.NAME and multiplies and predicted.waits.get(pipeline.MULTIPLYING, 0) > 0.5:
        cure = "use wider tiles" if dsl else "make each wgmma wider, or give it A in registers"
        return f"Shared memory cannot feed wgmma any faster: {cure}."
    again = predicted.busy[l2.NAME] > predicted.busy[dram.NAME]
    if unit in (l2.NAME, l2.LINK) and multiplies and again:
        shares = unit == l2.NAME and work.sample.cluster == 1 and not dsl
        return (
            "Tiles cannot come from L2 any faster: use larger ones, which need fewer bytes for "
            f"each result{', or multicast them in a cluster' * shares}."
        )
    return ""


def _idle_sms(work: Work, occupancy: Occupancy, card: Card) -> dict[str, float]:
    """A sentence, and the share of the card's time that it is about."""
    sample = work.sample
    reached = hopper.sms_reached(card, sample.cluster, occupancy.blocks)
    per_sm = -(-sample.grid_blocks // reached)
    used = sample.grid_blocks / (card.sms * per_sm)
    if per_sm <= occupancy.blocks:
        used /= sample.unevenness
    if reached / card.sms < 1 - NOTABLE:
        cause = f"Clusters of {sample.cluster} reach only {reached:.0f} of the {card.sms} SMs"
        return {f"{cause}: use smaller clusters.": 1 - used}
    return {
        f"The work does not fill its last wave, so SMs are idle {1 - used:.0%} of the time: "
        "choose a tile size that shares it out more evenly.": 1 - used
    }
