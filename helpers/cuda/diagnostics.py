"""Turns a compiler's log into errors and warnings that point at the learner's line."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from helpers.cuda import signature
from helpers.cuda.hints import hints_for
from helpers.cuda.source import Source, comments, without_comments
from helpers.errors import CompileError, KernelWarning

MOST_ERRORS = 3
OURS = 0  # the number of the warning for a header that was left out

_FRONT_END = re.compile(
    r"^(.+?)\((\d+)\): (?:catastrophic )?error[^:]*: (.*(?:\n {12}\S.*)*)", re.M
)
_WARNING = re.compile(r"^(.+?)\((\d+)\): warning #(\d+)-D: (.*)", re.M)
_INSTANTIATED_AT = re.compile(r"at line (\d+)(?: of (.+?))?\s*$", re.M)
_PTXAS = re.compile(r"^\W?ptxas .*?(?:line (\d+); )?(?:error|fatal)\s*: (.*)", re.M)
# Said of a function whose first parameter has an unknown type, before that is.
_AFTER_AN_UNKNOWN_TYPE = re.compile(
    'attribute .* does not apply|incomplete type "void"|A namespace'
)

# By the compiler's numbers. A warning fails an exercise, so one that right code can give is hidden.
_HARMLESS = {
    *(177, 550, 826),  # a variable, function, label or parameter that is never used
    *(111, 128, 185, 236),  # code that is never reached; a condition that is constant
    *(68, 186, 2361),  # -1 as a mask; threadIdx.x >= 0; int i{threadIdx.x}
    *(1, 9, 161, 1105, 20168),  # the form of a file or comment; an ignored #pragma; #warning
    *(1215, 1444),  # deprecated, and still working
    *(20012, 20050),  # an annotation or qualifier that changes nothing
    *(20037, 20043),  # a definition that does not repeat the __device__ of its declaration
    20054,  # a __shared__ cuda::barrier, declared as NVIDIA's guide does
}
_FORMAT = (
    "Give printf one value for each %: %d for int, %u for unsigned, %lld for long long, "
    "%llu for size_t, %f for float and %p for a pointer."
)
_MENDS = {
    OURS: 'Put the header beside this file, give its folder with options=["-IFOLDER"], or delete '
    "its #include.",
    39: "Check the divisor: a division of two integers, such as 1 / 2, rounds down to 0.",
    47: "Keep one #define of this name, or rename the other.",
    61: "An int ends at 2,147,483,647. Make the first operand a long long, as in 65536LL.",
    63: "Shift by fewer bits than the type has, or widen it first, as in 1ULL << 40.",
    69: "The value does not fit. Use a wider type.",
    117: "Give the return statement a value.",
    174: "Its value is thrown away. To store it, assign it with a single =.",
    175: "An array of n elements has the indices 0 to n - 1.",
    181: _FORMAT,
    187: "Write == to compare. If you do mean to assign, do so in a statement of its own.",
    224: _FORMAT,
    225: _FORMAT,
    549: "A variable does not start at zero. Give it a value where you declare it.",
    940: "Return a value on every path, also where no if is taken.",
    1056: "The variable ends with its function. Return its value, or take a pointer to fill.",
}


def compile_error(
    source: Source, log: str, ptx: str, hints: Mapping[str, str] | None = None
) -> CompileError:
    """`ptx` is what the front end produced, if it was the assembler that refused. `hints` are
    for this source, and the first whose pattern fits a message is given before any other."""
    found = front_end_errors(source, log) or _assembler_errors(source, log, ptx)
    if not found:
        return CompileError(_in_plain_words(source, log.strip()), log=log)
    parts = [
        _describe(source, *error, _hints(source, *error, hints or {}))
        for error in found[:MOST_ERRORS]
    ]
    if len(found) > MOST_ERRORS:
        parts.append(f"And {len(found) - MOST_ERRORS} more. Mend the first one first.")
    parts += [warning.message for warning in _swallowed_lines(source)]
    file, line, _ = found[0]
    return CompileError("\n\n".join(parts), line, file, log)


def error_at(source: Source, file: str, line: int, message: str, log: str) -> CompileError:
    hints = _hints(source, file, line, message, {})
    return CompileError(_describe(source, file, line, message, hints), line, file, log)


def place(file: str, line: int) -> str:
    return f"{Path(file).name}, line {line}" if Path(file).is_absolute() else f"line {line}"


def compiler_warnings(source: Source, log: str) -> list[KernelWarning]:
    """The warnings in `log` that point at a likely bug in the learner's own files."""
    found: dict[tuple[str, int, int], KernelWarning] = {}
    for name, at, code, message in _WARNING.findall(log):
        file, line, number = _own_file(source, name), int(at), int(code)
        if file and number not in _HARMLESS:
            mends = [_MENDS[number]] if number in _MENDS else []
            text = _describe(source, file, line, message, mends)
            warning = KernelWarning("compiler", text, line=line, file=file)
            found.setdefault((file, line, number), warning)  # a template repeats its own
    return [*_swallowed_lines(source), *found.values()]


