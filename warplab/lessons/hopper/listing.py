"""What the main loop of a compiled GEMM is made of."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from helpers.course.listings import Listing
from helpers.tables import Table

KINDS = {
    "multiply": ("HMMA", "HGMMA"),
    "shared load": ("LDSM", "LDS"),
    "copy": ("LDGSTS", "UTMALDG"),
}


def _opcode(line: str) -> str:
    found = re.match(r"/\*\w+\*/\s+(?!@!PT)(?:@\S+ )?([A-Z0-9]+)", line)
    return found[1] if found else ""


def main_loop(kernel: Any) -> list[str]:
    """The shortest loop of the kernel's SASS that holds a tensor-core instruction."""
    lines = kernel.sass.splitlines()
    loops = [
        lines[lines.index(f"{jump[1]}:") : end + 1]
        for end, line in enumerate(lines)
        if (jump := re.search(r"BRA `\((\S+)\)", line))
    ]
    multiplying = [loop for loop in loops if set(map(_opcode, loop)) & set(KINDS["multiply"])]
    if not multiplying:
        raise ValueError(f"{kernel.name} has no loop around a tensor-core instruction.")
    return min(multiplying, key=len)


def loop_table(kernels: Mapping[str, Any]) -> Table:
    rows = []
    for name, kernel in kernels.items():
        counts = Counter(filter(None, map(_opcode, main_loop(kernel))))
        kinds = [sum(counts[opcode] for opcode in opcodes) for opcodes in KINDS.values()]
        rows.append([name, *kinds, counts.total() - sum(kinds)])
    note = "SASS instructions in the main loop, which takes one step of 64 along K."
    return Table(["kernel", *KINDS, "other"], rows, note)


def key_instructions(kernel: Any) -> Listing:
    """The main loop's copies, barriers and multiplies, without the arithmetic on addresses."""
    wanted = {"UTMALDG", "SYNCS", "BAR", "WARPGROUP", "HGMMA"}
    lines = [line.partition("*/")[2] for line in main_loop(kernel) if _opcode(line) in wanted]
    return Listing("\n".join(" ".join(line.split()) for line in lines))
