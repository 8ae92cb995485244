"""The two functions that CUDA's runtime gives to kernels: printf and assert."""

import math
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ptxemu.machine.group import Group
from ptxemu.machine.regions import round_up
from ptxemu.program.instruction import Instruction
from ptxemu.syntax.tree import Variable

_CONVERSION = re.compile(
    r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t)?([diouxXcspfFeEgGaA%])"
)
_LENGTHS = {None: "i", "hh": "b", "h": "h"}  # as `struct` spells them; the rest have 64 bits


class _Thread:
    """One thread's view of memory, during a call."""

    def __init__(self, group: Group, instruction: Instruction, position: int) -> None:
        self.group, self.instruction, self.position = group, instruction, position
        warps, lane = divmod(position, 32)
        self.index = (*divmod(warps, group.batch.shape[1]), lane)

    def parameter(self, variable: Variable) -> int:
        region = self.group.batch.memory.region_of(variable, len(self.group.frames))
        return int.from_bytes(region.rows[self.position, : variable.size].tobytes(), "little")

    def read(self, address: int, most: int, least: int) -> bytes:
        region = self.group.batch.memory.region_at(address)
        if region is None or not 0 <= address - region.base <= region.size - least:
            message = "gives printf a format that does not match its arguments."
            raise self.group.fault("out-of-bounds", self.instruction, message, self.index)
        row = {"shared": self.index[0], "local": self.position}.get(region.space, 0) * region.stride
        offset = address - region.base
        return region.data[row + offset : row + min(offset + most, region.size)].tobytes()

    def string(self, address: int) -> str:
        if not address:
            return "(null)"
        return self.read(address, 1 << 16, 1).partition(b"\0")[0].decode(errors="replace")


class _Printf:
    def __init__(self, thread: _Thread, address: int) -> None:
        self.thread, self.address, self.count = thread, address, 0

    def take(self, code: str) -> Any:
        size = max(struct.calcsize(code), 4)
        self.address = round_up(self.address, size) + size
        self.count += 1
        return struct.unpack_from(code, self.thread.read(self.address - size, size, size))[0]

    def convert(self, found: re.Match[str]) -> str:
        flags, width, precision, length, kind = found.groups()
        if kind == "%":
            return "%"
        width = str(self.take("i")) if width == "*" else width
        if precision == "*":
            precision = str(digits) if (digits := self.take("i")) >= 0 else None
        dot = "" if precision is None else f".{precision or 0}"
        padded = f"%{'-' * ('-' in flags)}{width}s"
        if kind in "diouxX":
            code = _LENGTHS.get(length, "q")
            value = self.take(code if kind in "di" else code.upper())
            flags = flags.replace("#", "") if value == 0 else flags
            return (f"%{flags}{width}{dot}{kind}" % value).replace("0o", "0")
        if kind == "c":
            return padded % chr(self.take("B"))
        if kind == "s":
            return padded % (f"%{dot}s" % self.thread.string(self.take("Q")))
        if kind == "p":
            return padded % (hex(pointer) if (pointer := self.take("Q")) else "(nil)")
        value = self.take("d")
        if kind in "aA":
            text = re.sub(r"\.?0*p", "p", value.hex())
            return padded % (text.upper() if kind == "A" else text)
        flags = flags if math.isfinite(value) else flags.replace("0", "")
        return f"%{flags}{width}{dot}{kind}" % value


def _printf(
    group: Group, instruction: Instruction, arguments: list[Variable], results: list[Variable]
) -> None:
    console = group.batch.console
    regions = [group.batch.memory.region_of(result, len(group.frames)) for result in results]
    for region in regions:
        group.batch.undefined.storage(region).set_rows(group.mask.positions, 4, 0)
    for position in group.mask.positions.tolist():
        if console.full:
            return
        thread = _Thread(group, instruction, position)
        text, values = map(thread.parameter, arguments)
        printf = _Printf(thread, values)
        console.write(_CONVERSION.sub(printf.convert, thread.string(text)))
        for region in regions:
            region.rows[position, :4].view(np.int32)[0] = printf.count


def _assert_failed(
    group: Group, instruction: Instruction, arguments: list[Variable], results: list[Variable]
) -> None:
    thread = _Thread(group, instruction, int(group.mask.positions[0]))
    condition = thread.string(thread.parameter(arguments[0]))
    raise group.fault("launch", instruction, f"failed the assertion `{condition}`.")


RUNTIME: dict[str, Callable[[Group, Instruction, list[Variable], list[Variable]], None]] = {
    "vprintf": _printf,
    "__assertfail": _assert_failed,
}
