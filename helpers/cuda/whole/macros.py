"""What the macros of a unit stand for, as far as that can be told without expanding them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from helpers.cuda.whole import masking
from helpers.cuda.whole.masking import WORD

_HEAD = re.compile(r"\s*(\w+)(\([^)]*\))?")
_SPECIFIERS = {"static", "inline", "extern"}


@dataclass(frozen=True)
class Macro:
    file: str
    start: int  # of its body
    body: str
    has_parameters: bool


class Macros:
    """A name has all of its definitions at once, whichever #if each is under."""

    def __init__(self, codes: Mapping[str, str]) -> None:
        self.defined: dict[str, list[Macro]] = defaultdict(list)
        self._words: dict[str, set[str]] = defaultdict(set)
        for file, code in codes.items():
            for line in masking.directives(code):
                if line.word == "define" and (head := _HEAD.match(code, line.rest, line.end)):
                    body = code[head.end() : line.end].replace("\\\n", "  ")
                    self.defined[head[1]].append(Macro(file, head.end(), body, bool(head[2])))
                    self._words[head[1]] |= set(WORD.findall(body)) - set(
                        WORD.findall(head[2] or "")
                    )
        self.plain_attributes: set[str] = set()
        self.called_attributes: set[str] = set()
        while found := [name for name in self.defined if self._is_new_attribute(name)]:
            for name in found:
                called = self.defined[name][0].has_parameters
                (self.called_attributes if called else self.plain_attributes).add(name)

    def _is_new_attribute(self, name: str) -> bool:
        known = self.plain_attributes, self.called_attributes
        if any(name in names for names in known):
            return False
        bodies = [macro.body.replace('"', " ") for macro in self.defined[name]]
        return all(
            set(masking.without_attributes(body, *known).split()) <= _SPECIFIERS for body in bodies
        )

    def words_in(self, code: str) -> set[str]:
        """The names in `code`, and those that its macros may bring."""
        words = set(WORD.findall(code))
        waiting = list(words)
        while waiting:
            new = self._words.get(waiting.pop(), set()) - words
            words |= new
            waiting += new
        return words

    def among(self, words: Iterable[str]) -> list[Macro]:
        return [macro for word in words for macro in self.defined.get(word, [])]
