"""What a cell's outputs print as. Widgets, progress bars, warnings and verdicts do not."""

import html
import re
from collections.abc import Iterator, Sequence

import ipywidgets
from nbformat import NotebookNode

from helpers.lab import WIDGET_VIEW
from warplab.export import images, markdown
from warplab.export.cleaning import clean
from warplab.export.exercises import verdict_of

MOST_LINES = 200

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_NOISE = re.compile(
    r"\d+%\|.*\|"  # tqdm
    r"|^\S+ \S+\s+\[TileLang:"  # its log of compilations
)
_ADDRESS = re.compile(r"\[?<[\w.]+ .*(at 0x[0-9a-f]+|object|Axes)>[,\]]?|<Figure size .*>", re.S)


def plain_text(text: str) -> str:
    """What a terminal would be left showing."""
    lines = _ESCAPES.sub("", text).replace("\r\n", "\n").split("\n")
    # A line that was drawn again and again is a progress bar.
    lines = [line for line in lines if "\r" not in line and not _NOISE.search(line)]
    lines = "\n".join(lines).strip("\n").rstrip().split("\n")
    if (extra := len(lines) - MOST_LINES) > 1:
        lines[MOST_LINES - 10 : -10] = [f"[{extra:,} lines are left out here]"]
    return "\n".join(lines)


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>" if (text := plain_text(text)) else ""


def _is_widget(text: str) -> bool:
    """Whether this is what a widget leaves without its kernel, such as `IntSlider(value=3)`."""
    kind = getattr(ipywidgets, text.partition("(")[0], None) if "(" in text else None
    return isinstance(kind, type) and issubclass(kind, ipywidgets.DOMWidget)


def _setting(output: NotebookNode) -> list[str]:
    """The `name = value` pairs that an experiment gives as the text of its picture."""
    data = output.get("data", {})
    found = re.fullmatch(r"\w+: (\w+ = .*)", data.get("text/plain", ""))
    return re.split(r", (?=\w+ = )", found[1]) if found and "image/png" in data else []


def all_to_html(outputs: Sequence[NotebookNode]) -> Iterator[str]:
    """One for each output, which may be empty.

    Each picture of an experiment is headed by the values that tell it from the others.
    """
    settings = [_setting(output) for output in outputs]
    for output, setting in zip(outputs, settings, strict=True):
        differing = [pair for pair in setting if any(s and pair not in s for s in settings)]
        heading = f"<p>With <b>{html.escape(', '.join(differing))}</b>:</p>" if differing else ""
        yield heading + _to_html(output)


def _to_html(output: NotebookNode) -> str:
    """HTML that has yet to be cleaned."""
    if output.output_type == "stream":
        return _preformatted(output.text) if output.name == "stdout" else ""
    if output.output_type == "error":  # of a cell that is meant to fail
        return _preformatted(f"{output.ename}: {output.evalue}")
    data = output.get("data", {})
    if verdict_of(output) or "<progress" in data.get("text/html", ""):
        return ""
    text = data.get("text/plain", "")
    if picture := images.bundled(data):
        sizes = (about for about in output.get("metadata", {}).values() if isinstance(about, dict))
        width = next((about["width"] for about in sizes if "width" in about), "")
        alt = "A figure." if _ADDRESS.fullmatch(text) else text
        values = map(html.escape, (picture, alt, str(width)))
        return '<p><img src="{}" alt="{}" width="{}"></p>'.format(*values)
    if "text/html" in data and ((page := clean(data["text/html"])).text.strip() or page.img):
        return data["text/html"]
    for mime in ("text/markdown", "text/latex"):
        if mime in data:
            return markdown.to_html(markdown.without_folded_answers(data[mime]))
    is_widget = WIDGET_VIEW in data or _is_widget(text)
    return "" if is_widget or _ADDRESS.fullmatch(text) else _preformatted(text)
