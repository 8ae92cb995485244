"""Collects a handout's images, so that the file it ends in is whole."""

import base64
import hashlib
import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes
from xml.etree import ElementTree

import PIL.Image

from helpers.course.sliding import webp
from warplab.export import ExportError

COLUMN_INCHES = 9.0  # a notebook's column, which becomes the page's
SCREEN_DPI = 100
TALLEST = 1.2  # in columns: what fits on a page
ON_THE_WEB = re.compile(r"(https?:)?//")

_SVG_NAMESPACE = "http://www.w3.org/2000/svg"
_SVG = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<svg\b([^>]*)>")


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


def compact_uri(image: Image) -> str:
    """A plot as lossless WebP. That has no room for a colour profile, 16 bits or a huge side."""
    if image.kind == "png":
        with PIL.Image.open(io.BytesIO(image.content)) as opened:
            is_plain = opened.mode in ("RGB", "RGBA") and "icc_profile" not in opened.info
            if is_plain and max(opened.size) < 2**14 and not getattr(opened, "is_animated", False):
                return data_uri("image/webp", webp(image.content))
    return image.data_uri


def bundled(bundle: Mapping[str, str]) -> str | None:
    """The image of an output or an attachment, as a data URI."""
    for mime in ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"):
        if text := bundle.get(mime):
            is_markup = text.lstrip().startswith("<")
            return data_uri(mime, text.encode()) if is_markup else f"data:{mime};base64,{text}"
    return None


def load(
    source: str,
    width: str,
    folder: Path,
    attachments: Mapping[str, dict[str, str]],
    not_fetched: Callable[[str], None] | None = None,
) -> Image:
    """`source` is a data URI, `attachment:NAME`, or a path from the notebook's `folder`.

    `not_fetched` is told of each image on the web that an SVG links.
    """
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
            file = folder / unquote(source)
            content, folder = file.read_bytes(), file.parent
        if _SVG.match(content):
            content = _with_linked_images(content, folder, not_fetched)
        return _measured(content, width)
    except ElementTree.ParseError as error:
        raise ExportError(f"the image {label} is a damaged SVG: {error}.") from None
    except RecursionError:
        raise ExportError(f"the image {label} is an SVG that links itself.") from None
    except FileNotFoundError:
        raise ExportError(f"the image {label} is missing.") from None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        raise ExportError(f"the image {label} is not a PNG, JPEG, GIF, WebP or SVG.") from None


def _with_linked_images(
    svg: bytes, folder: Path, not_fetched: Callable[[str], None] | None
) -> bytes:
    """Typst stops at an image that an SVG only links, and a browser leaves a hole."""
    root, changed = ElementTree.fromstring(svg.lstrip()), False
    for element in [*root.iterfind(".//{*}image"), *root.iterfind(".//{*}feImage")]:
        for name, link in element.items():
            if name.rpartition("}")[2] != "href" or link.startswith(("data:", "#")):
                continue
            changed = True
            del element.attrib[name]
            if not ON_THE_WEB.match(link):
                element.set(name, load(link, "", folder, {}, not_fetched).data_uri)
            elif not_fetched:
                not_fetched(link)
    if not changed:
        return svg
    # ElementTree would write <ns0:svg>.
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{_SVG_NAMESPACE}}}")
    root.set("xmlns", _SVG_NAMESPACE)
    return ElementTree.tostring(root)


def _measured(content: bytes, width: str) -> Image:
    if root := _SVG.match(content):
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
