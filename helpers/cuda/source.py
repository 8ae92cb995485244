"""A CUDA translation unit, with every header of the learner's that it includes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from helpers import paths
from ptxemu.syntax.names import CELL_NAME

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w+))', re.M)
_LITERAL = r"""\"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_COMMENT = re.compile(rf"({_LITERAL})|//(?:\\\n|[^\n])*|/\*.*?\*/", re.S)


def without_comments(text: str) -> str:
    """The text with each comment blanked out; every other character stays where it was."""
    return _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


@dataclass(frozen=True)
class Source:
    """All that decides what the compiler produces, except the compiler and the architecture."""

    name: str
    text: str
    options: tuple[str, ...]
    folders: tuple[Path, ...]  # searched for includes, in order
    headers: Mapping[str, str]  # path -> text
    headers_known: bool  # False if a macro names an include

    @classmethod
    def from_text(
        cls, text: str, defines: Mapping[str, object] | None = None, options: Sequence[str] = ()
    ) -> Self:
        return cls._gather(CELL_NAME, text.removeprefix("\ufeff"), Path.cwd(), defines, options)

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
        if "\0" in text:
            raise ValueError(f"{name} holds NUL characters. Save it as UTF-8, not UTF-16.")
        forced = "".join(f'#include "{h}"\n' for h in _values(flags, "-include", "--pre-include"))
        headers: dict[str, str] = {}
        known = _collect(forced + text, folders[0], folders, headers)
        return cls(name, text, flags, folders, headers, known)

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
        places = (folder / (quoted or angled) for folder in ([home] if quoted else []) + [*folders])
        path = next((place.resolve() for place in places if place.is_file()), None)
        if path and str(path) not in found:
            found[str(path)] = paths.read_source(path)
            known &= _collect(found[str(path)], path.parent, folders, found)
    return known
