"""Chooses what the compiler sees of a source: its device code, and all that this names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from helpers.cuda import diagnostics
from helpers.cuda.source import Input, Source
from helpers.cuda.whole import explaining, headers, masking
from helpers.cuda.whole.outline import Declaration, Edit, Kind
from helpers.cuda.whole.rewriting import rewritten
from helpers.cuda.whole.unit import Include, Unit
from helpers.errors import CompileError

_HOST_LIBRARIES = {"thrust", "torch", "at", "c10", "pybind11"}


class Selection:
    """Types and constants are chosen by name, so a kernel's variable can draw in a namesake that
    is the host's. Where the compiler refuses one, `narrow` leaves it out for the next try."""

    def __init__(self, source: Source, expressions: Sequence[str]) -> None:
        self._unit = unit = Unit(source)
        self._expressions = " ".join(expressions)
        self._all = unit.declarations
        self._refused: dict[Declaration, CompileError | None] = {}  # None: for its namesake
        missing = [
            include
            for include in unit.includes
            if not (include.found or include.within or headers.is_for_device(include.name))
        ]
        libraries = [i for i in missing if not i.is_quoted or headers.is_well_known(i.name)]
        # Unmarked functions and nothing else are more likely a kernel that lacks its __global__.
        is_cuda = source.has_main or unit.includes or any(d.kind is Kind.DEVICE for d in self._all)
        self._is_whole = bool(libraries or (is_cuda and any(map(self._is_host_code, self._all))))
        self._lost = [i for i in missing if i in libraries or self._can_do_without(i)]

    def _is_host_code(self, declaration: Declaration) -> bool:
        if declaration.is_for_host:
            return declaration.is_sure
        return bool(declaration.host_members) or self._is_binding(declaration)

    def _is_binding(self, declaration: Declaration) -> bool:
        """A macro that makes host functions, as those that bind kernels to torch do."""
        if declaration.kind is not Kind.MACRO:
            return False
        macros = self._unit.macros.among(self._unit.words[declaration])
        code = "".join([self._unit.code_of(declaration), *(macro.body for macro in macros)])
        return "<<<" in code or not _HOST_LIBRARIES.isdisjoint(masking.namespaces(code))

    def _is_unknown_macro(self, declaration: Declaration) -> bool:
        name = masking.WORD.match(self._unit.codes[declaration.file], declaration.first)
        is_defined = name and name[0] in self._unit.macros.defined
        return declaration.kind is Kind.MACRO and not is_defined

    def _can_do_without(self, include: Include) -> bool:
        """A missing header of the learner's own may be where the kernels are."""
        unit = self._unit
        wants_kernels = unit.launched or Path(include.name).suffix in (".cu", ".cuh")
        return self._is_whole and bool(unit.kernels or not wants_kernels)

    def _reached(self, roots: Iterable[Declaration], among: list[Declaration]) -> set[Declaration]:
        words, macros = self._unit.words, self._unit.macros
        named = defaultdict(list)
        for declaration in among:
            for name in declaration.names:
                named[name].append(declaration)
        reached = set(roots)
        waiting = macros.words_in(self._expressions).union(*(words[d] for d in reached))
        while waiting:
            word = waiting.pop()
            is_pasting = any("##" in macro.body for macro in macros.among([word]))
            for name in list(named) if is_pasting else [word]:  # ## can make any name
                for declaration in named.pop(name, []):
                    reached.add(declaration)
                    waiting |= words[declaration]
        return reached

    def _kept(self) -> set[Declaration]:
        if not self._is_whole:
            return set(self._all)
        usable = [
            d
            for d in self._all
            if not d.is_for_host
            and d not in self._refused
            and not (self._is_binding(d) or self._is_unknown_macro(d))
        ]
        used = self._reached(self._unit.kernels, usable)
        # A functor for thrust is device code that only host code uses.
        usable = [d for d in usable if d in used or not self._is_for_library(d)]
        return self._reached([d for d in usable if d.kind is Kind.DEVICE or not d.names], usable)

    def _is_for_library(self, declaration: Declaration) -> bool:
        return not _HOST_LIBRARIES.isdisjoint(masking.namespaces(self._unit.code_of(declaration)))

    def _overloads(self) -> set[Declaration]:
        """Host functions named as a device function is, which a call must not slip past."""
        helpers = {d for d in self._all if d.kind is Kind.DEVICE} - set(self._unit.kernels)
        names = {name for helper in helpers for name in helper.names if self._is_whole}
        hosts = (d for d in self._all if d.kind is Kind.FUNCTION and d not in self._refused)
        return {d for d in hosts if d.refusal and d.names & names}

    def input(self) -> Input:
        unit, kept, overloads = self._unit, self._kept(), self._overloads()
        edits: dict[str, list[Edit]] = defaultdict(list)
        for d in self._all:
            cut = d.refusal if d in overloads else [Edit(d.start, d.end)]
            edits[d.file] += d.edits if d in kept else cut
        texts = {file: rewritten(unit, file, kept, edits[file], self._lost) for file in unit.texts}
        prelude = "".join(f"#include <{header}>\n" for header in self._needed(kept))
        return Input(texts, prelude + unit.source.defines, explaining.host_names(unit))

    def _needed(self, kept: set[Declaration]) -> Iterator[str]:
        unit = self._unit
        tests = (
            code[line.rest : line.end]
            for code in unit.codes.values()
            for line in masking.directives(code)
            if line.word in ("if", "elif")
        )
        code = "\n".join([*map(unit.code_of, kept), *tests, self._expressions])
        words = unit.macros.words_in(code)
        return headers.needed(
            "\n".join([code, *(macro.body for macro in unit.macros.among(words))]),
            words.difference(unit.macros.defined, *(d.names for d in kept)),
            had_host_code=self._is_whole,
            lost_libraries=bool(self._lost),
        )

    def _optional(self) -> list[Declaration]:
        """What is __host__ __device__ may call the host, so long as no device code uses it."""
        kept, words = list(self._kept()), self._unit.words
        both = {d for d in kept if d.names and "__host__" in words[d]} - set(self._unit.kernels)
        device = {d for d in kept if d.kind is Kind.DEVICE}
        unused = both - self._reached(device - both, kept)
        return [d for d in (*kept, *self._overloads()) if d not in device or d in unused]

    def narrow(self, error: CompileError) -> bool:
        """Leave out what `error` faults that need not be device code. False if there is none."""
        unit, faulted = self._unit, {}
        optional = self._optional()
        for file, line, message in reversed(diagnostics.front_end_errors(unit.source, error.log)):
            if file and line and self._is_whole and "static assertion failed" not in message:
                for d in (d for d in optional if d.file == file):
                    if unit.line(file, d.first) <= line <= unit.line(file, d.end):
                        faulted[d] = diagnostics.error_at(
                            unit.source, file, line, message, error.log
                        )
        # All of a name go, or a template would silently stand in for its specialisation.
        names = {name for declaration in faulted for name in declaration.names}
        self._refused |= {d: None for d in optional if d.names & names} | faulted
        return bool(faulted)

    def doubts(self) -> str:
        """Lines for the log of a build that succeeded."""
        return explaining.undecided_test(self._unit, self._kept(), self._lost)

    def cause(self, error: CompileError) -> CompileError:
        """The error to report, when the last try has failed with this one."""
        unit = self._unit
        is_program = self._is_whole or unit.source.has_main
        if is_program and (brace := explaining.stray_brace(unit, error)):
            return brace
        error = explaining.first_cause(error, self._refused)
        return explaining.with_missing_headers(unit, self._lost, error)
