"""Collects a handout's images, so that the file it ends in is whole."""

import base64
import hashlib
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

import PIL.Image

from warplab.export import ExportError

COLUMN_INCHES = 9.0  # a notebook's column, which becomes the page's
SCREEN_DPI = 100
TALLEST = 1.2  # in columns: what fits on a page


@dataclass(frozen=True)
class Image:
    content: bytes
    kind: str  # png, jpeg or svg
    share: float  # of the column's width

    @property
    def name(self) -> str:
        return f"{hashlib.sha256(self.content).hexdigest()[:16]}.{self.kind}"

    @property
    def data_uri(self) -> str:
        return data_uri(f"image/{self.kind.replace('svg', 'svg+xml')}", self.content)


def data_uri(mime: str, content: bytes) -> str:
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"


def bundled(bundle: Mapping[str, str]) -> str | None:
    """The image of an output or an attachment, as a data URI."""
    for mime in ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"):
        if text := bundle.get(mime):
            is_markup = text.lstrip().startswith("<")
            return data_uri(mime, text.encode()) if is_markup else f"data:{mime};base64,{text}"
    return None


def load(source: str, width: str, folder: Path, attachments: Mapping[str, dict[str, str]]) -> Image:
    """`source` is a data URI, `attachment:NAME`, or a path from the notebook's `folder`."""
    label = "embedded in it" if source.startswith("data:") else repr(unquote(source))
    try:
        if source.startswith("attachment:"):
            name = source.removeprefix("attachment:")
            source = bundled(attachments.get(name) or attachments.get(unquote(name), {})) or source
        if source.startswith("data:"):
            head, _, body = source.partition(",")
            content = unquote_to_bytes(body)
            content = base64.b64decode(content) if head.endswith(";base64") else content
        else:
            content = (folder / unquote(source)).read_bytes()
        return _measured(content, width)
    except FileNotFoundError:
        raise ExportError(f"the image {label} is missing.") from None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        raise ExportError(f"the image {label} is not a PNG, JPEG, GIF, WebP or SVG.") from None


def _measured(content: bytes, width: str) -> Image:
    if root := re.match(rb"\s*(?:<[?!][^>]*>\s*)*<svg\b([^>]*)>", content):
        size = re.search(rb"""\swidth=["']([\d.]+)(pt|px|)["']""", root[1])
        inches = float(size[1]) / (72 if size[2] == b"pt" else SCREEN_DPI) if size else 6
        return Image(content, "svg", min(_asked(width) or inches / COLUMN_INCHES, 1.0))
    with PIL.Image.open(io.BytesIO(content)) as image:
        image.load()
        kind = (image.format or "").lower()
        if kind not in ("png", "jpeg"):
            buffer = io.BytesIO()
            image.convert("RGBA").save(buffer, "png")
            content, kind = buffer.getvalue(), "png"
        inches = image.width / max(image.info.get("dpi", [0])[0], SCREEN_DPI)
        fits = min(TALLEST * image.width / image.height, 1.0)
        return Image(content, kind, min(_asked(width) or inches / COLUMN_INCHES, fits))


def _asked(width: str) -> float | None:
    """The share of the column that `<img width=...>` asks for."""
    if found := re.fullmatch(r"(\d+)(%|px|)", width):
        return int(found[1]) / (100 if found[2] == "%" else COLUMN_INCHES * SCREEN_DPI)
    return None
