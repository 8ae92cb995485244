"""Barriers of a cluster, and of a block with and without a vote, and `__syncwarp`."""

from collections.abc import Callable

from ptxemu.datatypes import PRED, U32, Array
from ptxemu.program.decoder import Decoder
from ptxemu.program.instruction import Action, Barrier, ClusterWait, Collective
from ptxemu.program.table import opcode

_TALLIES: dict[str, Callable[[Array, Array], Array]] = {
    "popc": lambda ayes, voters: ayes,
    "and": lambda ayes, voters: ayes == voters,
    "or": lambda ayes, voters: ayes > 0,
}


@opcode("bar", "barrier")
def barrier(d: Decoder) -> Action:
    if d.flag("cluster"):
        d.flag("aligned")
        instruction, releases = d.instruction, d.take("acquire", "release", "relaxed") != "relaxed"
        if d.need("arrive", "wait") == "wait":
            return ClusterWait()
        return lambda group: group.batch.cluster_barrier.arrive(group, instruction, releases)
    if d.flag("warp"):
        d.need("sync")
        return Collective(d.source(U32), [], [], lambda group, members: [], orders_memory=True)
    d.flag("cta")
    aligned, form = d.flag("aligned") or d.name == "bar", d.need("sync", "arrive", "red")
    if form != "red":
        number = d.source(U32)
        threads = d.source(U32) if d.operands or form == "arrive" else None
        return Barrier(number, threads, aligned, waits=form == "sync")
    tally, result = _TALLIES[d.need(*_TALLIES)], d.target(d.type("u32", "pred"))
    number, threads = d.source(U32), d.source(U32) if len(d.operands) > 1 else None
    return Barrier(number, threads, aligned, vote=d.source(PRED), tally=tally, result=result)
