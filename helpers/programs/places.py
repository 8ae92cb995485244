"""Finds the learner's line in a stack of the program's host code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from helpers.cuda.source import without_comments
from helpers.programs import toolchain
from ptxemu.syntax.names import CELL_NAME, of_file

_LOCATION = re.compile(r"^(.*):(\d+)", re.M)


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    whole_text: str

    def __str__(self) -> str:
        return f"line {self.line}{of_file(self.file)}"

    @property
    def text(self) -> str:
        return "".join(self.whole_text.split("\n")[self.line - 1 : self.line]).strip()

    @cached_property
    def _parts(self) -> tuple[str, str]:
        lines = without_comments(self.whole_text).split("\n")
        before = [line for line in lines[: self.line - 1] if not line.lstrip().startswith("#")]
        return "\n".join(before).rstrip()[-4:], "".join(lines[self.line - 1 : self.line])

    @property
    def code(self) -> str:
        """The line without its comments."""
        return self._parts[1]

    def drops_result(self) -> bool:
        """Whether a CUDA call is a statement of its own here, so that nothing sees its code."""
        before, code = self._parts
        calls = re.finditer(r"(?:\(void\)\s*)?\bcuda[A-Z]\w*\s*\(", code)
        starts = ((before + code[: call.start()]).rstrip() for call in calls)
        return any(start.endswith((";", "{", "}", ")", "else")) for start in starts)


class Places:
    def __init__(self, executable: Path, files: Mapping[str, str]) -> None:
        self._executable, self._files = executable, files
        self._stacks: dict[tuple[int, ...], list[Place]] = {}

    def find(self, frames: Sequence[int], launch: bool = False) -> Place | None:
        """The innermost line that is the learner's. For a launch, that with the <<<...>>>: nvcc
        gives the kernel's own line to the code that passes its arguments."""
        stack = self._stack(tuple(frames))
        launches = (p for p in stack if launch and re.search(r"<<\s*<|>>\s*>|cudaLaunch", p.code))
        return next(launches, next(iter(stack[1:] if launch and stack[1:] else stack), None))

    def _stack(self, frames: tuple[int, ...]) -> list[Place]:
        if frames not in self._stacks:
            calls = [hex(address - 1) for address in frames] or ["0"]
            listing = toolchain.run("addr2line", "-i", "-e", self._executable, *calls).stdout
            found = ((self._own(path), int(line)) for path, line in _LOCATION.findall(listing))
            self._stacks[frames] = [Place(f, n, self._files[f]) for f, n in found if f and n]
        return self._stacks[frames]

    def _own(self, path: str) -> str | None:
        """A cell, and a header behind one of the build's links, are known by name alone."""
        if path in self._files:
            return path
        in_build = re.search(rf"/warplab-\w+/(?:\./)?(folder\d+/|{CELL_NAME}$)", path)
        alike = (file for file in self._files if in_build and Path(file).name == Path(path).name)
        return next(alike, None)
