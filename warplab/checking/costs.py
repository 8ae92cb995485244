"""What an exercise asks for beyond a right result. Each failure names a line and lanes."""

from typing import Any

import numpy as np

from helpers.course.exercises import Wrong, require
from helpers.cuda.kernel import Kernel
from helpers.hardware import WARP
from helpers.pictures.banks import BANKS, WORD
from helpers.pictures.lettering import counted
from helpers.tracing import Request, Trace

SECTOR, WAVEFRONT = 32, 128  # bytes


def clash(request: Request) -> str:
    """Two lanes of one phase that want different words of one bank, in words."""
    for phase in request.phases():
        first_in_bank: dict[int, int] = {}
        for lane in phase:
            word = request.addresses[lane] // WORD
            other = first_in_bank.setdefault(word % BANKS, lane)
            if request.addresses[other] // WORD != word:
                return f"lanes {other} and {lane} want different words of bank {word % BANKS}"
    return "no two lanes of a phase want different words of one bank"


def require_no_conflicts(t: Trace) -> None:
    worst = t.where(space="shared").worst()
    if worst is not None and worst.cost > worst.ideal:
        raise Wrong(
            f"The result is right, but line {worst.line} has a bank conflict: in warp "
            f"{worst.warp}, {clash(worst)}. That {worst.kind} takes {worst.cost} wavefronts, where "
            f"{worst.ideal} would do."
        )


def require_shared_bytes(kernel: Kernel, most: int) -> None:
    require(
        kernel.shared_bytes <= most,
        f"The kernel takes {kernel.shared_bytes:,} bytes of shared memory, and may take {most:,}.",
    )


def require_sectors(t: Trace, most: int) -> None:
    """At most that many sectors: it rules out uncoalesced requests, and fetching twice."""
    used = sum(site.cost for site in t.where(space="global"))
    if used > most:
        worst = t.where(space="global").worst()
        assert worst is not None
        lanes = worst.active.nonzero()[0]
        cause = (
            f"Line {worst.line} is not coalesced: lanes {lanes[0]} to {lanes[-1]} of warp "
            f"{worst.warp} touch {worst.cost} sectors, where {worst.ideal} would do."
            if worst.cost > worst.ideal + 1
            else "Let whole warps move each element once, and share it through shared memory."
        )
        raise Wrong(
            f"The result is right, but costs {used:,} sectors; {most:,} are allowed. {cause}"
        )


def require_through_shared(t: Trace, least_bytes: int) -> None:
    for kind in ("store", "load"):
        moved = sum(site.lanes * site.width for site in t.where(space="shared", kind=kind))
        require(
            moved >= least_bytes,
            f"The result is right, but the data must pass through shared memory: the kernel "
            f"{kind}s {moved:,} bytes there, and at least {least_bytes:,} are expected.",
        )


def require_wavefronts(t: Trace, most: int, blocks: int = 1) -> None:
    """At most that many for each of `blocks`: a request with few lanes is no cure for conflicts."""
    sites = t.where(space="shared")
    if (used := sum(site.cost for site in sites)) > most * blocks:
        site = min(sites, key=lambda site: (site.active_lanes, -site.cost))
        spent = f"{-(-used // blocks):,} wavefronts" + (" a block" if blocks > 1 else "")
        raise Wrong(
            f"The result is right and no request conflicts, but it takes {spent}, and "
            f"{most:,} are allowed. On line {site.line}, a request serves as few as "
            f"{counted(round(site.active_lanes), 'lane')}. Pack the work into full warps."
        )


def describe_mixed_warp(trace: Any, name: str) -> str:
    """Two lanes of one warp, of which one wrote an even element and the other an odd one."""
    touched = trace.touched(name, kind="store")
    warps = touched.block * WARP + touched.warp
    for warp in np.intersect1d(warps[0::2], warps[1::2])[:1]:
        even, odd = (2 * int(np.argmax(warps[side::2] == warp)) + side for side in (0, 1))
        return (
            f"In warp {warp % WARP}, lane {touched.lane[even]} has element {even} and lane "
            f"{touched.lane[odd]} has element {odd}."
        )
    return ""


def describe_spread(request: Any) -> str:
    """Where the first two active lanes of a request are, and what the request costs."""
    places = " and ".join(
        f"lane {lane} is at `{request.array}[{request.elements[lane]}]`"
        for lane in np.flatnonzero(request.active)[:2]
    )
    return (
        f"On line {request.line}, one {request.kind} of warp {request.warp} costs {request.cost} "
        f"sectors for {int(request.active.sum()) * request.width} bytes: {places}."
    )
