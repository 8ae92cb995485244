"""`experiment`: a function from slider values to a figure."""

import inspect
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from helpers import edits
from helpers.course.frames import Frame, Setting, describe
from helpers.course.notes import Note, as_note
from helpers.course.sliding import sliders
from helpers.course.tracebacks import show_error
from helpers.errors import LimitError, NeedsGPU
from helpers.modes import Mode, mode
from helpers.pictures.style import Picture, to_png
from helpers.timing.measurement import watching

MOST_RECORDED = 500

Settings = Sequence[Mapping[str, Any]]

latest: dict[str, "Experiment"] = {}  # the last one made of each function's name


def experiment(
    draw: Callable[..., Figure],
    *,
    show: Settings = (),
    record: Settings | str = (),
    prepare: Callable[..., object] | None = None,
    **controls: Any,
) -> "Experiment":
    """Put controls on `draw`. As a cell's last line, the result displays itself.

    Each keyword names a parameter of `draw`, and gives its choices: a list or range for a slider,
    or a string for a text box. A control starts at the parameter's default, or the first choice.

    `show` lists the settings that a handout prints, and `record` those that `warplab record`
    visits, or is "all". Each needs only what differs from the start, which is always included.
    `prepare` takes the same arguments as `draw` and compiles what it needs; `warplab record`
    calls it on all cores first.

    In `draw`, raise LimitError for an impossible setting: it is shown as a note, as NeedsGPU is.
    Any other error is shown in place, and fails a headless run.
    """
    return Experiment(draw, controls, show, record, prepare)


class Experiment:
    def __init__(
        self,
        draw: Callable[..., Figure],
        controls: Mapping[str, Any],
        show: Settings,
        record: Settings | str,
        prepare: Callable[..., object] | None,
    ) -> None:
        self.draw = draw
        self.name = getattr(draw, "__name__", "experiment")
        self.controls = {name: _choices(name, choices) for name, choices in controls.items()}
        self.start = _start(draw, self.controls)
        self.shown = self._complete(show)
        if isinstance(record, str) and record != "all":
            raise ValueError(f'record is "all" or a list of settings, not {record!r}.')
        self.recorded = self._complete(self.settings() if isinstance(record, str) else record)
        if len(self.recorded) > MOST_RECORDED:
            raise ValueError(
                f"{len(self.recorded)} settings to record; the limit is {MOST_RECORDED}."
            )
        self._prepare = prepare
        self.panel: Any = None
        latest[self.name] = self

    def settings(self) -> list[Setting]:
        """Every combination of the sliders' positions."""
        axes = [[c] if isinstance(c, str) else c for c in self.controls.values()]
        return [
            dict(zip(self.controls, values, strict=True)) for values in itertools.product(*axes)
        ]

    def _complete(self, settings: Settings) -> list[Setting]:
        complete = [self.start]
        for setting in settings:
            for name, value in setting.items():
                if name not in self.controls:
                    raise ValueError(f"{name!r} is not one of the controls {list(self.controls)}.")
                if not isinstance(choices := self.controls[name], str) and value not in choices:
                    raise ValueError(f"{name} = {value!r} is not one of its choices {choices}.")
            if (whole := self.start | dict(setting)) not in complete:
                complete.append(whole)
        return complete

    def __call__(self, **changes: Any) -> Figure:
        """The figure for the start setting with `changes`, captioned with the values."""
        setting = self.start | changes
        with edits.one_text(), watching() as taken:
            figure = self.draw(**setting)
        if not isinstance(figure, Figure):
            raise TypeError(f"{self.name} must return a figure, not {type(figure).__name__}.")
        lines = [f"Settings: {describe(setting)}."] if setting else []
        lines += dict.fromkeys(measurement.label for measurement in taken if measurement)
        if isinstance(figure, Picture):
            if fresh := [line for line in lines if line not in figure.captions]:
                figure.caption(" ".join(fresh))
        else:
            if figure.get_layout_engine() is None:
                _make_room_below(figure, 0.2 + 0.16 * len(lines))
            figure.supxlabel("\n".join([figure.get_supxlabel(), *lines]).strip(), fontsize=9)
            if figure.canvas.manager is not None:  # pyplot would keep it, and show it again
                from matplotlib import pyplot

                pyplot.close(figure)
        return figure

    def frame(self, setting: Setting, dpi: float | None = None) -> Frame:
        try:
            figure = self(**setting)
        except (LimitError, NeedsGPU) as error:
            note = as_note(error)
            where = f" (Settings: {describe(setting)}.)" if setting else ""
            return Frame(note=Note(note.text + where, note.title))
        return Frame(to_png(figure, dpi), description=f"{self.name}: {describe(setting)}")

    def _visit_recorded(self) -> None:
        if prepare := self._prepare:

            def attempt(setting: Setting) -> None:
                with suppress(LimitError, NeedsGPU):
                    prepare(**setting)

            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                list(pool.map(attempt, self.recorded))
        for setting in self.recorded + [s for s in self.shown if s not in self.recorded]:
            with suppress(LimitError, NeedsGPU):
                self(**setting)

    def close(self) -> None:
        """Free the widgets. Running its cell again does this."""
        if self.panel is not None:
            self.panel.close()
            self.panel = None

    def __repr__(self) -> str:
        return f"<experiment {self.name}({', '.join(self.controls)})>"

    def _ipython_display_(self) -> None:
        try:
            self._display()
        except (Exception, KeyboardInterrupt) as error:
            if (shell := get_ipython()) is None:
                raise
            show_error(shell, error)  # left to IPython, it would be followed by this object's repr

    def _display(self) -> None:
        if mode().visits_recordings:
            self._visit_recorded()
        elif mode() is Mode.LIVE:
            from helpers.course.panels import Panel  # ipywidgets is slow to import

            self.close()
            self.panel = Panel(self.controls, self.start, self.frame, self.draw)
            self.panel.display()
        elif mode() is Mode.HANDOUT:
            for number, setting in enumerate(self.shown):
                about = {"warplab": {"frame": number}}
                display(self.frame(setting).bundle(), metadata=about, raw=True)
            if more := sliders(self.name, self.controls, self.shown, self.frame):
                display(more, raw=True)
        else:
            display(self.frame(self.start).bundle(), raw=True)


def _make_room_below(figure: Figure, inches: float) -> None:
    height, margins = figure.get_figheight(), figure.subplotpars
    figure.set_figheight(height + inches)
    bottom, top = (
        (edge * height + inches) / (height + inches) for edge in (margins.bottom, margins.top)
    )
    figure.subplots_adjust(bottom=bottom, top=top)


def _choices(name: str, choices: Any) -> str | list[Any]:
    if isinstance(choices, str):
        return choices
    if not isinstance(choices, list | tuple | range) or not choices:
        raise TypeError(f"{name} takes a list of choices or a string, not {choices!r}.")
    return list(choices)


def _start(draw: Callable[..., Figure], controls: Mapping[str, str | list[Any]]) -> Setting:
    signature = inspect.signature(draw)
    signature.bind(**controls)  # a misspelt or missing control is a TypeError here
    start = {}
    for name, choices in controls.items():
        parameter = signature.parameters.get(name)
        if isinstance(choices, str):
            start[name] = choices
        elif parameter is None or parameter.default is parameter.empty:
            start[name] = choices[0]
        elif parameter.default in choices:
            start[name] = parameter.default
        else:
            raise ValueError(f"The default {name} = {parameter.default!r} is not in {choices}.")
    return start
