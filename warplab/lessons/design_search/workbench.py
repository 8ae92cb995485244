"""The workbench: ways to look at one or more ledgers. It never writes to them."""

import base64
import os
from pathlib import Path
from typing import Any

from IPython.display import display

from chipmodel import Entry, Ledger, differences
from chipmodel.ledger import LEVELS, SCOPES, STATUSES
from helpers.course.notes import Note
from helpers.modes import Mode, mode
from helpers.pictures.style import Picture
from helpers.tables import Table
from warplab.lessons.design_search.curve import score_curve

ANY = "any"
MOST_ROWS = 300
MOST_PROBLEMS = 10

Source = Ledger | str | os.PathLike[str]


class Workbench:
    """`Workbench(Ledger.shipped(), "my_search.jsonl")`. An entry goes by its number or its name."""

    def __init__(self, *sources: Source, unit: str = "score", label: str = "") -> None:
        self.unit, self.label = unit, label
        self.ledger = Ledger()
        self.starts: dict[int, str] = {}
        self.panel: Any = None
        for source in sources:
            self.add(source)

    def add(self, source: Source, name: str = "") -> None:
        """Import a ledger or its file. Its entries are numbered after those already here."""
        if isinstance(source, Ledger):
            ledger, name = source, name or (source.path.name if source.path else "imported")
        else:
            ledger, name = Ledger.read(source), name or Path(source).name
        if self.ledger.entries and ledger.entries:
            self.starts[len(self.ledger) + 1] = name
        self.ledger.entries += ledger.entries
        self.ledger.problems += ledger.problems

    def curve(self, pick: int | str | None = None) -> Picture:
        number = None if pick is None else self.ledger.number(pick)
        picture = score_curve(self.ledger, self.unit, number, self.starts)
        if self.label:
            picture.caption(self.label)
        return picture

    def show(self, key: int | str) -> Table:
        """One entry: its results, and its whole configuration."""
        number = self.ledger.number(key)
        entry = self.ledger[number]
        parts: dict[str, list[str]] = {}
        for option, value in entry.config.items():
            part, _, name = option.rpartition(".")
            parts.setdefault(part or "options", []).append(f"{name}={value!r}")
        results = [f"{name}: {value:,.10g}" for name, value in entry.metrics.items()]
        rows = [
            ("evidence", f"{entry.scope}, {self._level(number)}, {entry.status}. {entry.reason}"),
            (self.unit, _score(entry)),
            ("results", "; ".join(results) or None),
            *((part, ", ".join(options)) for part, options in parts.items()),
        ]
        return Table([f"entry {number}", entry.name], rows)

    def compare(self, one: int | str, other: int | str) -> Table:
        """The options in which two entries differ, and what came of each."""
        numbers = [self.ledger.number(key) for key in (one, other)]
        a, b = (self.ledger[number] for number in numbers)
        rows: list[list[Any]] = [[name, *pair, ""] for name, pair in differences(a, b).items()]
        notes = [] if rows else ["Their options are the same."]
        alike = (a.scope, a.model) == (b.scope, b.model)
        if not alike:
            notes.append("They differ in scope or model, so no ratio is given.")
        for name in a.metrics | b.metrics:
            x, y = a.metrics.get(name), b.metrics.get(name)
            rows.append([name, _figure(x), _figure(y), _ratio(x, y) if alike else ""])
        rows.append([self.unit, _score(a), _score(b), _ratio(a.score, b.score) if alike else ""])
        rows.append(["evidence", *(f"{e.level}, {e.status}" for e in (a, b)), ""])
        titles = [f"{n}: {self.ledger[n].name}" for n in numbers]
        return Table(["", *titles, "change"], rows, " ".join(notes))

    def evidence(
        self,
        topic: str = ANY,
        scope: str | None = None,
        level: str = ANY,
        status: str = ANY,
        text: str = "",
    ) -> Table:
        """The entries that pass these filters. A table holds one scope: by default, the widest."""
        scope = scope or self.scopes[0]
        filters = {"topic": topic, "scope": scope, "level": level, "status": status}
        allowed = [[ANY, *self.topics], SCOPES, [ANY, *LEVELS], [ANY, *STATUSES]]
        for (name, value), choices in zip(filters.items(), allowed, strict=True):
            if value not in choices:
                raise ValueError(f"{name} is one of {list(choices)}, not {value!r}.")
        found = [
            (number, entry)
            for number, entry in self.ledger.numbered()
            if all(getattr(entry, name) == value for name, value in filters.items() if value != ANY)
            and text.casefold() in f"{entry.name} {entry.reason}".casefold()
        ]
        notes = [] if found else ["No entry matches."]
        if len(found) > MOST_ROWS:
            notes.append(f"These are the last {MOST_ROWS} of {len(found):,}.")
            found = found[-MOST_ROWS:]
        if any(entry.score and not entry.verified for _, entry in found):
            notes.append("A score in brackets is not verified.")
        if len({entry.model for _, entry in found}) > 1:
            notes.append("These come from more than one model, and cannot all be compared.")
        return self._table(found, " ".join(notes))

    def _table(self, found: list[tuple[int, Entry]], note: str) -> Table:
        entries = [entry for _, entry in found]
        fullest_first = sorted(entries, key=lambda entry: -len(entry.metrics))
        metrics = list(dict.fromkeys(name for entry in fullest_first for name in entry.metrics))
        rechecks = self.ledger.rechecks()
        columns: dict[str, list[Any]] = {
            "#": [number for number, _ in found],
            "candidate": [entry.name for entry in entries],
            "level": [self._level(number, rechecks) for number, _ in found],
        }
        # The space keeps a metric that is called "level", say, from replacing that column.
        columns |= {f"{m} ": [_figure(entry.metrics.get(m)) for entry in entries] for m in metrics}
        if any(entry.score for entry in entries):
            columns[self.unit] = [_score(entry) for entry in entries]
        if any(entry.status != "ok" for entry in entries):
            columns["why not"] = [e.reason or e.status * (e.status != "ok") for e in entries]
        if len({entry.model for entry in entries}) > 1:
            columns["model"] = [entry.model for entry in entries]
        return Table(list(columns), zip(*columns.values(), strict=True), note)

    def _level(self, number: int, rechecks: dict[int, int] | None = None) -> str:
        first = (self.ledger.rechecks() if rechecks is None else rechecks).get(number)
        return f"re-check of {first}" if first else self.ledger.entries[number - 1].level

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(entry.topic for entry in self.ledger if entry.topic))

    @property
    def scopes(self) -> list[str]:
        present = {entry.scope for entry in self.ledger}
        return [scope for scope in SCOPES if scope in present] or [SCOPES[0]]

    @property
    def leader(self) -> int | None:
        """The number of the best verified entry."""
        best = self.ledger.best()
        return next((n for n, entry in self.ledger.numbered() if entry is best), None)

    def problems(self) -> Note | None:
        """Which lines of the imported files were skipped, if any."""
        if not (problems := self.ledger.problems):
            return None
        more = [f"and {len(problems) - MOST_PROBLEMS:,} more"] * (len(problems) > MOST_PROBLEMS)
        lines = ["All other lines were read.", *problems[:MOST_PROBLEMS], *more]
        return Note("\n".join(lines), "Skipped some lines.", "bad")

    def _ipython_display_(self) -> None:
        if mode() is Mode.LIVE and self.ledger.entries:
            from warplab.lessons.design_search.controls import Controls

            if self.panel is not None:
                self.panel.close()
            self.panel = Controls(self)
            self.panel.display()
            return
        png = base64.b64encode(self.curve(self.leader).png()).decode()
        bundle: dict[str, Any] = {"image/png": png, "text/plain": repr(self.ledger)}
        display(bundle, raw=True)
        for part in (self.problems(), self.leader and self.show(self.leader)):
            if part:
                display(part)


def _score(entry: Entry) -> str | None:
    if entry.score is None:
        return None
    return f"{entry.score:.2f}" if entry.verified else f"[{entry.score:.2f}]"


def _figure(value: float | None) -> str | float | None:
    return f"{value:,.2f}" if isinstance(value, float) and value >= 1 else value


def _ratio(before: float | None, after: float | None) -> str:
    return f"{after / before - 1:+.1%}" if before and after else ""
