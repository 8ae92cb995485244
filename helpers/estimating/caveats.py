"""The reasons to doubt the time of a launch that could be modelled."""

import re
from collections.abc import Iterator

from helpers.estimating.steps import Doubt, History, Trust
from ptxemu import Launch
from ptxemu.model import sampling
from ptxemu.model.dependence import steers
from ptxemu.model.work import Work

UNEVEN = 3  # the busiest block's work over the mean, from which the order of blocks matters
# SASS instructions that take far longer than their turn at the scheduler.
UNTIMED = {
    r"NANOSLEEP": "sleeps",
    r"MEMBAR.*\.(GPU|SYS)": "waits at a fence, such as __threadfence",
    r"CALL\.ABS": "calls a function that is not in its code, such as printf or malloc",
}


def caveats(launch: Launch, work: Work, history: History, retries: bool) -> Iterator[Doubt]:
    name, sample = launch.name, work.sample
    if not sample.whole:
        yield Doubt(
            Trust.AT_LEAST,
            f"A few blocks of {name} had not ended within the emulator's allowance, at most "
            f"{sampling.SECONDS:g} s. Only what they had done by then is counted.",
        )
    if retries:
        yield Doubt(
            Trust.AT_LEAST,
            f"{name} repeats an atomic until it succeeds, and the whole grid would repeat it more "
            "often than a few blocks do.",
        )
    ops = (op for op, runs in zip(work.code.ops, work.runs, strict=True) if runs)
    ran = [op.opcode for op in ops if not work.code.is_of_cluster(op)]
    for pattern, deed in UNTIMED.items():
        if any(re.match(pattern, opcode) for opcode in ran):
            yield Doubt(Trust.AT_LEAST, f"{name} {deed}, and that time is not counted.")
    if sample.guessed:
        yield Doubt(
            Trust.ROUGH,
            f"{name} has a long loop that its data can end early. It is counted as running to its "
            "bound, so the real time may be far shorter.",
        )
    if history.peeked:
        yield Doubt(
            Trust.ROUGH,
            f"Before {name}, Python reads the result of an earlier step. That step was not run, so "
            "this is the launch for the value that is there now.",
        )
    if sample.unevenness > UNEVEN and sample.grid_blocks > 1:
        yield Doubt(
            Trust.ROUGH,
            f"The blocks of {name} are very unequal: of {len(sample.blocks)} that were run, one "
            f"did {sample.unevenness:.1f} times the mean work. Their order on the card matters.",
        )
    stale = {window for window, t in sample.tensors.items() if history.lacks(t.address, t.size)}
    loads = [t for t in sample.touches if t.kind != "store" and t.window in stale]
    if loads and steers(launch.program, {touch.number for touch in loads}):
        names = ", ".join(sorted({f"`{sample.tensors[touch.window].name}`" for touch in loads}))
        yield Doubt(
            Trust.ROUGH,
            f"The branches or addresses of {name} depend on {names}, which an earlier step writes. "
            "That step was not run, so this is the time for the values that are there now.",
        )
