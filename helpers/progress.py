"""A progress bar for notebooks and terminals, which leaves nothing behind."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from helpers.modes import Mode, mode

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.2

_redirect: ContextVar[Callable[[str], None] | None] = ContextVar("redirect", default=None)


@contextmanager
def progress_to(show_html: Callable[[str], None]) -> Iterator[None]:
    """Hand the bars of this block to `show_html`, as an experiment does for its busy sign."""
    token = _redirect.set(show_html)
    try:
        yield
    finally:
        _redirect.reset(token)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Progress:
    """`with Progress("Timing", total=n) as bar: bar.update(done)`. Silent for the first second."""

    def __init__(self, title: str, total: float) -> None:
        self.title = title
        self.total = max(total, 1)
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._handle: Any = None
        self._on_terminal = False

    def __enter__(self) -> Self:
        return self

    def update(self, done: float) -> None:
        if time.monotonic() < self._next_draw or mode() is not Mode.LIVE:
            return
        self._next_draw = time.monotonic() + REDRAW_SECONDS
        fraction = min(done / self.total, 1.0)
        bar = f'<progress value="{fraction:.3f}"></progress> {html.escape(self.title)}'
        if show_html := _redirect.get():
            show_html(bar)
        elif _in_notebook():
            self._show({"text/html": bar})
        elif sys.stderr.isatty():
            self._on_terminal = True
            filled = "#" * round(20 * fraction)
            sys.stderr.write(f"\r{self.title} [{filled:<20}] {fraction:.0%}\033[K")

    def _show(self, bundle: dict[str, str]) -> None:
        from IPython.display import display

        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)

    def __exit__(self, *_: object) -> None:
        if self._handle is not None:
            self._show({"text/plain": ""})
        if self._on_terminal:
            sys.stderr.write("\r\033[K")
