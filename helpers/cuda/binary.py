"""What the assembler made of a kernel: its resources and its SASS."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property

from helpers.cuda.compiler import Build
from helpers.cuda.toolkit import find_program
from ptxemu.syntax.entries import Entry, entries


@dataclass(frozen=True)
class Resources:
    registers: int
    static_shared: int  # bytes for each block
    local: int  # bytes of stack for each thread: spills and arrays indexed at run time
    spills: int  # bytes that a thread's spill instructions store


@dataclass(frozen=True)
class Image:
    """One kernel, compiled for one architecture."""

    arch: str
    build: Build
    symbol: str
    expression: str | None = None  # what instantiated it, if it is a template

    @property
    def sm(self) -> int:
        return int(self.arch.removeprefix("sm_").rstrip("af"))

    @cached_property
    def entry(self) -> Entry:
        return entries(self.build.ptx)[self.symbol]

    @cached_property
    def resources(self) -> Resources:
        return _resources(self.build.log, self.symbol)

    @cached_property
    def sass(self) -> str:
        return disassemble(self.build.cubin, self.symbol)


def _resources(log: str, symbol: str) -> Resources:
    """Read the report that `ptxas -v` gives for one kernel."""
    report = log.split(f"Compiling entry function '{symbol}'")[1].split("Compiling entry")[0]

    def number(unit: str) -> int:
        found = re.search(rf"(\d+) {unit}", report)
        return int(found[1]) if found else 0

    return Resources(
        registers=number("registers"),
        static_shared=number("bytes smem"),
        local=number("bytes stack frame"),
        spills=number("bytes spill stores"),
    )


def disassemble(cubin: bytes, symbol: str) -> str:
    """The SASS of one kernel, an instruction to a line."""
    program = find_program("nvdisasm")
    if program is None:
        raise FileNotFoundError("Showing SASS needs nvdisasm: pip install nvidia-cuda-nvdisasm")
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        done = subprocess.run([program, "--print-code", file.name], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{program} cannot read this cubin: {done.stderr.strip()}")
    section = done.stdout.split(f"\n.text.{symbol}:\n")[1].split("//-----")[0]
    lines = [re.sub(r"^\s+(/\*\w+\*/)\s{7}", r"\1", line) for line in section.splitlines()]
    return "\n".join(line for line in lines if re.match(r"/\*\w+\*/(?!\s+NOP)|\.L", line))
