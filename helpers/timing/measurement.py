"""A value that only a GPU can tell, with a label that says where it came from."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_watchers: ContextVar[tuple[list["Measurement"], ...]] = ContextVar("watchers", default=())


@dataclass(frozen=True, repr=False)
class Measurement:
    """`value` is what the function returned, or None. `label` says where it came from, or why
    there is none; show it wherever the value is shown. In place of a value there may be an
    `estimate`."""

    value: Any
    label: str
    live: bool = False
    estimate: Any = None

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def _beyond_estimate(self) -> str:
        """What the label says that the estimate's own table does not."""
        return self.label.removesuffix(self.estimate.label)

    def __repr__(self) -> str:
        if self.estimate:
            return f"{self._beyond_estimate}{self.estimate!r}"
        return f"{self.value!r}\n{self.label}" if self else self.label

    def _repr_html_(self) -> str:
        if self.estimate:
            return html.escape(self._beyond_estimate) + self.estimate._repr_html_()
        if hasattr(self.value, "_repr_html_"):
            shown = self.value._repr_html_()
        else:
            shown = f"<pre>{html.escape(repr(self.value))}</pre>" if self else ""
        return f"{shown}<p><i>{html.escape(self.label)}</i></p>"


@contextmanager
def watching() -> Iterator[list[Measurement]]:
    """Collect the measurements that are taken inside this block."""
    taken: list[Measurement] = []
    token = _watchers.set((*_watchers.get(), taken))
    try:
        yield taken
    finally:
        _watchers.reset(token)


def report(measurement: Measurement) -> None:
    """Hand a new measurement to every block that is `watching`."""
    for taken in _watchers.get():
        taken.append(measurement)
