"""All the files of a source, outlined: their declarations, macros and #include lines."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from helpers.cuda.source import Source, only_code, without_invisibles
from helpers.cuda.whole import masking
from helpers.cuda.whole.macros import Macros
from helpers.cuda.whole.outline import Declaration, Kind, Outline

_LAUNCHED = re.compile(r"\b(\w+)\s*(?:<[^;{}]{0,400}?>\s*)?<<<")
_NAMED = re.compile(r'[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')


@dataclass(frozen=True)
class Include:
    file: str
    line: masking.Directive
    name: str
    is_quoted: bool
    found: str | None  # its key in the source's files, if it is the learner's
    within: Declaration | None  # if it brings a part of one


class Unit:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.texts = {file: without_invisibles(text) for file, text in source.files.items()}
        self._ends = {f: [e.start() for e in re.finditer("\n", t)] for f, t in self.texts.items()}
        self.codes = {f: masking.without_if_0(only_code(t)) for f, t in self.texts.items()}
        self.macros = Macros({**self.codes, "": source.defines})
        self.outlines = {f: Outline(f, code, self.macros) for f, code in self.codes.items()}
        self.includes = [include for file in self.codes for include in self._includes_of(file)]
        parts = {include.found for include in self.includes if include.within}
        whole = (outline for file, outline in self.outlines.items() if file not in parts)
        self.declarations = [d for outline in whole for d in outline.declarations]
        self.words = {d: self.macros.words_in(self.code_of(d)) for d in self.declarations}
        self.kernels = [d for d in self.declarations if "__global__" in self.words[d]]
        self.launched = {name for code in self.codes.values() for name in _LAUNCHED.findall(code)}
        # A function that is launched is a kernel, also where its __global__ was forgotten.
        unmarked = self.launched.difference(*(self.words[kernel] for kernel in self.kernels))
        # A definition need not repeat the __device__ of its declaration.
        marked = [d for d in self.declarations if d.kind is Kind.DEVICE and d not in self.kernels]
        promised = {name for d in marked for name in d.promises}
        unmarked |= promised.difference(*(d.names for d in marked if not d.promises))
        for declaration in self.declarations:
            if declaration.kind is Kind.FUNCTION and declaration.names & unmarked:
                declaration.kind = Kind.DEVICE

    def _includes_of(self, file: str) -> Iterator[Include]:
        for line in masking.directives(self.codes[file]):
            if line.word == "include" and (named := _NAMED.match(self.texts[file], line.rest)):
                name, is_quoted = named[1] or named[2], bool(named[1])
                within = self.outlines[file].at(line.start)
                found = self.source.header(name, file, is_quoted)
                yield Include(file, line, name, is_quoted, found, within)

    def code_of(self, declaration: Declaration) -> str:
        """What would stay of it, with the files that it includes."""
        first, code = declaration.first, self.codes[declaration.file]
        cuts = [(max(edit.start - first, 0), edit.end - first) for edit in declaration.edits]
        parts = [self.codes[i.found] for i in self.includes if i.found and i.within is declaration]
        return "\n".join([masking.blank(code[first : declaration.end], cuts), *parts])

    def line(self, file: str, offset: int) -> int:
        return bisect_left(self._ends[file], offset) + 1
