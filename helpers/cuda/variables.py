"""A library's `__device__` and `__constant__` variables.

Each has one value, which follows the launches: between the emulator and a GPU, and between the
modules that are compiled for template instances and other architectures.
"""

import ctypes
import math
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from cuda.bindings import driver as cuda

from helpers.cuda import driver, signature
from helpers.cuda.arguments import Parameter
from helpers.cuda.binary import Image
from helpers.cuda.diagnostics import place
from helpers.cuda.source import only_code
from helpers.errors import ArgumentError, KernelWarning
from ptxemu import variables
from ptxemu.datatypes import Array
from ptxemu.syntax.names import source_name
from ptxemu.syntax.parser import parse_module

_LIBRARIES = re.compile(r"\$|__|_ZT|.*(4cuda(3std|3ptx|\w*\d__)|6thrust|3cub|18cooperative_groups)")


@lru_cache(maxsize=64)
def _plain_variables(ptx: str) -> dict[str, tuple[str, Array]]:
    """Its name in C++ -> its symbol and first value. An address means nothing on another device,
    so a variable that starts with one is left out."""
    if not re.search(r"^(\.\w+ )?\.(global|const) ", ptx, re.M):
        return {}
    module, found = parse_module(ptx), {}
    for symbol, variable in variables.declared(module).items():
        if not _LIBRARIES.match(symbol) and not variables.holds_addresses(variable):
            name = re.sub(r"_INTERNAL_\w+::", "", signature.demangle(symbol))
            found[name] = symbol, variables.initial_value(variable, module, {})
    return found


@lru_cache(maxsize=1024)
def is_named_constant(name: str, code: str) -> bool:
    """A plain const or constexpr is a variable in the PTX too, but its value is compiled in."""
    word = rf"\b{re.escape(signature.bare_name(name))}\b"
    is_marked = re.search(rf"\b__(device|constant|managed)__\b[^;{{}}]*{word}\s*[;,=\[{{]", code)
    return not is_marked and bool(re.search(rf"\bconst(expr)?\b[^;{{}}]*{word}\s*[=\[{{(]", code))


def unfilled_warnings(
    image: Image, name: str, files: Mapping[str, str], filled: Container[str], mend: str
) -> list[KernelWarning]:
    """For the constants that a kernel reads, and that nothing has given a value."""
    warnings = []
    for symbol in variables.blank_constants(image.build.ptx, image.symbol):
        constant = source_name(symbol)
        declaration = re.compile(rf"\b__constant__\b[^;{{}}]*?\b{constant}\b\s*(\[[^]]*\]\s*)*[;,]")
        for file, text in files.items() if symbol not in filled else ():
            if found := declaration.search(only_code(text)):
                line = text.count("\n", 0, found.end()) + 1
                quoted = text.split("\n")[line - 1].rstrip()
                message = (
                    f"{place(file, line)}: {name} reads the __constant__ `{constant}`, which "
                    f"nothing has filled, so it is all zeros. First call {mend.format(constant)}."
                    f"\n  {line} | {quoted}"
                )
                warnings.append(KernelWarning("undefined", message, line=line, file=file))
    return warnings


@dataclass(eq=False)
class GpuModule:
    """The variables of one module on one GPU. Libraries that share it take turns."""

    index: int
    addresses: dict[str, int]
    tenant: "Variables | None" = None

    def copy(self, values: Mapping[str, Array], to_gpu: bool) -> None:
        with driver.on_device(self.index):
            driver.ok(cuda.cuCtxSynchronize())
            for name in values.keys() & self.addresses.keys():
                device, host = self.addresses[name], values[name]
                if to_gpu:
                    driver.ok(cuda.cuMemcpyHtoD(device, host.ctypes.data, host.size))
                else:
                    driver.ok(cuda.cuMemcpyDtoH(host.ctypes.data, device, host.size))
            driver.ok(cuda.cuCtxSynchronize())


@cache
def gpu_module(code: bytes, ptx: str, index: int) -> GpuModule:
    addresses = {}
    with driver.on_device(index):
        for name, (symbol, _) in _plain_variables(ptx).items():
            # Every constexpr is declared as a variable too, though no instruction reads it.
            if len(re.findall(rf"(?<![\w$]){re.escape(symbol)}(?![\w$])", ptx)) < 2:
                continue
            status, address, _ = cuda.cuModuleGetGlobal(
                driver._module(code, index), symbol.encode()
            )
            if status == cuda.CUresult.CUDA_SUCCESS:  # the assembler drops some that are unused
                addresses[name] = int(address)
    return GpuModule(index, addresses)


