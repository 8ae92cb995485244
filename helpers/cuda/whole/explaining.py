"""Says why device code failed to compile, where the cause is in what was left out."""

import glob
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from helpers.cuda import diagnostics
from helpers.cuda.whole import headers, masking
from helpers.cuda.whole.outline import Declaration, Kind
from helpers.cuda.whole.unit import Include, Unit
from helpers.errors import CompileError

_UNKNOWN_NAME = re.compile("is undefined|is not a template|namespace name|no operator|cannot open")
_NOT_THE_LEARNERS = re.compile(r"_|defined$|CUDA|NDEBUG$|WIN(32|64)$")
_MENDS = {
    Kind.FUNCTION: "a host function. To call it here, mark it __device__, or __host__ __device__.",
    Kind.VARIABLE: "a variable of the host. Pass it to the kernel, or make it constexpr.",
}


def host_names(unit: Unit) -> dict[str, str]:
    """A pattern for the error that a use of each gives, and its mend."""
    hints = {}
    for d in (d for top in unit.declarations for d in (top, *top.host_members)):
        for name in map(re.escape, d.names if d.kind in _MENDS else []):
            said = rf'"(\w+::)*{name}(\(.*\))?" (is undefined|.*deleted)|no member "{name}"'
            said += rf'|constructor "(\w+::)+{name}"'
            where = diagnostics.place(d.file, unit.line(d.file, d.first))
            hints[said] = f"{name} ({where}) is {_MENDS[d.kind]}"
    return hints


def stray_brace(unit: Unit, error: CompileError) -> CompileError | None:
    """Without it, the errors would be about the host code that ran into a kernel."""
    if error.file is None or not (unmatched := unit.outlines[error.file].unmatched):
        return None
    is_open = unit.codes[error.file][unmatched[0]] == "{"
    message = "this { is never closed: a } is missing below" if is_open else "this } closes nothing"
    return diagnostics.error_at(
        unit.source, error.file, unit.line(error.file, unmatched[0]), message, error.log
    )


def first_cause(
    error: CompileError, refused: Mapping[Declaration, CompileError | None]
) -> CompileError:
    """If `error` misses a name that was left out for an error of its own, that one."""
    message, _, rest = str(error).partition("\n")
    missed = set(re.findall(r'"(?:\w+::)*(\w+)|(\w+) is not a template', message))
    names = {name for pair in missed for name in pair}
    if "namespace name" in message:  # which it does not give
        names = set(masking.WORD.findall(rest.partition("\n")[0]))
    return next((why for d, why in refused.items() if why and d.names & names), error)


def with_missing_headers(unit: Unit, lost: list[Include], error: CompileError) -> CompileError:
    """An unknown name may be from a header that was left out since it was not found."""
    if not _UNKNOWN_NAME.search(str(error).partition("\n")[0]):
        return error
    unopened = [i for i in unit.includes if f'cannot open source file "{i.name}"' in str(error)]
    notes = {}
    for include in unopened or lost:
        name = include.name
        if headers.is_well_known(name) and name != "helper_math.h":
            continue
        if folder := _nearby(name, unit.source.folders[0]):
            notes[name] = f'{name} was not found. There is one for options=["-I{folder}"].'
        elif not unopened and (include.is_quoted or "/" in name or name.startswith("helper")):
            notes[name] = (
                f"{name} was not found, and was left out. If a kernel needs it, put it beside "
                'this file, or give its folder: options=["-IFOLDER"].'
            )
    message = "\n\n".join([str(error), *list(notes.values())[: diagnostics.MOST_ERRORS]])
    return CompileError(message, error.line, error.file, error.log)


def undecided_test(unit: Unit, kept: Collection[Declaration], lost: list[Include]) -> str:
    """A warning, as a line of the compiler's log, if a header of the learner's was not found and
    device code depends on an #if that it may have decided."""
    own = [i for i in lost if i.is_quoted and not headers.is_well_known(i.name)]
    for file, code in unit.codes.items() if own else ():
        for first, *rest in masking.conditionals(masking.directives(code)):
            span = range(first.start, rest[-1].end)
            tested = masking.WORD.findall(code, first.rest, first.end)
            unset = [name for name in tested if _is_unset(unit, name, file, span)]
            if unset and _bears_on(unit, kept, file, span):
                return (
                    f"\n{file}({unit.line(file, first.start)}): warning #{diagnostics.OURS}-D: "
                    f"{own[0].name} was not found, so if it defines {unset[0]}, this #if may "
                    "go the wrong way\n"
                )
    return ""


def _is_unset(unit: Unit, name: str, file: str, span: range) -> bool:
    """Whether nothing defines it outside `span`, and it is neither the compiler's nor a guard."""
    macros = unit.macros.among([name])
    is_set = any(m.file != file or m.start not in span or not m.body.strip() for m in macros)
    return not (is_set or _NOT_THE_LEARNERS.match(name))


def _bears_on(unit: Unit, kept: Collection[Declaration], file: str, span: range) -> bool:
    used = unit.macros.among({word for d in kept for word in unit.words[d]})
    return any(m.file == file and m.start in span for m in used) or any(
        d.file == file and d.first < span.stop and span.start < d.end for d in kept
    )


def _nearby(name: str, home: Path) -> str | None:
    """A folder that holds `name`, as projects keep them: within `home`, or beside one above it."""
    for above in [home, *home.parents[:3]]:
        for place in sorted(above.glob(f"*/{glob.escape(name)}")):
            return str(place).removesuffix(f"/{name}")
    return None