def _swallowed_lines(source: Source) -> Iterator[KernelWarning]:
    """The compiler says nothing of a // comment that a backslash carries into the next line."""
    for file, text in source.files.items():
        for comment in comments(text) if "\\\n" in text else []:
            if comment[0][1] == "/" and (end := re.search(r"\\\n[ \t]*(?!//)\S", comment[0])):
                line = text.count("\n", 0, comment.start() + end.start()) + 1
                message = f"this comment ends in a backslash, so line {line + 1} is a comment too"
                mend = (
                    "Delete the backslash. If your editor shows none, it is half of a character: "
                    "save the file as UTF-8."
                )
                yield KernelWarning(
                    "compiler", _describe(source, file, line, message, [mend]), line=line, file=file
                )


Located = tuple[str | None, int | None, str]


def _own_file(source: Source, name: str) -> str | None:
    """The key in `source.files` of a file that the compiler names, if it is the learner's."""
    resolved = Path(name).resolve()
    return next((file for file in source.files if Path(file).resolve() == resolved), None)


def front_end_errors(source: Source, log: str) -> list[Located]:
    errors: list[Located] = []
    for error in _FRONT_END.finditer(log):
        # For an error inside a library's template, go to the learner's line that used it.
        details = log[error.end() :].split("\n\n")[0]
        uses = [(name or error[1], line) for line, name in _INSTANTIATED_AT.findall(details)]
        places = [(_own_file(source, name), int(line)) for name, line in [error.group(1, 2), *uses]]
        file, line = next((place for place in places if place[0]), (None, None))
        if _AFTER_AN_UNKNOWN_TYPE.match(error[3]) and re.search(
            rf"\({error[2]}\): error: (identifier .* is undefined|name followed by)", log
        ):
            continue
        if line is None or (file, line) not in [known[:2] for known in errors]:  # one to a line
            errors.append((file, line, re.sub(r"\n\s+", "\n  ", error[3])))
    return errors


def _assembler_errors(source: Source, log: str, ptx: str) -> list[Located]:
    files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', ptx))
    errors: list[Located] = []
    for ptx_line, message in _PTXAS.findall(log):
        before = "\n".join(ptx.splitlines()[: int(ptx_line or 0)])
        marks = reversed(re.findall(r"\.loc\s+(\d+)\s+(\d+)", before))
        places = ((_own_file(source, files.get(number, "")), int(line)) for number, line in marks)
        file, line = next((place for place in places if place[0]), (None, None))
        if "aborted due to errors" not in message and (file, line, message) not in errors:
            errors.append((file, line, message))
    return errors


def _describe(
    source: Source, file: str | None, line: int | None, message: str, hints: list[str]
) -> str:
    message = _in_plain_words(source, message)
    if file is None or line is None:
        return "\n".join([message, *hints])
    quoted = _line_of(source.files[file], line).rstrip()
    return "\n".join([f"{place(file, line)}: {message}", f"  {line} | {quoted}", *hints])


def _line_of(text: str, line: int) -> str:
    return "".join(text.split("\n")[line - 1 : line])


def _in_plain_words(source: Source, message: str) -> str:
    """Without mangled names, sizes in hexadecimal, or the name that we gave a cell."""
    if not Path(source.name).is_absolute():
        cell = rf'"?(?<![\w/]){re.escape(source.name)}"?'
        message = re.sub(rf"{cell}\((\d+)\)", r"line \1", message)
        message = re.sub(rf"(line \d+) of {cell}", r"\1", message)
        message = re.sub(cell, "this code", message)
    message = re.sub(
        r"\b_Z\w+",
        lambda name: signature.split_declaration(signature.demangle(name[0]))[0],
        message,
    )
    message = re.sub(r"A (function|namespace scope) .*JIT mode.*", _for_the_host, message)
    message = re.sub(r" in JIT mode(\. Consider using -default-device.*)?", "", message)
    return re.sub(r"\b0x[0-9a-f]+(?= bytes| max)", lambda size: f"{int(size[0], 16):,}", message)


def _for_the_host(message: re.Match[str]) -> str:
    return f"this is a host {'function' if message[1] == 'function' else 'variable'}"


def _hints(
    source: Source, file: str | None, line: int | None, message: str, own: Mapping[str, str]
) -> list[str]:
    code = _line_of(without_comments(source.files[file]), line) if file and line else ""
    return hints_for(message, code, own)
