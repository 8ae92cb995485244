"""Chooses what the compiler sees of a source: its device code, and all that this names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from helpers.cuda import diagnostics
from helpers.cuda.source import Input, Source, only_code, without_invisibles
from helpers.cuda.whole import headers, masking
from helpers.cuda.whole.macros import Macros
from helpers.cuda.whole.outline import Declaration, Edit, Kind, Outline
from helpers.errors import CompileError

_HOST_LIBRARIES = {"thrust", "torch", "at", "c10", "pybind11"}
_LAUNCHED = re.compile(r"(\w+)\s*(?:<[^;{}]*?>\s*)?<<<")
# NVRTC names no system, and a file may refuse to compile for none.
_LINUX = re.compile(r"\b__(?:linux|unix)(?:__)?\b")
_NAMED = re.compile(r'[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')


@dataclass(frozen=True)
class _Include:
    file: str
    line: masking.Directive
    name: str
    is_quoted: bool
    found: str | None  # its key in the source's files, if it is the learner's
    within: Declaration | None  # if it brings a part of one


class Selection:
    """Types and constants are chosen by name, so a kernel's variable can draw in a namesake that
    is the host's. Where the compiler refuses one, `narrow` leaves it out for the next try."""

    def __init__(self, source: Source, expressions: Sequence[str]) -> None:
        self._source, self._expressions = source, " ".join(expressions)
        self._texts = {file: without_invisibles(text) for file, text in source.files.items()}
        self._codes = {f: masking.without_if_0(only_code(t)) for f, t in self._texts.items()}
        self._macros = Macros({**self._codes, "": source.defines})
        self._outlines = {f: Outline(f, code, self._macros) for f, code in self._codes.items()}
        self._includes = [include for file in self._codes for include in self._includes_of(file)]
        parts = {include.found for include in self._includes if include.within}
        self._all = [d for f, o in self._outlines.items() if f not in parts for d in o.declarations]
        self._words = {d: self._macros.words_in(self._code_of(d)) for d in self._all}
        self._refused: dict[Declaration, CompileError | None] = {}  # None: for its namesake
        self._mind_launches()
        self._has_host_code = any(map(self._is_host_code, self._all))
        self._lost = [include for include in self._includes if self._is_left_out(include)]
        # Unmarked functions and nothing else are more likely a kernel that lacks its __global__.
        is_cuda = source.has_main or any(d.kind is Kind.DEVICE for d in self._all)
        self._is_whole = bool(self._lost) or (
            self._has_host_code and (is_cuda or bool(self._includes))
        )

    def _includes_of(self, file: str) -> Iterator[_Include]:
        for line in masking.directives(self._codes[file]):
            if line.word == "include" and (named := _NAMED.match(self._texts[file], line.rest)):
                name, is_quoted = named[1] or named[2], bool(named[1])
                around = self._outlines[file].declarations
                within = next((d for d in around if d.first < line.start < d.end), None)
                found = self._source.header(name, file, is_quoted)
                yield _Include(file, line, name, is_quoted, found, within)

    def _code_of(self, declaration: Declaration) -> str:
        """What would stay of it, with the files that it includes."""
        first, code = declaration.first, self._codes[declaration.file]
        cuts = [(edit.start - first, edit.end - first) for edit in declaration.edits]
        parts = [
            self._codes[i.found] for i in self._includes if i.found and i.within is declaration
        ]
        return "\n".join([masking.blank(code[first : declaration.end], cuts), *parts])

    def _mind_launches(self) -> None:
        """A function that is launched is a kernel, also where its __global__ was forgotten."""
        self._kernels = [d for d in self._all if "__global__" in self._words[d]]
        launched = {name for code in self._codes.values() for name in _LAUNCHED.findall(code)}
        launched -= {word for kernel in self._kernels for word in self._words[kernel]}
        for declaration in self._all:
            if declaration.kind is Kind.FUNCTION and declaration.names & launched:
                declaration.kind = Kind.DEVICE

    def _is_host_code(self, declaration: Declaration) -> bool:
        if declaration.kind in (Kind.FUNCTION, Kind.VARIABLE):
            return declaration.is_sure
        return any(edit.start < edit.end for edit in declaration.edits) or self._is_binding(
            declaration
        )

    def _is_binding(self, declaration: Declaration) -> bool:
        """A macro that makes host functions, as those that bind kernels to torch do."""
        words = self._words[declaration]
        launches = any("<<<" in macro.body for macro in self._macros.among(words))
        return declaration.kind is Kind.MACRO and (launches or bool(words & _HOST_LIBRARIES))

    def _is_left_out(self, include: _Include) -> bool:
        if include.found or include.within or headers.is_for_device(include.name):
            return False
        if not include.is_quoted or headers.is_well_known(include.name):
            return True
        # A missing header of the learner's own may be where the kernels are.
        is_cuda = Path(include.name).suffix in (".cu", ".cuh")
        launches = any("<<<" in code for code in self._codes.values())
        return self._has_host_code and (bool(self._kernels) or not (is_cuda or launches))

    def _reached(self, roots: Iterable[Declaration], among: list[Declaration]) -> set[Declaration]:
        named = defaultdict(list)
        for declaration in among:
            for name in declaration.names:
                named[name].append(declaration)
        reached = set(roots)
        waiting = self._macros.words_in(self._expressions).union(*map(self._words.get, reached))
        while waiting:
            word = waiting.pop()
            is_pasting = any("##" in macro.body for macro in self._macros.among([word]))
            for name in list(named) if is_pasting else [word]:  # ## can make any name
                for declaration in named.pop(name, []):
                    reached.add(declaration)
                    waiting |= self._words[declaration]
        return reached

    def _kept(self) -> set[Declaration]:
        if not self._is_whole:
            return set(self._all)
        usable = [
            d
            for d in self._all
            if d.kind not in (Kind.FUNCTION, Kind.VARIABLE)
            and d not in self._refused
            and not self._is_binding(d)
        ]
        in_kernels = self._reached(self._kernels, usable)
        # A functor for thrust is device code that only host code uses.
        usable = [d for d in usable if d in in_kernels or not self._words[d] & _HOST_LIBRARIES]
        return self._reached([d for d in usable if d.kind is Kind.DEVICE or not d.names], usable)

    def _overloads(self) -> set[Declaration]:
        """Host functions named as a device function is, which a call must not slip past."""
        helpers = [d for d in self._all if d.kind is Kind.DEVICE and d not in self._kernels]
        names = {name for helper in helpers for name in helper.names}
        hosts = (d for d in self._all if d.kind is Kind.FUNCTION and d not in self._refused)
        return {d for d in hosts if d.refusal and d.names & names}

    def input(self) -> Input:
        kept, overloads = self._kept(), self._overloads()
        edits: dict[str, list[Edit]] = defaultdict(list)
        for d in self._all:
            cut = d.refusal if d in overloads else [Edit(d.start, d.end)]
            edits[d.file] += d.edits if d in kept else cut
        texts = {
            file: _edited(text, edits[file], self._directives(file, kept))
            for file, text in self._texts.items()
        }
        prelude = "".join(f"#include <{header}>\n" for header in self._needed(kept))
        return Input(texts, prelude + self._source.defines, self._hints(kept))

    def _directives(self, file: str, kept: set[Declaration]) -> dict[masking.Directive, str]:
        """The text that each is to have."""
        text, code = self._texts[file], self._codes[file]
        gone = [d for d in self._all if d.file == file and d not in kept]
        lines = {}
        for line in masking.directives(code):
            is_inside = any(d.first < line.start < d.end for d in gone)
            is_gone = is_inside and line.word in ("include", "pragma", "error")
            lines[line] = _ends(text, line) if is_gone else text[line.start : line.end]
            if self._is_whole and line.word.startswith(("if", "elif")):
                lines[line] = _LINUX.sub("__CUDACC__", lines[line])
        for include in (i for i in self._includes if i.file == file):
            if include in self._lost:
                lines[include.line] = _ends(text, include.line)
            elif include.found and lines[include.line].strip():
                lines[include.line] = f'#include "{include.found}"{_ends(text, include.line)}'
        for start, cuts in self._launchers_in_macros(file, kept).items():
            line = next(line for line in lines if line.start < start <= line.end)
            for cut in reversed(cuts):
                at, to, old = cut.start - line.start, cut.end - line.start, lines[line]
                lines[line] = old[:at] + " \\\n" * old.count("\n", at, to) + old[to:]
        return lines

    def _launchers_in_macros(self, file: str, kept: set[Declaration]) -> dict[int, list[Edit]]:
        """A macro that makes a kernel often makes a host function to launch it."""
        words = {word for d in self._kernels if d in kept for word in self._words[d]}
        found = {}
        for macro in self._macros.among(words):
            if macro.file == file and "<<<" in macro.body and "__global__" in macro.body:
                body = re.sub(r"\s*##\s*", lambda glue: "_" * len(glue[0]), macro.body)
                parts = Outline(file, body.replace("#", " "), self._macros, macro.start)
                hosts = [d for d in parts.declarations if d.kind is Kind.FUNCTION]
                found[macro.start] = [Edit(d.start, d.end) for d in hosts]
        return found

    def _needed(self, kept: set[Declaration]) -> Iterator[str]:
        tests = " ".join(
            code[line.rest : line.end]
            for code in self._codes.values()
            for line in masking.directives(code)
            if line.word in ("if", "elif")
        )
        code = "\n".join([*map(self._code_of, kept), tests, self._expressions])
        words = self._macros.words_in(code)
        code += "\n".join(macro.body for macro in self._macros.among(words))
        return headers.needed(
            code,
            words.difference(self._macros.defined, *(d.names for d in kept)),
            had_host_code=self._is_whole,
            lost_libraries=bool(self._lost),
        )

    def _line(self, file: str, offset: int) -> int:
        return self._texts[file].count("\n", 0, offset) + 1

    def _hints(self, kept: set[Declaration]) -> dict[str, str]:
        """For errors that come of what was left out: a pattern of the message, and the mend."""
        hints = {}
        for d in self._all:
            if d.kind in (Kind.FUNCTION, Kind.VARIABLE) and d not in kept:
                where = diagnostics.place(d.file, self._line(d.file, d.first))
                for name in d.names:
                    hints[rf'"(\w+::)*{name}(\(.*\))?" (is undefined|.*deleted)'] = (
                        f"{name} ({where}) is a host function. To call it here, mark it "
                        "__device__, or __host__ __device__."
                        if d.kind is Kind.FUNCTION
                        else f"{name} ({where}) is a variable of the host. Pass it to the kernel "
                        "as an argument, or make it constexpr."
                    )
        own = [i.name for i in self._lost if not headers.is_well_known(i.name) and i.is_quoted]
        own += [i.name for i in self._lost if i.name.startswith("helper_math")]
        if own:
            hints["is undefined|must be a class or namespace|no operator"] = (
                f"It may be from a header that was not found: {', '.join(dict.fromkeys(own))}. "
                'Put that beside this file, or give its folder: options=["-IFOLDER"].'
            )
        return hints

    def narrow(self, error: CompileError) -> bool:
        """Leave out what `error` faults that need not be device code. False if there is none."""
        places = diagnostics.error_places(self._source, error.log)
        optional = [d for d in self._kept() | self._overloads() if d.kind is not Kind.DEVICE]
        faulted = {
            d: diagnostics.error_on(self._source, error.log, file, line)
            for d in (optional if self._is_whole else [])
            for file, line in reversed(places)
            if d.file == file and self._line(file, d.first) <= line <= self._line(file, d.end)
        }
        # All of a name go, or a template would silently stand in for its specialisation.
        names = {name for declaration in faulted for name in declaration.names}
        self._refused |= {d: None for d in optional if d.names & names} | faulted
        return bool(faulted)

    def cause(self, error: CompileError) -> CompileError:
        """The error to report, when the last try has failed with this one."""
        for file, outline in self._outlines.items():
            for at in outline.unmatched[:1] if self._is_whole else []:
                is_open = self._codes[file][at] == "{"
                message = "this { is never closed" if is_open else "this } closes nothing"
                return diagnostics.error_at(self._source, file, self._line(file, at), message)
        missed = set(re.findall(r'"(?:\w+::)*(\w+)', str(error).partition("\n")[0]))
        if "namespace name" in str(error).partition("\n")[0]:  # which it does not name
            missed = set(masking.WORD.findall(str(error).split("\n")[1]))
        return next((why for d, why in self._refused.items() if why and d.names & missed), error)


def _ends(text: str, line: masking.Directive) -> str:
    return "\n" * text.count("\n", line.start, line.end)


def _edited(text: str, edits: list[Edit], directives: dict[masking.Directive, str]) -> str:
    """Every line keeps its number."""
    characters = list(text)
    for edit in edits:
        characters[edit.start : edit.end] = (c * (c == "\n") for c in text[edit.start : edit.end])
    for edit in (edit for edit in edits if edit.text):
        characters[edit.start] = edit.text + characters[edit.start]
    for line, new in directives.items():
        characters[line.start : line.end] = [new, *[""] * (line.end - line.start - 1)]
    return "".join(characters)
