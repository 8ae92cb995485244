"""The memory instructions of a trace, and sums over any choice of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import overload

from helpers.tables import Table
from helpers.tracing.display import memory_table
from helpers.tracing.rows import Site
from ptxemu.observers.requests import Request

SPACES = ("global", "shared")
KINDS = ("load", "store", "atomic", "async")
Line = tuple[str | None, int | None]


def opcode_matches(opcode: str, wanted: str) -> bool:
    """`ld.shared` matches `ld.volatile.shared.f32`, but not `ldmatrix` or `ld.global`."""
    name, *modifiers = opcode.replace("::cta", "").split(".")
    wanted_name, *wanted_modifiers = wanted.strip(".").split(".")
    return name == wanted_name and set(wanted_modifiers) <= set(modifiers)


def file_matches(file: str | None, wanted: str) -> bool:
    return file is not None and wanted in (file, PurePath(file).name)


class Totals:
    """Sums over `sites`. They cover loads and stores, unless only other kinds were asked for."""

    @property
    def sites(self) -> Sites:
        raise NotImplementedError

    def _sum(self, space: str, field: str) -> int:
        sites = self.sites
        return sum(getattr(s, field) for s in sites if s.space == space and s.kind in sites.counted)

    @property
    def shared_wavefronts(self) -> int:
        return self._sum("shared", "cost")

    @property
    def ideal_shared_wavefronts(self) -> int:
        return self._sum("shared", "ideal")

    @property
    def shared_requests(self) -> int:
        return self._sum("shared", "requests")

    @property
    def global_sectors(self) -> int:
        return self._sum("global", "cost")

    @property
    def ideal_global_sectors(self) -> int:
        return self._sum("global", "ideal")

    @property
    def global_requests(self) -> int:
        return self._sum("global", "requests")

    @property
    def loads(self) -> Sites:
        return self.where(kind="load")

    @property
    def stores(self) -> Sites:
        return self.where(kind="store")

    @property
    def atomics(self) -> Sites:
        """Their counts are lower bounds."""
        return self.where(kind="atomic")

    @property
    def async_copies(self) -> Sites:
        """Their counts are lower bounds."""
        return self.where(kind="async")

    def where(
        self,
        *,
        space: str | None = None,
        kind: str | None = None,
        array: str | None = None,
        line: int | None = None,
        file: str | None = None,
        opcode: str | None = None,
    ) -> Sites:
        for name, value, choices in (("space", space, SPACES), ("kind", kind, KINDS)):
            if value is not None and value not in choices:
                raise ValueError(f"{name} is one of {choices}, not {value!r}.")
        sites = self.sites
        chosen = [
            site
            for site in sites
            if space in (None, site.space)
            and kind in (None, site.kind)
            and array in (None, *site.arrays)
            and line in (None, site.line)
            and (file is None or file_matches(site.file, file))
            and (opcode is None or opcode_matches(site.opcode, opcode))
        ]
        return Sites(chosen, KINDS if kind or opcode else sites.counted)

    def by_line(self) -> dict[Line, Sites]:
        sites, lines = self.sites, defaultdict(list)
        for site in sorted(sites, key=lambda site: (site.file or "", site.line or 0)):
            lines[site.file, site.line].append(site)
        return {line: Sites(chosen, sites.counted) for line, chosen in lines.items()}

    def worst(self) -> Request | None:
        """The request that is furthest above its ideal."""
        requests = (site.worst for site in self.sites)
        return max(requests, key=lambda request: request.cost - request.ideal, default=None)

    def table(self) -> Table:
        return memory_table(self.sites)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


class Sites(Totals, Sequence[Site]):
    def __init__(self, sites: Iterable[Site], counted: Sequence[str] = KINDS[:2]) -> None:
        self._sites = list(sites)
        self.counted = counted

    @property
    def sites(self) -> Sites:
        return self

    def __len__(self) -> int:
        return len(self._sites)

    def __iter__(self) -> Iterator[Site]:
        return iter(self._sites)

    @overload
    def __getitem__(self, index: int) -> Site: ...

    @overload
    def __getitem__(self, index: slice) -> Sites: ...

    def __getitem__(self, index: int | slice) -> Site | Sites:
        if isinstance(index, slice):
            return Sites(self._sites[index], self.counted)
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no site {index}: {len(self)} memory instructions match.")
        return self._sites[index]
