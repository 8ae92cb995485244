"""Shows live widgets so that a saved notebook holds what was on screen."""

from typing import Any

import ipywidgets as widgets
from IPython.display import display

from helpers.lab import WIDGET_VIEW


def view_of(widget: Any) -> dict[str, Any]:
    return {WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}}


class Kept:
    """An output that Lab shows as an empty widget. Saving drops that, and leaves the bundle.

    It is apart from the controls' own output, since an update would build those anew.
    """

    def __init__(self, bundle: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
        self._blank = widgets.Box(layout={"display": "none"})
        whole = bundle | view_of(self._blank)
        self._handle = display(whole, metadata=metadata, raw=True, display_id=True)

    def update(self, bundle: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
        if self._handle:  # there is none outside IPython
            self._handle.update(bundle | view_of(self._blank), metadata=metadata, raw=True)

    def close(self) -> None:
        self._blank.layout.close()
        self._blank.close()
