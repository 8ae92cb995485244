"""A kernel's PTX and SASS, with the line of CUDA above the instructions that it became."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from helpers.course.listings import Listing
from helpers.cuda.kernel import Kernel
from helpers.cuda.toolkit import find_program
from helpers.errors import LimitError

Place = tuple[str, int]  # file, line


def ptx_by_line(kernel: Kernel) -> Listing:
    """The kernel's PTX instructions, less declarations, with parameters under their own names."""
    symbol = kernel.symbol
    files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', kernel.ptx))
    body = kernel.ptx.split(f".entry {symbol}(")[1].partition("\n{")[2].partition("\n}\n")[0]
    body = re.sub(rf"{re.escape(symbol)}_param_(\d+)", lambda m: _name(kernel, int(m[1])), body)

    def instructions() -> Iterator[tuple[Place, str]]:
        place = ("", 0)
        for line in map(str.strip, body.splitlines()):
            if found := re.match(r"\.loc\s+(\d+)\s+(\d+)", line):
                place = (files[found[1]], int(found[2]))
            elif line and not line.startswith((".", "//")):
                yield place, line

    return _annotate(kernel, instructions())


def sass_by_line(kernel: Kernel) -> Listing:
    """The kernel's SASS, less the padding after its last instruction."""
    program = find_program("nvdisasm")
    if program is None:
        raise LimitError("Showing SASS needs nvdisasm: pip install nvidia-cuda-nvdisasm")
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.cubin)
        file.flush()
        command = [program, "--print-code", "--print-line-info", file.name]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    body = text.split(f"\n.text.{kernel.symbol}:\n")[1].split("//-----")[0]
    body = re.split(r"(\.L\w+):\n[^\n]*BRA `\(\1\);", body)[0]  # a loop that nothing reaches

    def instructions() -> Iterator[tuple[Place, str]]:
        place = ("", 0)
        for line in map(str.strip, body.splitlines()):
            if found := re.match(r'//## File "([^"]*)", line (\d+)', line):
                # A cell has no folder, but the assembler gives it the working one.
                file = found[1] if found[1] in kernel.source.files else Path(found[1]).name
                place = (file, int(found[2]))
            elif found := re.fullmatch(r"/\*\w+\*/\s+(.*?)\s*;|(\.L\w+:)", line):
                yield place, found[1] or found[2]

    return _annotate(kernel, instructions())


def _name(kernel: Kernel, index: int) -> str:
    return kernel.parameters[index].name


def _annotate(kernel: Kernel, instructions: Iterable[tuple[Place, str]]) -> Listing:
    sources = {file: text.split("\n") for file, text in kernel.source.files.items()}
    lines, last = [], None
    for (file, number), instruction in instructions:
        if instruction.endswith(":"):
            lines.append(instruction)
            continue
        # The compiler files pointer conversions under the first line, wherever they are needed.
        moved_on = (file, number) != last and not instruction.startswith("cvta")
        if moved_on and 0 < number <= len(sources.get(file, ())):
            code = sources[file][number - 1].split("//")[0].strip()
            lines.append(f"// line {number}: {code}")
            last = (file, number)
        lines.append("    " + " ".join(instruction.split()))
    return Listing("\n".join(lines), "c++")
