"""Tables of the chip's area, of a placement, and of the outer enumeration."""

from collections.abc import Iterable

from chipmodel import Chip, Placement, Proposal, costs
from helpers.tables import Table


def area_table(chip: Chip) -> Table:
    rows = [*chip.areas.items(), ("total", chip.area), ("limit", costs.AREA_LIMIT)]
    return Table(["part", "mm²"], [(name, f"{area:.2f}") for name, area in rows])


def placement_table(placement: Placement) -> Table:
    """How many panels of each phase an SM owns, and how full its work groups are."""
    if not placement:
        return Table(["placement"], [[repr(placement)]])
    chip, demands = placement.chip, placement.demands
    counts = [placement.panels_by_sm(phase) for phase in range(len(demands))]
    rows: list[list[object]] = []
    for sm in range(chip.sms):
        used = [placement.used_kib(sm * chip.groups + group) for group in range(chip.groups)]
        rows.append([f"SM {sm}", *(n[sm] or None for n in counts), " ".join(map(str, used))])
    busiest = [max(n.values()) for n in counts]
    rows.append(["busiest SM", *busiest, ""])
    rows.append(["cycles a panel", *(demand.cycles for demand in demands), ""])
    loads = [n * demand.cycles for n, demand in zip(busiest, demands, strict=True)]
    rows.append(["load", *loads, f"{placement.load:,} in all"])
    names = [demand.name.replace("attention", "K/V") for demand in demands]
    note = f"Panels of each phase that each SM owns. The placement is {placement.status}."
    return Table(["", *names, "KiB in each WG"], rows, note)


def proposal_table(proposals: Iterable[Proposal]) -> Table:
    """A row for each SM count, and a column for each panel width."""
    cells = {(each.chip.sms, each.plan.panel): _outcome(each) for each in proposals}
    counts, widths = (sorted({key[axis] for key in cells}) for axis in (0, 1))
    rows = [[sms, *(cells.get((sms, width)) for width in widths)] for sms in counts]
    return Table(["SMs", *(f"{width} columns" for width in widths)], rows)


def _outcome(proposal: Proposal) -> str:
    if proposal.placement:
        return f"load {proposal.placement.load:,}, {proposal.placement.status}"
    if proposal.placement is not None:
        return proposal.placement.status
    return "no: area" if proposal.chip.area > costs.AREA_LIMIT else "no: capacity"
