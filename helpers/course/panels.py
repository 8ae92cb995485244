"""The widgets of a live experiment."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from helpers.course import cells
from helpers.course.frames import Frame, Setting
from helpers.course.notes import Note
from helpers.lab import WIDGET_VIEW
from helpers.progress import progress_to

BUSY = "<i>Working…</i>"
MOST_REMEMBERED = 64


def _control(name: str, choices: str | list[Any], start: Any) -> Any:
    em = max(7.5, 0.6 * len(name))  # a label that does not fit would end in dots
    label = {"description": name.replace("_", " "), "style": {"description_width": f"{em}em"}}
    if isinstance(choices, str):
        return widgets.Text(start, continuous_update=False, layout={"width": "44em"}, **label)
    options = [(str(choice), choice) for choice in choices]
    common = {"options": options, "value": start, "layout": {"width": f"{em + 14.5}em"}, **label}
    if all(isinstance(choice, str | bool) for choice in choices):
        return widgets.Dropdown(**common)
    return widgets.SelectionSlider(continuous_update=False, **common)


class Panel:
    """Controls over one image. The image's bytes are swapped in place, so nothing flickers."""

    def __init__(
        self, controls: Mapping[str, Any], start: Setting, render: Callable[[Setting], Frame]
    ) -> None:
        self._render = render
        self._frames: dict[str, Frame] = {}
        self._frames_cell = None
        self.controls = {name: _control(name, controls[name], start[name]) for name in controls}
        self.status = widgets.HTML(layout={"height": "1.8em"})
        self.message = widgets.HTML()
        self.image = widgets.Image(layout={"max_width": "100%", "object_fit": "contain"})
        row = widgets.Box([*self.controls.values()], layout={"flex_flow": "row wrap"})
        self._box = widgets.VBox(
            [row, self.status, self.message, self.image], layout={"align_items": "flex-start"}
        )
        for control in self.controls.values():
            control.observe(lambda _: self.refresh(), "value")

    def display(self) -> None:
        """Show the widgets, in an output that also holds the picture for saved notebooks."""
        cells.when_rerun(self.close)
        bundle: dict[str, Any] = {"text/plain": "The experiment failed."}
        try:
            bundle = self.refresh().bundle()
        finally:  # the controls stay usable even if the first setting fails
            view = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
            display(bundle | {WIDGET_VIEW: view}, raw=True)

    def refresh(self) -> Frame:
        self.status.value = BUSY
        try:
            with progress_to(lambda bar: setattr(self.status, "value", bar)):
                frame = self._frame({name: c.value for name, c in self.controls.items()})
        except (Exception, KeyboardInterrupt) as error:
            self._show(Frame(note=Note(str(error), f"{type(error).__name__}:", "bad")))
            raise  # into Lab's log, or into the cell that moved the slider in a headless run
        finally:
            self.status.value = ""
        self._show(frame)
        return frame

    def _frame(self, setting: Setting) -> Frame:
        """Frames are remembered until another cell runs, since it may have changed a kernel."""
        shell = get_ipython()
        cell = shell and shell.execution_count
        if cell != self._frames_cell or len(self._frames) >= MOST_REMEMBERED:
            self._frames, self._frames_cell = {}, cell
        if (key := repr(setting)) not in self._frames:
            self._frames[key] = self._render(setting)
        return self._frames[key]

    def _show(self, frame: Frame) -> None:
        self.message.value = frame.note._repr_html_() if frame.note else ""
        self.image.layout.display = None if frame.png else "none"
        if frame.png:
            self.image.value = frame.png

    def close(self) -> None:
        self._frames.clear()
        for widget in (*self.controls.values(), *self._box.children, self._box):
            for part in (widget.layout, getattr(widget, "style", None), widget):
                if part is not None:
                    part.close()
