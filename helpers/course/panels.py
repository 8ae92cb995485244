"""The widgets of a live experiment."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from helpers import devices, doubts, edits, launchers
from helpers.course import cells, typed
from helpers.course.dependencies import Dependencies
from helpers.course.frames import Frame, Setting, describe
from helpers.course.keeping import Kept, view_of
from helpers.course.notes import Note
from helpers.progress import progress_to

BUSY = "<i>Working…</i>"
MOST_REMEMBERED = 64
POLL_SECONDS = 1.0  # between two looks at the files of the picture on screen
STYLE = """<style>
.warplab-outdated { opacity: 0.35; }
/* The arrow that ipywidgets draws is black in every theme. The browser's own follows the text. */
.widget-dropdown > select { appearance: auto !important; background-image: none !important; }
</style>"""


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
    """Controls over one image. The image's bytes are swapped in place, so nothing flickers.

    `draw` is the function behind `render`.
    """

    def __init__(
        self,
        controls: Mapping[str, Any],
        start: Setting,
        render: Callable[[Setting], Frame],
        draw: Callable[..., Any] | None = None,
    ) -> None:
        self._render, self._draw = render, draw or render
        self._frames: dict[str, tuple[Frame, Dependencies]] = {}
        self._era: object = None
        self._shown = Frame()
        self._drawn_from: Dependencies | None = None
        self._changed: str | None = None  # what is no longer as it was then
        self._keeper: Kept | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._cell = cells.running()
        self._choices = controls
        start = start | typed.recall(self._cell, self._choices)

        self.controls = {name: _control(name, controls[name], start[name]) for name in controls}
        self.status = widgets.HTML(layout={"height": "1.8em"})
        self.message = widgets.HTML()
        self.redraw = widgets.Button(description="Redraw", layout={"display": "none"})
        self.image = widgets.Image(layout={"max_width": "100%", "object_fit": "contain"})
        self._style = widgets.HTML(STYLE, layout={"display": "none"})
        row = widgets.Box([*self.controls.values()], layout={"flex_flow": "row wrap"})
        self._box = widgets.VBox(
            [row, self.status, self.message, self.redraw, self.image, self._style],
            layout={"align_items": "flex-start"},
        )
        for control in self.controls.values():
            control.observe(lambda _: self.refresh(), "value")
        self.redraw.on_click(lambda _: self.refresh())

    @property
    def setting(self) -> Setting:
        return {name: control.value for name, control in self.controls.items()}

    def display(self) -> None:
        """Show the widgets. They stay usable even if the first setting fails."""
        cells.when_rerun(self.close)
        try:
            self.refresh()
        except BaseException as error:
            # The panel has said all of such an error, and can take it back once it is mended.
            if isinstance(error, Exception) and hasattr(error, "_render_traceback_"):
                return
            self._show(Frame(description="The experiment failed."))  # the cell shows the error
            raise
        finally:
            display(view_of(self._box), raw=True)
            self._keeper = Kept(*self._kept())
            if shell := get_ipython():
                shell.events.register("post_run_cell", self._review)
            self._poll()

    def refresh(self) -> Frame:
        devices.select_in_this_thread()
        self.status.value = BUSY
        try:
            with progress_to(lambda bar: setattr(self.status, "value", bar)):
                frame = self._frame(self.setting)
        except (Exception, KeyboardInterrupt) as error:
            cause = str(error) or "It gave no reason."
            title = f"{type(error).__name__}:"
            if isinstance(error, KeyboardInterrupt):
                cause, title = "Move a control, or press Redraw.", "Interrupted."
            settings = f"\nSettings: {describe(self.setting)}." if self.controls else ""
            self._show(Frame(note=Note(cause + settings, title, "bad")))
            raise  # into Lab's log, or into the cell that moved the slider in a headless run
        finally:
            self.status.value = ""
        self._show(frame)
        return frame

    def _frame(self, setting: Setting) -> Frame:
        """Frames are remembered until a saved file or a cell may have changed a kernel."""
        edits.look()
        shell = get_ipython()
        era = shell and shell.execution_count, launchers.versions()
        if era != self._era or len(self._frames) >= MOST_REMEMBERED:
            self._frames, self._era = {}, era
        key = repr(setting)
        if key not in self._frames or self._frames[key][1].edited_file():
            try:
                with edits.one_text(), edits.using() as used, doubts.listening() as heard:
                    frame = self._render(setting)
            finally:  # an error, too, goes out of date when its kernel is mended
                self._drawn_from = Dependencies(self._draw, used)
            remarks = tuple(Note(str(warning), "Warning.", "bad") for warning in heard)
            self._frames[key] = replace(frame, remarks=remarks), self._drawn_from
        frame, self._drawn_from = self._frames[key]
        return frame

    def _show(self, frame: Frame, changed: str | None = None) -> None:
        self._shown, self._changed = frame, changed
        failed = frame.note.tone == "bad" if frame.note else not frame.png
        frame, is_current = self._marked(), not (changed or failed)
        notes = filter(None, [frame.note, *frame.remarks])
        self.message.value = "".join(note._repr_html_() for note in notes)
        self.redraw.layout.display = "none" if is_current else None
        self.image.layout.display = None if frame.png else "none"
        (self.image.remove_class if is_current else self.image.add_class)("warplab-outdated")
        if frame.png:
            self.image.value = frame.png
        if self._keeper is not None:
            self._keeper.update(*self._kept())

    def _kept(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The output that a saved notebook holds, and its metadata."""
        about = typed.keep(self._cell, self._choices, self.setting)
        return self._marked().bundle(), {"warplab": about} if about else {}

    def _marked(self) -> Frame:
        if not self._changed:
            return self._shown
        note = Note(f"`{self._changed}` has changed since this was drawn.", "Out of date.", "bad")
        return replace(self._shown, remarks=(note, *self._shown.remarks))

    def _review(self, *_: Any) -> None:
        """Mark the picture as out of date, or take the mark away if the change was undone."""
        if self._drawn_from and (changed := self._drawn_from.changed()) != self._changed:
            self._show(self._shown, changed)

    def _poll(self) -> None:
        """A file is saved with no cell running, so look while the kernel is idle."""
        with suppress(RuntimeError):  # there is no event loop outside a kernel
            self._timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)
            self._review()

    def close(self) -> None:
        self._frames.clear()
        if self._keeper:
            self._keeper.close()
        self._drawn_from = self._keeper = None
        if self._timer:
            self._timer.cancel()
        if (shell := get_ipython()) and self._review in shell.events.callbacks["post_run_cell"]:
            shell.events.unregister("post_run_cell", self._review)
        for widget in (*self.controls.values(), *self._box.children, self._box):
            for part in (widget.layout, getattr(widget, "style", None), widget):
                if part is not None:
                    part.close()
