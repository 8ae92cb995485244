"""Marks what belongs together on paper. handout.typ decides where the pages then break."""

from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag

LONGEST_QUESTION, SHORTEST_ENDING = 1500, 600  # characters
PICTURE = 800  # the characters that it counts for, as does room to write in

_PROSE = ("p", "ul", "ol")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")


def _blocks(parent: Tag) -> Iterator[Tag]:
    """What is set one below another, whichever cell it came from."""
    for child in parent.find_all(recursive=False):
        if child.name == "div" and set(child.get_attribute_list("class")) <= {
            None,
            "fold",
            "experiment",
        }:
            yield from _blocks(child)
        else:
            yield child


def _is(block: Tag, *kinds: str) -> bool:
    return not set(kinds).isdisjoint(block.get_attribute_list("class"))


def _length(block: Tag) -> int:
    return len(block.get_text()) + PICTURE * (len(block.find_all("img")) + _is(block, "room"))


def _question(before: list[Tag]) -> list[Tag]:
    """All since the last heading, code and pictures too. If that is far, the last paragraphs."""
    found: list[Tag] = []
    for block in reversed(before):
        if block.name in _HEADINGS:
            return found
        found.append(block)
        if sum(map(_length, found)) > LONGEST_QUESTION or _is(block, "stub", "room", "answer"):
            break
    return found[: next((n for n, one in enumerate(found) if one.name not in _PROSE), None)]


def _ending(blocks: list[Tag]) -> list[Tag]:
    """What stays with the last block, so that a last page never has only a line or two."""
    length = 0
    for count, block in enumerate(reversed(blocks)):
        if length >= SHORTEST_ENDING:
            return blocks[-count:-1]
        length += _length(block)
    return []


def keep_together(soup: BeautifulSoup) -> None:
    blocks = list(_blocks(soup))
    leading = _ending(blocks)
    for place, block in enumerate(blocks):
        leading += _question(blocks[:place]) if _is(block, "stub") else []
    for block in {id(block): block for block in leading}.values():
        if block.name not in _HEADINGS:
            block.wrap(soup.new_tag("div", attrs={"class": "lead-in"}))
    if blocks and blocks[-1].name in _PROSE:
        blocks[-1].wrap(soup.new_tag("div", attrs={"class": "ending"}))
