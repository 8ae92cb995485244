"""The visual language that every figure shares.

Colours are from Okabe and Ito's palette for colour-blind readers, and never carry a meaning
alone: a hatch, a marker or a label repeats it, for grey print. Figures have a white ground, so
they read the same in a dark theme.

    USEFUL (blue)      work that had to be done, or the kernel under study
    WASTED (vermilion) conflicts, wasted bytes, errors; always with WASTED_HATCH
    PEER (grey)        a baseline or a limit, such as cuBLAS or a plain copy
    FOCUS (yellow)     the one thing that a slider has picked out
    IDLE (pale grey)   untouched memory, inactive lanes
"""

import functools
import io
import textwrap
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Tick
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from helpers.modes import Mode, mode
from helpers.pictures.fonts import fall_back_everywhere, plot_families

USEFUL = "#0072B2"
USEFUL_PALE = "#BFE1F5"
WASTED = "#D55E00"
WASTED_PALE = "#FBDDC7"
WASTED_HATCH = "////"
PEER = "#777777"
FOCUS = "#F0E442"
IDLE = "#F0F0F0"
INK = "#222222"

SERIES = [USEFUL, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", INK]
MARKERS = ["o", "s", "^", "D", "v", "P"]
# Pale fills for categories, such as warps, whose number is also written in the cell.
TINTS = ["#BFE1F5", "#F7D28A", "#A6DECE", "#EBC4DA", "#F8F3A6", "#8FBFDD", "#EDB68C", "#D4D4D4"]

WIDTH = 9.0  # inches; at DPI this fills a notebook's column and scales to a page
DPI = 100
PRINT_DPI = 200

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # a $ in a label is a dollar sign
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "grid.color": "#E4E4E4",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "hatch.linewidth": 0.7,
}

_in_style: ContextVar[bool] = ContextVar("in_style", default=False)


def _styled(method: Callable[..., Any]) -> Any:
    """The method, with STYLE as matplotlib's settings while it runs. A learner's own stay."""

    @functools.wraps(method)
    def styled(*arguments: Any, **named: Any) -> Any:
        if _in_style.get():
            return method(*arguments, **named)
        settings: dict[Any, Any] = STYLE | {"font.family": plot_families()}
        # rc_context would copy and check every setting, for each of a picture's thousand labels.
        own = {name: mpl.rcParams._get(name) for name in settings}
        token = _in_style.set(True)
        try:
            for name, value in settings.items():
                mpl.rcParams._set(name, value)
            return method(*arguments, **named)
        finally:
            _in_style.reset(token)
            for name, value in own.items():
                mpl.rcParams._set(name, value)

    return styled


class _StyledAxes(Axes):
    """These are the methods that read a setting of STYLE."""

    __init__ = _styled(Axes.__init__)
    annotate = _styled(Axes.annotate)
    clear = _styled(Axes.clear)
    legend = _styled(Axes.legend)
    set_title = _styled(Axes.set_title)
    text = _styled(Axes.text)

    def inset_axes(self, *arguments: Any, **named: Any) -> Any:
        return super().inset_axes(*arguments, **_with_styled_class(named))


def _with_styled_class(named: dict[str, Any]) -> dict[str, Any]:
    return named if named.keys() & {"projection", "polar"} else {"axes_class": _StyledAxes} | named


def _has_default_hatch(artist: Patch | Collection) -> bool:
    return artist.get_hatch_linewidth() == mpl.rcParams["hatch.linewidth"]


class Picture(Figure):
    """A figure that shows itself in a notebook, and carries its caption inside the image."""

    legend = _styled(Figure.legend)
    text = _styled(Figure.text)

    def __init__(self, height: float = 3.6, width: float = WIDTH) -> None:
        super().__init__(figsize=(width, height), dpi=DPI, layout="constrained", facecolor="white")
        self.captions: list[str] = []
        self._alert = ""
        self._if_right: list[str] = []
        self._plot_height = height

    @_styled
    def add_subplot(self, *arguments: Any, **named: Any) -> Any:
        return super().add_subplot(*arguments, **_with_styled_class(named))

    @_styled
    def add_axes(self, *arguments: Any, **named: Any) -> Any:
        if arguments and isinstance(arguments[0], Axes):
            return super().add_axes(*arguments, **named)
        return super().add_axes(*arguments, **_with_styled_class(named))

    def draw(self, renderer: Any) -> None:
        for artist in self.findobj():  # ticks and patches may have been made anywhere
            if isinstance(artist, Tick):
                artist.label1.set_parse_math(False)
                artist.label2.set_parse_math(False)
            elif isinstance(artist, Patch | Collection) and _has_default_hatch(artist):
                artist.set_hatch_linewidth(STYLE["hatch.linewidth"])
        _styled(super().draw)(renderer)

    def caption(self, text: str, *, if_right: bool = False) -> None:
        """Add a paragraph under the plots: how to read them, or where the timings came from.
        An alert takes back those that hold only `if_right`."""
        if text not in self.captions:
            self.captions.append(text)
            self._if_right += [text] * if_right
            self._write_captions()

    def _write_captions(self) -> None:
        columns = int(self.get_figwidth() * 14.5)
        lines = [line for part in self.captions for line in textwrap.wrap(part, columns)]
        self.supxlabel("\n".join(lines), x=0.006, ha="left", fontsize=9, color="#444444")
        self.set_figheight(self._plot_height + 0.16 * len(lines))

    def alert(self, text: str) -> None:
        """Put a warning above the plots, where it cannot be missed."""
        lines = textwrap.wrap(text, int(self.get_figwidth() * 10.5))
        self.suptitle("\n".join(lines), x=0.006, ha="left", size=10.5, weight="bold", color=WASTED)
        self._alert = text
        if self._if_right:
            self.captions = [one for one in self.captions if one not in self._if_right]
            self._write_captions()
        self._plot_height += 0.2 * len(lines)
        self.set_figheight(self.get_figheight() + 0.2 * len(lines))

    def png(self) -> bytes:
        return to_png(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        words = " ".join([self._alert, *self.captions]).strip() or "A figure."
        return {"image/png": self.png(), "text/plain": words}


def to_png(figure: Figure, dpi: float | None = None) -> bytes:
    fall_back_everywhere(figure)
    buffer = io.BytesIO()
    dpi = dpi or (PRINT_DPI if mode() is Mode.HANDOUT else figure.dpi)
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()


def plain_log_axis(axis: Any) -> None:
    """Label a logarithmic axis with ordinary numbers."""
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter(lambda *_: "")


def note_panel(axes: Axes, text: str) -> None:
    """Fill a panel with a sentence, in place of a plot that cannot be drawn."""
    axes.set_axis_off()
    inches = axes.get_position().width * axes.figure.bbox.width / DPI
    wrapped = textwrap.fill(text, max(20, int(inches * 12)))
    axes.text(0.5, 0.5, wrapped, ha="center", va="center", color=PEER, transform=axes.transAxes)
