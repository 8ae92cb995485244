"""A compiled piece of CUDA C++, and the kernels in it by name."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from helpers import devices, doubts, edits, targets
from helpers.cuda import signature
from helpers.cuda.binary import Image
from helpers.cuda.compiler import Build, compile_source
from helpers.cuda.diagnostics import compiler_warnings
from helpers.cuda.kernel import Kernel
from helpers.cuda.source import Source, only_code
from helpers.cuda.variables import Variable, Variables, is_named_constant, variables_of
from helpers.dispatch import EMULATED_ARCH
from helpers.errors import CompileError
from ptxemu.syntax.entries import entries

# The mangled name of this kernel spells out the type of an extern "C" one, whose own does not.
_PROBE = "\ntemplate <class Function> __global__ void warplab_probe() {}\n"


def default_arch() -> str:
    return f"sm_{devices.sm_of(devices.device)}" if devices.has_gpu() else targets.current()


def check_arch(arch: str | None) -> None:
    if arch is not None and not re.fullmatch(r"sm_\d{2,3}[af]?", str(arch)):
        raise ValueError(f'arch is written like "sm_80", not {arch!r}.')


class Library:
    """`lib.scale` is a kernel, `lib["scale<float, 4>"]` an instance of a template kernel, and
    `lib.taps` a `__constant__` or `__device__` variable.

    They all follow their files: after one is saved, the next use compiles again.
    """

    def __init__(
        self, source: Source, arch: str | None = None, run: Callable[..., int] | None = None
    ) -> None:
        """`run` is `helpers.programs.run`, which needs all of this package and more."""
        check_arch(arch)
        self._asked_arch, self._run = arch, run
        self._unit = _Unit(source, arch)
        self._kernels: dict[str, Kernel | Variable] = {}

    def _now(self) -> "_Unit":
        if self._unit.watch.edited():
            self._unit = _Unit(self._unit.source.as_saved_now(), self._asked_arch)
        return self._unit

    def main(
        self, *arguments: object, files: Sequence[str | os.PathLike[str]] = (), stdin: str = ""
    ) -> int:
        """Build the whole program, run it with these arguments, and give its exit status.

        `files` are its other source files, found beside this one. `stdin` is what it can read.
        """
        if self._run is None:
            raise TypeError("Only a library that came from `load` can run its main().")
        source, arch = self._now().source, self._asked_arch
        return self._run(source, arguments, arch=arch, files=files, stdin=stdin)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_unit" not in vars(self):
            raise AttributeError(name)
        try:
            kernel = self[name]
        except KeyError as error:
            raise AttributeError(error.args[0]) from None
        setattr(self, name, kernel)  # later launches skip the look-up
        return kernel

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"Name the kernel before its launch shape. {self!r}")
        if name not in self._kernels:
            is_variable = self._now().variables_named(name)
            found = Variable(partial(self._variable, name)) if is_variable else self._kernel(name)
            self._kernels[name] = found
        return self._kernels[name]

    def _variable(self, name: str) -> tuple[Variables, str, str]:
        unit = self._now()
        if len(matches := unit.variables_named(name)) != 1:
            choices = " or ".join(f'lib["{match}"]' for match in matches)
            raise KeyError(f"Write {choices}." if matches else f"There is no variable {name} now.")
        return unit.variables, matches[0], unit.type_of(matches[0])

    def _kernel(self, name: str) -> Kernel:
        unit = self._now()
        kernel = unit.instantiate(name) if "<" in name else unit.find(name)
        kernel.follow(unit.watch, partial(self._kernel, name))
        return kernel

    def __dir__(self) -> list[str]:
        unit = self._now()
        return [*unit.names, *unit.variable_names, *["main"] * unit.source.has_main]

    def __repr__(self) -> str:
        return repr(self._now())


class _Unit:
    """One text of a library, compiled."""

    def __init__(self, source: Source, arch: str | None) -> None:
        self.source = source
        self.watch = edits.Watch(source.saved_files)
        self._fixed = arch is not None
        self._arch = arch or default_arch()
        edits.note_use(source.saved_files)
        self._arch, self._build = self._compile()
        self.variables = variables_of(self._build.ptx)
        self._types: dict[str, str] = {}

    def _compile(self, *expressions: str) -> tuple[str, Build]:
        arch, build = self._compile_for_any(*expressions)
        for warning in compiler_warnings(self.source, build.log):
            doubts.tell(warning)
        return arch, build

    def _compile_for_any(self, *expressions: str) -> tuple[str, Build]:
        try:
            return self._arch, compile_source(self.source, self._arch, expressions)
        except CompileError:
            if self._fixed or self._arch != f"sm_{devices.OLDEST_SM}":
                raise
        # The emulator may run what this card cannot. A launch on the card raises that error.
        return EMULATED_ARCH, compile_source(self.source, EMULATED_ARCH, expressions)

    @cached_property
    def _declared(self) -> dict[str, tuple[str, list[str] | None]]:
        """Symbol -> the kernel's C++ name, and its parameter types unless it is extern "C"."""
        return {
            symbol: signature.split_declaration(signature.demangle(symbol))
            for symbol in entries(self._build.ptx)
        }

    @cached_property
    def _c_types(self) -> dict[str, list[str]]:
        symbols = [symbol for symbol, (_, types) in self._declared.items() if types is None]
        return {
            symbol: signature.split_declaration(function_type)[1] or []
            for symbol, function_type in zip(symbols, self._declared_types(symbols), strict=True)
        }

    def _declared_types(self, names: Sequence[str]) -> list[str]:
        probed = replace(self.source, text=self.source.text + _PROBE)
        probes = [f"warplab_probe<decltype({name})>" for name in names]
        lowered = map(signature.demangle, compile_source(probed, self._arch, probes).lowered)
        return [name.partition("<")[2].rpartition(">(")[0].strip() for name in lowered]

    def find(self, name: str) -> Kernel:
        matches = [
            symbol
            for symbol, (full, _) in self._declared.items()
            if name in (symbol, full, signature.bare_name(full))
        ]
        if len(matches) > 1:
            choices = "; ".join(f'lib["{s}"] for {signature.demangle(s)}' for s in matches)
            raise KeyError(f"Several kernels are named {name}. Write {choices}.")
        if not matches:
            if wanted := signature.templates(self.source.files.values()).get(name):
                raise KeyError(
                    f'{name} is a template of <{wanted}>. Give its arguments: lib["{name}<...>"].'
                )
            raise KeyError(f"There is no __global__ function {name!r}. {self!r}")
        symbol = matches[0]
        full, types = self._declared[symbol]
        types = self._c_types[symbol] if types is None else types
        return Kernel(
            full,
            types,
            self.source,
            Image(self._arch, self._build, symbol),
            self._fixed,
            self.variables,
        )

    def instantiate(self, expression: str) -> Kernel:
        arch, build = self._compile(expression)
        image = Image(arch, build, build.lowered[0], expression)
        types = signature.split_declaration(signature.demangle(image.symbol))[1] or []
        return Kernel(expression, types, self.source, image, self._fixed, self.variables)

    @cached_property
    def _code(self) -> str:
        return "\n".join(map(only_code, self.source.files.values()))

    @property
    def variable_names(self) -> list[str]:
        """A function's own static variables cannot be named from outside it."""
        names = (name for name in self.variables.values if "(" not in name)
        return sorted(name for name in names if not is_named_constant(name, self._code))

    def variables_named(self, name: str) -> list[str]:
        """None, if a kernel has the name."""
        if name in self.variable_names:
            return [name]
        alike = [full for full in self.variable_names if signature.bare_name(full) == name]
        return [] if alike and name in self.names else alike

    def type_of(self, variable: str) -> str:
        if variable not in self._types:
            (self._types[variable],) = self._declared_types([variable])
        return self._types[variable]

    @property
    def names(self) -> list[str]:
        return sorted({signature.bare_name(name) for name, _ in self._declared.values()})

    def __repr__(self) -> str:
        templates = [f"{name}<...>" for name in signature.templates(self.source.files.values())]
        text = f"Kernels compiled for {self._arch}: {', '.join(self.names + templates) or 'none'}."
        text += f" Variables: {', '.join(self.variable_names)}." * bool(self.variable_names)
        return text + " Run the program with .main()." * self.source.has_main


def source_of(library: Library) -> Source:
    """A function, not an attribute, so that a kernel may have any name."""
    return library._now().source
