"""The widgets of a live workbench."""

from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
from IPython.display import display

from chipmodel import Ledger, LedgerError
from chipmodel.ledger import LEVELS, SCOPES, STATUSES
from helpers.course.frames import Frame
from helpers.course.keeping import Kept, view_of
from helpers.course.notes import Note
from helpers.course.panels import STYLE
from warplab.lessons.design_search.workbench import ANY

if TYPE_CHECKING:
    from warplab.lessons.design_search.workbench import Workbench

_TABLE_LOOK = ("jp-RenderedHTMLCommon", "jp-RenderedHTML")  # as Lab sets a cell's tables


class Controls:
    """A slider that picks a point of the curve, and tabs for what can be learnt about it."""

    def __init__(self, bench: "Workbench") -> None:
        self.bench = bench
        self._kept: Kept | None = None
        count = len(bench.ledger)
        slider = {"min": 1, "max": count, "continuous_update": False, "layout": {"width": "40em"}}
        self.pick = widgets.IntSlider(bench.leader or count, description="pick entry", **slider)
        self.against = widgets.IntSlider(1, description="against", **slider)
        self.upload = widgets.FileUpload(description="Import a ledger", layout={"width": "14em"})
        narrow = {"layout": {"width": "17em"}}
        self.filters = {
            "scope": widgets.Dropdown(options=SCOPES, value=bench.scopes[0], **narrow),
            "topic": widgets.Dropdown(options=[ANY, *bench.topics], **narrow),
            "level": widgets.Dropdown(options=[ANY, *LEVELS], **narrow),
            "status": widgets.Dropdown(options=[ANY, *STATUSES], **narrow),
            "text": widgets.Text(placeholder="name or reason", **narrow),
        }
        self.image = widgets.Image(layout={"max_width": "100%", "object_fit": "contain"})
        self.message, self.entry, self.comparison = (widgets.HTML() for _ in range(3))
        self.evidence = widgets.HTML(layout={"max_height": "28em", "overflow": "auto"})
        for table in (self.entry, self.comparison, self.evidence):
            for name in _TABLE_LOOK:
                table.add_class(name)

        wrap = {"layout": {"flex_flow": "row wrap"}}
        pages = {
            "Configuration": self.entry,
            "Compare": widgets.VBox([self.against, self.comparison]),
            "Evidence": widgets.VBox(
                [widgets.Box([*self.filters.values()], **wrap), self.evidence]
            ),
        }
        # Not a Tab. If a cell runs before Lab has found an idle moment to lay it out, a Tab's bar
        # is never told that it is joining the page, and so never listens for clicks.
        self.tabs = widgets.ToggleButtons(options=list(pages))
        self._pages = pages
        style = widgets.HTML(STYLE, layout={"display": "none"})
        top = widgets.Box([self.pick, self.upload, style], **wrap)
        self._box = widgets.VBox(
            [top, self.message, widgets.Box([self.image]), self.tabs, *pages.values()]
        )

        self.pick.observe(lambda _: self._show_pick(), "value")
        self.tabs.observe(lambda _: self._show_page(), "value")
        self.against.observe(lambda _: self._show_comparison(), "value")
        self.upload.observe(lambda _: self._import(), "value")
        for name, control in self.filters.items():
            control.description = name
            control.observe(lambda _: self._show_evidence(), "value")
        self._show_all()

    def view(self) -> dict[str, Any]:
        return view_of(self._box)

    def display(self) -> None:
        display(self.view(), raw=True)
        self._kept = Kept(self._picture())

    def _picture(self) -> dict[str, Any]:
        about = f"{self.bench.ledger!r} Entry {self.pick.value} is picked."
        return Frame(bytes(self.image.value), description=about).bundle()

    def _show_all(self) -> None:
        problems = self.bench.problems()
        self.message.value = problems._repr_html_() if problems else ""
        self._show_page()
        self._show_pick()
        self._show_evidence()

    def _show_page(self) -> None:
        for title, page in self._pages.items():
            page.layout.display = None if title == self.tabs.value else "none"

    def _show_pick(self) -> None:
        self.image.value = self.bench.curve(self.pick.value).png()
        self.entry.value = self.bench.show(self.pick.value)._repr_html_()
        self._show_comparison()
        if self._kept:
            self._kept.update(self._picture())

    def _show_comparison(self) -> None:
        table = self.bench.compare(self.against.value, self.pick.value)
        self.comparison.value = table._repr_html_()

    def _show_evidence(self) -> None:
        chosen = {name: control.value for name, control in self.filters.items()}
        self.evidence.value = self.bench.evidence(**chosen)._repr_html_()

    def _import(self) -> None:
        for file in self.upload.value:
            try:
                self.bench.add(
                    Ledger.from_bytes(bytes(file["content"]), file["name"]), file["name"]
                )
            except LedgerError as error:
                self.message.value = Note(str(error), "Not imported.", "bad")._repr_html_()
                return
        self.pick.max = self.against.max = len(self.bench.ledger)
        self.filters["topic"].options = [ANY, *self.bench.topics]
        self._show_all()

    def close(self) -> None:
        if self._kept:
            self._kept.close()
        pending = [self._box]
        while pending:
            widget = pending.pop()
            pending.extend(getattr(widget, "children", ()))
            widget.close()
