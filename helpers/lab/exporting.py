"""Lab's File > Save and Export Notebook As: entries that work, and failures that explain."""

import html
import logging
import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import path_regex
from jupyter_server.nbconvert.handlers import NbconvertFileHandler
from jupyter_server.utils import url_path_join
from tornado.web import HTTPError
from turbohtml.clean import DEFAULT_ATTRIBUTES, DEFAULT_TAGS, Policy, Sanitizer

from helpers.lab import NOTICE

CANNOT_EXPORT = 422

_NOTICE_EVENT = {
    "$id": "urn:warplab:notice",  # the extension in extensions/ listens for it
    "version": "1",
    "title": "What an export has to say",
    "type": "object",
    "properties": {"text": {"type": "string", "title": "Text"}},
}
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Not exported</title>
<body style="font: 1rem/1.5 system-ui; max-width: 46rem; margin: 3rem auto; padding: 0 1rem">
<h1>The notebook was not exported</h1>
<pre style="white-space: pre-wrap; font: inherit; border-left: 4px solid #D55E00; padding: 0 1em"
>{cause}</pre>
<p>{advice}</p>
</body>
</html>
"""
_OURS = "Your notebook is as you saved it. Mend this, save, and export it again."
_THEIRS = (
    "This format is nbconvert's, and may need programs that Warplab does not install. "
    "The entries that begin with <b>Warplab handout</b>, in the same menu, need nothing more."
)
_PROSE_TAGS = (
    {"br", "del", "details", "div", "hr", "img", "kbd", "p", "pre", "span", "sub", "summary", "sup"}
    | {"caption", "table", "tbody", "td", "tfoot", "th", "thead", "tr"}
    | {f"h{level}" for level in range(1, 7)}
)
_SANITIZER = Sanitizer(
    Policy(
        tags=DEFAULT_TAGS | _PROSE_TAGS,
        attributes={
            **DEFAULT_ATTRIBUTES,
            "*": frozenset({"class", "id"}),
            "img": frozenset({"src", "alt", "width"}),
        },
    )
)


def sanitized(markup: object) -> str:
    """For "Sanitize HTML output". nbconvert's own list lacks even `<p>`, which then shows raw."""
    return _SANITIZER.sanitize(markup.decode() if isinstance(markup, bytes) else str(markup))


class ExportHandler(NbconvertFileHandler):
    def write_error(self, status_code: int, **details: Any) -> None:
        if status_code != 500:
            return super().write_error(status_code, **details)
        error = details["exc_info"][1]
        cause = (error.__cause__ or error) if isinstance(error, HTTPError) else error
        advice = _OURS if self.path_kwargs["format"].startswith("warplab_") else _THEIRS
        self.set_status(CANNOT_EXPORT)
        self.finish(_PAGE.format(cause=html.escape(str(cause) or repr(cause)), advice=advice))


def _hide_what_cannot_work(config: Any) -> None:
    """Jupyter's own configuration has the last word."""
    has_tex = "latex_command" in config.PDFExporter or shutil.which("xelatex")
    needs = {
        "PDFExporter": has_tex,
        **dict.fromkeys(["QtPDFExporter", "QtPNGExporter"], find_spec("PyQt5")),
        **dict.fromkeys(["WebPDFExporter", "WebHTMLExporter"], find_spec("playwright")),
    }
    for exporter, found in needs.items():
        if not found:
            config[exporter].setdefault("enabled", False)


def _lend_pandoc() -> None:
    """LaTeX, reST and AsciiDoc need it on the PATH, and Warplab's is inside a package."""
    if not shutil.which("pandoc") and (package := find_spec("pypandoc")) and package.origin:
        folder = Path(package.origin).with_name("files")
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(folder)])


def _pass_on_notices(server: Any) -> None:
    """An exporter can only log, from another thread, and nobody reads the server's log."""
    server.event_logger.register_event_schema(_NOTICE_EVENT)

    def emit(text: str) -> None:
        server.event_logger.emit(schema_id=_NOTICE_EVENT["$id"], data={"text": text})

    def overhear(record: logging.LogRecord) -> bool:
        if getattr(record, NOTICE, False):
            server.io_loop.add_callback(emit, record.getMessage())
        return True

    server.log.addFilter(overhear)


def install(server: Any) -> None:
    _lend_pandoc()
    _hide_what_cannot_work(server.config)
    server.config.HTMLExporter.setdefault("filters", {"clean_html": sanitized})
    _pass_on_notices(server)
    route = url_path_join(server.base_url, rf"nbconvert/(?P<format>\w+){path_regex}")
    server.web_app.add_handlers(".*$", [(route, ExportHandler)])