class Variables:
    def __init__(self) -> None:
        self.values: dict[str, Array] = {}  # out of date while a GPU has them
        self.written: set[str] = set()
        self._gpu: GpuModule | None = None
        self._emulated: dict[str, variables.Values] = {}  # by PTX

    def meet(self, ptx: str) -> bool:
        """Take in the variables of a module. Gives whether it has any."""
        if (plain := _plain_variables(ptx)) and ptx not in self._emulated:
            self._emulated[ptx] = {
                symbol: self.values.setdefault(name, first.copy())
                for name, (symbol, first) in plain.items()
            }
        return bool(plain)

    def filled(self, ptx: str) -> set[str]:
        return {
            symbol for name, (symbol, _) in _plain_variables(ptx).items() if name in self.written
        }

    def _leave_gpu(self) -> None:
        if gpu := self._gpu:
            gpu.copy(self.values, to_gpu=False)
            self._gpu = gpu.tenant = None

    def move_to_emulator(self, ptx: str) -> None:
        if self.meet(ptx):
            self._leave_gpu()
            variables.bind(ptx, self._emulated[ptx])

    def move_to(self, gpu: GpuModule) -> None:
        if self._gpu is not gpu and gpu.addresses:  # a move waits for the GPU, and spoils a timing
            self._leave_gpu()
            if gpu.tenant:
                gpu.tenant._leave_gpu()
            gpu.copy(self.values, to_gpu=True)
            self._gpu, gpu.tenant = gpu, self

    def read(self, name: str) -> Array:
        if self._gpu:
            self._gpu.copy({name: self.values[name]}, to_gpu=False)
        return self.values[name].copy()

    def write(self, name: str, data: Array) -> None:
        self.values[name][: data.size] = data
        self.written.add(name)
        if self._gpu:
            self._gpu.copy({name: self.values[name][: data.size]}, to_gpu=True)


def variables_of(ptx: str) -> Variables:
    """Loading the same code again finds its variables as they were left."""
    return _kept(ptx) if _plain_variables(ptx) else Variables()


@cache
def _kept(ptx: str) -> Variables:
    store = Variables()
    store.meet(ptx)
    return store


class Variable:
    """`lib.taps`. `find` gives its library's variables, its name there and its C++ type."""

    def __init__(self, find: Callable[[], tuple[Variables, str, str]]) -> None:
        self._find = find

    def _layout(self) -> tuple[Variables, str, torch.dtype | None, tuple[int, ...]]:
        """A struct has no dtype, and its shape counts bytes."""
        store, name, ctype = self._find()
        item, size = Parameter(name, ctype.partition("[")[0], 0), store.values[name].size
        if item.is_pointer or item.dtype is None:
            return store, name, None, (size,)
        shape = [int(length) for length in re.findall(r"\[(\d+)\]", ctype)]
        return store, name, item.dtype, (*shape, *[item.count] * (item.count > 1))

    def read(self) -> torch.Tensor:
        """Its value, as a tensor on the CPU. A struct comes as its bytes."""
        store, name, dtype, shape = self._layout()
        return torch.from_numpy(store.read(name)).view(dtype or torch.uint8).reshape(shape)

    def write(self, values: Any) -> None:
        """Fill it from its start, with a number, a list, an array or a tensor. A struct takes
        bytes, a ctypes.Structure or a NumPy record."""
        store, name, dtype, shape = self._layout()
        if re.search(r"\bconst\b[^*>]*$", self._find()[2]):
            reason = "so kernels may have its first value compiled in. Delete the const."
            raise ArgumentError("launch", f"`{self}` is const, {reason}")
        try:
            data = _raw(values) if dtype is None else _numbers(values, dtype)
        except (TypeError, ValueError, RuntimeError, OverflowError) as error:
            raise ArgumentError("launch", f"`{self}` cannot take these values: {error}.") from None
        if data.size > store.values[name].size:
            unit, size = ("values", dtype.itemsize) if dtype else ("bytes", 1)
            counts = f"{math.prod(shape):,} {unit}, and was given {data.size // size:,}"
            raise ArgumentError("launch", f"`{self}` holds {counts}.")
        store.write(name, data)

    def __repr__(self) -> str:
        _, name, ctype = self._find()
        item, bracket, lengths = ctype.partition("[")
        return f"{item.strip()} {name}{bracket}{lengths}"


def _raw(values: Any) -> Array:
    if isinstance(values, torch.Tensor):
        return values.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    if not isinstance(values, bytes | ctypes.Structure | ctypes.Array | np.void | np.ndarray):
        raise TypeError("give it bytes, a ctypes.Structure or a NumPy record")
    return np.frombuffer(memoryview(values).tobytes(), np.uint8)  # type: ignore[arg-type]


def _numbers(values: Any, dtype: torch.dtype) -> Array:
    given = values.detach().cpu() if torch.is_tensor(values) else torch.from_numpy(np.array(values))
    if given.is_complex() or (given.is_floating_point() and not dtype.is_floating_point):
        raise TypeError(f"it holds {dtype}, and they are {given.dtype}")
    converted = given.to(dtype)
    # As for a pointer, whole numbers of the same size may have either sign.
    resized = not dtype.is_floating_point and given.dtype.itemsize != dtype.itemsize
    if resized and not np.array_equal(converted.numpy(), given.numpy()):
        raise ValueError(f"one of them does not fit {dtype}")
    return _raw(converted)
