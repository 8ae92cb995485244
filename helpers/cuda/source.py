"""A CUDA translation unit, with every header of the learner's that it includes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from helpers import paths
from ptxemu.syntax.names import CELL_NAME

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w+))', re.M)
_LITERAL = (
    r'R"(?P<fence>[^ ()\\\n"]{0,16})\(.*?\)(?P=fence)"'
    r"""|"(?:\\.|[^"\\\n])*"|(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])*'|'(?:\\.|[^'\\\n])'"""
)
_COMMENT = re.compile(rf"({_LITERAL})|//(?:\\\n|[^\n])*|/\*.*?\*/", re.S)
_MAIN = re.compile(r"(?<![\w.:>])main\s*\([^;{}]*\)\s*(?:try\s*|->\s*int\s*)?\{")
_NO_WIDTH = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_INVISIBLE = re.compile(rf"({_LITERAL})|[{_NO_WIDTH}\u00a0\u2002-\u200a\u202f\u3000]", re.S)
# Any other -D could clash with a name in NVRTC's built-in header, which these are meant for.
_OWN_DEFINE = re.compile(r"(?:-D|--define-macro=) *(?!_|NDEBUG\b)(\w+(?:\(.*?\))?)(?:=(.*))?")


def without_comments(text: str) -> str:
    """The text with each comment blanked out; every other character stays where it was."""
    return _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def only_code(text: str) -> str:
    """The text with blanks for comments, their line ends too, and for all within quotes."""

    def blanked(found: re.Match[str]) -> str:
        return f'"{" " * (len(found[0]) - 2)}"' if found[1] else " " * len(found[0])

    return _COMMENT.sub(blanked, text)


def without_invisibles(text: str) -> str:
    """Code from a web page has characters that look like a space, or like nothing."""
    return _INVISIBLE.sub(lambda found: found[1] or " " * (found[0] not in _NO_WIDTH), text)


def comments(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _COMMENT.finditer(text) if not found[1])


@dataclass(frozen=True)
class Input:
    """What the compiler is given in place of a source's own text. The lines are the same."""

    files: Mapping[str, str]
    prelude: str  # read first; it holds the source's `defines`
    hints: Mapping[str, str] = field(compare=False)  # a pattern of an error's message -> its mend


@dataclass(frozen=True)
class Source:
    """All that decides what the compiler produces, except the compiler and the architecture."""

    name: str
    text: str
    options: tuple[str, ...]
    folders: tuple[Path, ...]  # searched for includes, in order
    headers: Mapping[str, str]  # path -> text
    headers_known: bool  # False if a macro names an include
    is_generated: bool = True  # by a DSL, so that it is compiled only as it stands

    @classmethod
    def from_text(
        cls, text: str, defines: Mapping[str, object] | None = None, options: Sequence[str] = ()
    ) -> Self:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        return cls._gather(CELL_NAME, text, Path.cwd(), defines, options)

    @classmethod
    def from_file(
        cls, path: Path, defines: Mapping[str, object] | None = None, options: Sequence[str] = ()
    ) -> Self:
        return cls._gather(str(path), paths.read_source(path), path.parent, defines, options)

    @classmethod
    def _gather(
        cls,
        name: str,
        text: str,
        home: Path,
        defines: Mapping[str, object] | None,
        options: Sequence[str],
    ) -> Self:
        if isinstance(options, str):
            raise TypeError(f"options is a list of flags: write options=[{options!r}].")
        extra = [Path(folder).absolute() for folder in _values(options, "-I", "--include-path")]
        folders = tuple(dict.fromkeys([home, *extra, *paths.search_path("kernels")]))
        flags = (*(_define(*item) for item in (defines or {}).items()), *options)
        return cls._read(name, text, flags, folders)

    @classmethod
    def _read(cls, name: str, text: str, flags: tuple[str, ...], folders: tuple[Path, ...]) -> Self:
        forced = "".join(f'#include "{h}"\n' for h in _values(flags, "-include", "--pre-include"))
        headers: dict[str, str] = {}
        known = _collect(forced + text, folders[0], folders, headers)
        for file, held in {name: text, **headers}.items():
            if "\0" in held:
                raise ValueError(f"{file} holds NUL characters. Save it as UTF-8, not UTF-16.")
        return cls(name, text, flags, folders, headers, known, is_generated=False)

    def as_saved_now(self) -> Self:
        """The same unit, with its files read again."""
        text = self.text if self.name == CELL_NAME else paths.read_source(Path(self.name))
        return self._read(self.name, text, self.options, self.folders)

    @property
    def saved_files(self) -> dict[str, str]:
        """Those of `files` that are on disk, which a cell's text is not."""
        return dict(self.headers) if self.name == CELL_NAME else self.files

    @property
    def files(self) -> dict[str, str]:
        """The main file, then its headers."""
        return {self.name: self.text, **self.headers}

    @property
    def has_main(self) -> bool:
        """Whether it is a program. `text` and `headers` are as written, host code and all."""
        return any(_MAIN.search(only_code(text)) for text in self.files.values())

    @property
    def defines(self) -> str:
        """The options that define macros of the learner's own, as #define lines."""
        found = filter(None, map(_OWN_DEFINE.fullmatch, self.options))
        return "".join(f"#define {d[1]} {'1' if d[2] is None else d[2]}\n" for d in found)

    def header(self, name: str, includer: str, is_quoted: bool) -> str | None:
        """The key in `headers` of what the file `includer` means by an #include of `name`."""
        home = self.folders[0] if includer == self.name else Path(includer).parent
        path = str(_find(name, [home] * is_quoted + [*self.folders]))
        return path if path in self.headers else None


def find_source(path: str | os.PathLike[str]) -> Path:
    """Look in kernels/ and then in the working folder, or there first if it starts with ./"""
    nearby = Path(path).expanduser()
    if os.fspath(path).startswith("./") and nearby.is_file():
        return nearby.resolve()
    try:
        return paths.find("kernels", path)
    except FileNotFoundError as error:
        if nearby.is_file():
            return nearby.resolve()
        also = "" if nearby.is_absolute() else f", {nearby.absolute()}"
        raise FileNotFoundError(f"{error}{also}") from None


def without_defines(flags: Sequence[str]) -> list[str]:
    """Less those that `Source.defines` holds."""
    return [flag for flag in flags if not _OWN_DEFINE.fullmatch(flag)]


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    return next(((f / name).resolve() for f in folders if (f / name).is_file()), None)


def _values(options: Sequence[str], *flags: str) -> Iterator[str]:
    for option in options:
        for flag in flags:
            if option.startswith(flag):
                yield option.removeprefix(flag).lstrip("= ")


def _define(name: str, value: object) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if not re.fullmatch(r"[A-Za-z_]\w*", name) or "\n" in text:
        raise ValueError(f"defines needs a C name and a one-line value, not {name!r}: {value!r}.")
    return f"-D{name}" if value is None else f"-D{name}={text}"


def _collect(text: str, home: Path, folders: Sequence[Path], found: dict[str, str]) -> bool:
    """Add the headers that `text` includes to `found`. False if some cannot be told."""
    known = True
    for quoted, angled, macro in _INCLUDE.findall(without_comments(text)):
        if macro:
            known = False
            continue
        path = _find(quoted or angled, [home] * bool(quoted) + [*folders])
        if path and str(path) not in found:
            found[str(path)] = paths.read_source(path)
            known &= _collect(found[str(path)], path.parent, folders, found)
    return known
