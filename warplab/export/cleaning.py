"""Reduces any HTML to the few tags and attributes that a handout prints."""

import re

from bs4 import BeautifulSoup, Tag
from bs4.element import PreformattedString

VOID_TAGS = {"br", "hr", "img"}
_KEPT = (
    VOID_TAGS
    | {"a", "b", "code", "del", "em", "i", "mark", "s", "span", "strong", "sub", "sup", "u"}
    | {"blockquote", "div", "h1", "h2", "h3", "h4", "h5", "h6", "p", "pre"}
    | {"dd", "dl", "dt", "li", "ol", "ul"}
    | {"caption", "table", "tbody", "td", "tfoot", "th", "thead", "tr"}
)
_RENAMED = {
    "center": "div",
    "details": "div",
    "figcaption": "p",
    "figure": "div",
    "font": "span",
    "kbd": "code",
    "samp": "code",
    "small": "span",
    "summary": "p",
    "tt": "code",
}
KNOWN_TAGS = _KEPT | set(_RENAMED)
_DROPPED = ["script", "style", "head", "template", "svg", "iframe", "object", "button", "select"]


def parse(markup: str) -> BeautifulSoup:
    return BeautifulSoup(f"<div>{markup}</div>", "html.parser")


def clean(markup: str) -> BeautifulSoup:
    """No script, style or handler survives, nor any attribute that pandoc would pass to Typst."""
    soup = parse(markup)
    for hidden in soup.find_all(string=lambda text: isinstance(text, PreformattedString)):
        hidden.extract()
    for tag in soup.find_all(_DROPPED):
        tag.extract()
    for tag in soup.find_all(True):
        if tag.name == "summary" and not tag.find(["b", "strong"]):
            tag.string = tag.get_text()
            tag.contents[0].wrap(soup.new_tag("b"))
        folds = tag.name == "details" and (first := tag.find(True)) and first.name == "summary"
        tag.name = _RENAMED.get(tag.name, tag.name)
        if tag.name in _KEPT:
            tag.attrs = {"class": "fold"} if folds else _attributes(tag)  # type: ignore[assignment]
        else:
            tag.unwrap()
    return soup


def _attributes(tag: Tag) -> dict[str, str]:
    given = {name: " ".join(tag.get_attribute_list(name)) for name in tag.attrs}
    style, classes = given.get("style", ""), given.get("class", "")
    wanted = {"a": ["href"], "img": ["src", "alt", "width"]}.get(tag.name, [])
    kept = {name: given[name] for name in wanted if name in given}
    for name in ("colspan", "rowspan", "start"):
        if re.fullmatch(r"\d{1,3}", given.get(name, "")):
            kept[name] = given[name]
    if tag.name in ("td", "th"):
        aligned = f"{style};text-align:{given.get('align')}"
        if side := re.search(r"text-align:\s*(left|right|center)", aligned):
            kept["align"] = side[1]
    elif tag.name == "div" and "border-left" in style:  # how a Note shows itself
        kept["class"] = "note"
    elif tag.name == "span" and classes in ("math inline", "math display"):
        kept |= {"class": classes, "data-tex": tag.get_text()}
    elif tag.name == "code" and (language := re.fullmatch(r"language-([\w+#-]+)", classes)):
        kept["data-language"] = language[1]
    return kept
