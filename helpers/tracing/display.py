"""A trace's tables, with a row for each line of source."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from helpers.tables import Table
from helpers.tracing.rows import Executed, Site

SOURCE_WIDTH = 48
_MERGING = (
    "These are the PTX's counts: ptxas may merge neighbouring loads, and then a GPU counts fewer."
)
_BOUNDS = "≥ marks a lower bound, which the totals leave out."
UNLISTED = "What TMA, bulk copies and wgmma read or write is not in this table."
_WMMA = "The counts for wmma are estimates, since PTX does not say how it loads."


def _labels(rows: Iterable[Site | Executed]) -> dict[tuple[str | None, int | None], str]:
    """Each line's number, after its file's name if there are several files."""
    lines = {(row.file, row.line) for row in rows}
    several = len({file for file, _ in lines if file}) > 1
    return {
        (file, line): "–"
        if not line
        else f"{PurePath(file or '').name}:{line}"
        if several
        else str(line)
        for file, line in sorted(lines, key=lambda place: (place[0] or "", place[1] or 0))
    }


def _shortened(source: str) -> str:
    return source if len(source) <= SOURCE_WIDTH else source[: SOURCE_WIDTH - 1] + "…"


def _access(site: Site) -> str:
    special = next((n for n in ("ldmatrix", "cp.async") if site.opcode.startswith(n)), None)
    return f"{site.space} {special or site.kind}"


def _numbers(sites: Sequence[Site]) -> list[object]:
    requests, lanes, cost, ideal = (
        sum(getattr(site, name) for site in sites)
        for name in ("requests", "lanes", "cost", "ideal")
    )
    bound = "" if sites[0].kind in ("load", "store") else "≥ "
    columns = [f"{bound}{cost:,}", ""][:: 1 if sites[0].space == "global" else -1]
    return [requests, f"{lanes / requests:.1f}", *columns, ideal, f"{bound}{cost / ideal:.1f}×"]


def memory_table(sites: Sequence[Site]) -> Table:
    labels = _labels(sites)
    groups: dict[str, dict[tuple[str, str, str], list[Site]]] = {
        label: {} for label in labels.values()
    }
    for site in sites:
        key = site.source, _access(site), ", ".join(site.arrays)
        groups[labels[site.file, site.line]].setdefault(key, []).append(site)
    rows = [
        [label, _shortened(source), access, arrays, *_numbers(chosen)]
        for label, accesses in groups.items()
        for (source, access, arrays), chosen in accesses.items()
    ]
    plain = [site for site in sites if site.kind in ("load", "store")]
    for space in ("global", "shared"):
        if chosen := [site for site in plain if site.space == space]:
            rows.append(["", "total", space, "", *_numbers(chosen)])
    notes = [_MERGING] if sites else ["No global or shared memory was touched."]
    notes += [_BOUNDS] * (len(plain) < len(sites)) + [_WMMA] * any(not site.exact for site in plain)
    header = ["line", "source", "access", "array", "requests", "lanes", "sectors", "wavefronts"]
    return Table([*header, "ideal", "× ideal"], rows, note=" ".join(notes))


def instruction_table(executed: Sequence[Executed]) -> Table:
    labels = _labels(executed)
    groups: dict[str, dict[str, list[Executed]]] = {
        label: defaultdict(list) for label in labels.values()
    }
    for row in executed:
        groups[labels[row.file, row.line]][row.source].append(row)

    def numbers(rows: Sequence[Executed]) -> list[object]:
        warps = sum(row.warps for row in rows)
        return [warps, f"{sum(row.lanes for row in rows) / max(warps, 1):.1f}"]

    rows = [
        [label, _shortened(source), *numbers(chosen)]
        for label, sources in groups.items()
        for source, chosen in sources.items()
    ]
    note = "PTX instructions, counted once for each warp. A GPU runs what ptxas makes of them."
    header = ["line", "source", "instructions", "active lanes"]
    return Table(header, [*rows, ["", "total", *numbers(executed)]], note=note)
