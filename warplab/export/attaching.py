"""Moves the pictures beside a notebook into it, so that a student's copy shows them anywhere."""

import base64
import hashlib
import html
import mimetypes
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode

from warplab.export import ExportError, images, markdown
from warplab.export.cleaning import parse

_ELSEWHERE = re.compile(r"[a-z][\w+.-]*:|//", re.I)


def attach_images(notebook: NotebookNode, path: Path, say: Callable[[str], None]) -> None:
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type != "markdown":
            continue
        tags = parse(markdown.to_html(cell.source)).find_all("img", src=True)
        addresses = {}
        for source in dict.fromkeys(str(tag["src"]) for tag in tags):
            if not _ELSEWHERE.match(source):
                try:
                    addresses[unquote(source)] = _attach(cell, source, path.parent)
                except ExportError as error:
                    say(f"{path.name}, cell {number}: {error} Students will not see it.")
        for start, end in reversed(markdown.addresses(cell.source)):
            written = unquote(html.unescape(cell.source[start:end]))
            if address := addresses.get(written) or addresses.get(written.replace("\\", "")):
                cell.source = cell.source[:start] + address + cell.source[end:]


def _attach(cell: NotebookNode, source: str, folder: Path) -> str:
    """Returns the picture's new address."""
    image = images.load(source, "", folder, {})
    if image.kind == "svg":  # which Lab does not show as an attachment
        return image.data_uri
    mime, content = f"image/{image.kind}", image.content
    if mimetypes.guess_type(source)[0] == "image/gif":  # as it is, since it may move
        mime, content = "image/gif", (folder / unquote(source)).read_bytes()
    name = f"{hashlib.sha256(content).hexdigest()[:16]}.{mime.removeprefix('image/')}"
    cell.setdefault("attachments", {})[name] = {mime: base64.b64encode(content).decode()}
    return f"attachment:{name}"
