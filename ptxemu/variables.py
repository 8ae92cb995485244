"""A module's `__device__` and `__constant__` variables, whose values outlast a launch."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from ptxemu.datatypes import Array
from ptxemu.errors import KernelError
from ptxemu.machine.regions import global_base
from ptxemu.syntax.literals import literal
from ptxemu.syntax.names import source_name
from ptxemu.syntax.parser import parse_module
from ptxemu.syntax.tree import Function, Module, Variable

Values = dict[str, Array]  # the bytes of each variable that has been used, by its symbol

# `name`, `generic(name) + 8`, or one byte of such an address, as in `0xFF00(name)`
_POINTER = re.compile(r"(?:(0[xX]\w+)\()?(?:generic\()?([\w$]+)\)?(?:\s*\+\s*(\d+))?\)?")

_values: dict[bytes, Values] = defaultdict(dict)  # by the hash of the PTX


def values_of(ptx: str) -> Values:
    return _values[hashlib.sha256(ptx.encode()).digest()]


def bind(ptx: str, values: Values) -> None:
    """From now on, launches of this PTX keep its variables in `values`."""
    _values[hashlib.sha256(ptx.encode()).digest()] = values


def declared(module: Module) -> dict[str, Variable]:
    return {
        name: named
        for name, named in module.scope.names.items()
        if isinstance(named, Variable) and named.space in ("global", "const")
    }


def holds_addresses(variable: Variable) -> bool:
    """Whether its initial value names a function or another variable."""
    return any(re.search(r"^[^\d-]|\(", text) for text in variable.initial)


@lru_cache(maxsize=64)
def blank_constants(ptx: str, entry: str) -> list[str]:
    """The `__constant__` variables with no initial value that a kernel or its callees name."""
    if ".const " not in ptx:
        return []
    names, reached = parse_module(ptx).scope.names, [entry]
    for name in reached:
        if isinstance(function := names[name], Function):
            words = dict.fromkeys(re.findall(r"[\w$]+", function.body or ""))
            reached += [word for word in words if word in names and word not in reached]
    named = (names[name] for name in reached)
    return [
        v.name for v in named if isinstance(v, Variable) and v.space == "const" and not v.initial
    ]


def initial_value(variable: Variable, module: Module, homes: Mapping[str, int]) -> Array:
    """`homes` has the addresses of those variables that lie in a heap."""
    start = b"".join(_item(text, variable, module, homes) for text in variable.initial)
    value = np.zeros(variable.size, np.uint8)
    value[: len(start)] = np.frombuffer(start, np.uint8)
    return value


def _item(text: str, variable: Variable, module: Module, homes: Mapping[str, int]) -> bytes:
    if variable.type.size == 1 and text.isdigit():  # most of any large table
        return bytes([int(text)])
    if (number := literal(text, variable.type)) is not None:
        return number.tobytes()
    found = _POINTER.fullmatch(text)
    if not (found and found[2] in module.scope.names):
        name = source_name(variable.name)
        message = f"The emulator cannot read `{text}` in the initial value of {name}."
        raise KernelError("unsupported", message)
    address = homes.get(found[2]) or global_base(list(module.scope.names).index(found[2]))
    address += int(found[3] or 0)
    if found[1]:
        byte = int(found[1], 16)
        address = (address & byte) // (byte & -byte)
    return (address % (1 << variable.type.bits)).to_bytes(variable.type.size, "little")
