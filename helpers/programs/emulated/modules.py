"""The kernels and variables that each file of a program registers before main() starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from helpers import hardware
from helpers.cuda import signature
from helpers.cuda.arguments import Parameter
from helpers.cuda.binary import Image
from helpers.cuda.compiler import Build
from helpers.cuda.kernel import own_files
from helpers.cuda.source import Source
from helpers.programs.building import Executable
from helpers.programs.emulated.allocations import Allocations, Block, Kind
from helpers.programs.emulated.calls import Int32, answers
from helpers.programs.mistakes import Code, Refusal
from helpers.programs.process import Process
from ptxemu import variables
from ptxemu.syntax.names import source_name
from ptxemu.syntax.parser import parse_module

MAX_DYNAMIC_SHARED = 8  # among the cudaFuncAttributes


@dataclass(eq=False)
class Module:
    build: Build
    files: Mapping[str, str]
    blocks: dict[str, Block] = field(default_factory=dict)  # its variables, by their symbols

    @property
    def homes(self) -> dict[str, int]:
        return {symbol: block.address for symbol, block in self.blocks.items()}

    def initialise(self) -> None:
        tree = parse_module(self.build.ptx)
        variables.bind(self.build.ptx, {})
        for symbol, variable in variables.declared(tree).items():
            if (block := self.blocks.get(symbol)) and block.data is not None:
                block.data[: variable.size] = variables.initial_value(variable, tree, self.homes)


@dataclass(eq=False)
class Function:
    module: Module
    image: Image
    opted_in: int | None = None  # bytes of dynamic shared memory

    @cached_property
    def _declaration(self) -> tuple[str, list[str] | None]:
        return signature.split_declaration(signature.demangle(self.image.symbol))

    @property
    def name(self) -> str:
        name = self._declaration[0]
        return name if len(name) < 80 else signature.bare_name(name)

    @cached_property
    def parameters(self) -> list[Parameter]:
        sizes = self.image.entry.parameter_sizes
        names = signature.parameter_names(self.name, len(sizes), self.module.files.values())
        types = self._declaration[1] or []
        types = types if len(types) == len(sizes) else [""] * len(sizes)
        return [Parameter(*fields) for fields in zip(names, types, sizes, strict=True)]

    @property
    def most_dynamic_shared(self) -> int:
        static = self.image.resources.static_shared
        return hardware.SHARED_WITHOUT_OPT_IN - static if self.opted_in is None else self.opted_in

    def resident_blocks(self, threads: int, shared: int) -> int:
        used = self.image.resources
        if not 1 <= threads <= hardware.MAX_THREADS or shared > self.most_dynamic_shared:
            return 0
        registers, shared = max(used.registers, 1), shared + used.static_shared
        return hardware.occupancy(self.image.sm, threads, registers, shared).blocks


class Modules:
    def __init__(
        self,
        process: Process,
        allocations: Allocations,
        executable: Executable,
        sources: Sequence[Source],
        arch: str,
    ) -> None:
        self._process, self._allocations, self._arch = process, allocations, arch
        # Files register in the order in which they were linked.
        self._modules = [
            Module(Build(unit.ptx, b"", unit.log, []), own_files(source))
            for source, unit in zip(sources, executable.units, strict=True)
            if unit.ptx is not None
        ]
        self._registered = 0
        self._functions: dict[int, Function] = {}
        self._variables: dict[int, Block] = {}
        self.filled: set[Block] = set()  # what a copy has written to

    @answers("cudaRegisterFatBinary")
    def register_module(self) -> int:
        self._registered += 1
        return self._registered

    @answers("cudaRegisterFunction")
    def register_function(self, handle: int, function: int, symbol: int) -> None:
        module = self._modules[handle - 1]
        image = Image(self._arch, module.build, self._process.string(symbol))
        self._functions.setdefault(function, Function(module, image))

    @answers("cudaRegisterVar")
    def register_variable(
        self, handle: int, shadow: int, _: int, name: int, _extern: int, size: int, constant: Int32
    ) -> None:
        block = self._add_variable(handle, shadow, name, size, Kind.DEVICE)
        block.space = "const" if constant else "global"

    @answers("cudaRegisterManagedVar")
    def register_managed(
        self, handle: int, pointer: int, _: int, name: int, _extern: int, size: int
    ) -> None:
        block = self._add_variable(handle, pointer, name, size, Kind.MANAGED)
        self._variables[block.address] = block
        self._process.put(pointer, "Q", block.address)

    def _add_variable(self, handle: int, shadow: int, name: int, size: int, kind: Kind) -> Block:
        symbol = self._process.string(name)
        block = self._allocations.add(kind, size, source_name(symbol))
        self._modules[handle - 1].blocks[symbol] = self._variables[shadow] = block
        return block

    @answers("cudaRegisterFatBinaryEnd")
    def end_registering(self, handle: int) -> None:
        self._modules[handle - 1].initialise()

    def reset(self) -> None:
        for module in self._modules:
            module.initialise()

    def function(self, address: int) -> Function:
        if address not in self._functions:
            raise Refusal("This is no __global__ function.", Code.cudaErrorInvalidDeviceFunction)
        return self._functions[address]

    def variable(self, symbol: int) -> Block:
        if symbol not in self._variables:
            raise Refusal(
                "The symbol must be a __constant__ or __device__ variable itself: write its name, "
                "with no & and no quotes. For memory from cudaMalloc, use cudaMemcpy.",
                Code.cudaErrorInvalidSymbol,
            )
        return self._variables[symbol]

    def shadowed_by(self, address: int) -> Block | None:
        """The variable whose name gives this address in host code."""
        shadows = ((at, b) for at, b in self._variables.items() if b.kind is Kind.DEVICE)
        return next((block for at, block in shadows if 0 <= address - at < block.size), None)

    @answers("cudaGetSymbolAddress")
    def symbol_address(self, result: int, symbol: int) -> None:
        self._process.put(result, "Q", self.variable(symbol).address)

    @answers("cudaGetSymbolSize")
    def symbol_size(self, result: int, symbol: int) -> None:
        self._process.put(result, "Q", self.variable(symbol).size)

    @answers("cudaFuncSetAttribute")
    def set_attribute(self, address: int, which: Int32, value: Int32) -> None:
        function = self.function(address)
        if which == MAX_DYNAMIC_SHARED:
            image = function.image
            most = hardware.generation(image.sm).shared_per_block - image.resources.static_shared
            if not 0 <= value <= most:
                raise Refusal(
                    f"On {image.arch}, {function.name} can have {most:,} bytes of dynamic shared "
                    f"memory, not {value:,}."
                )
            function.opted_in = value

    @answers("kernelFacts")
    def facts(self, result: int, address: int) -> None:
        function = self.function(address)
        image, used = function.image, function.image.resources
        sizes = range(image.entry.max_threads or hardware.MAX_THREADS, 0, -hardware.WARP)
        threads = next((size for size in sizes if function.resident_blocks(size, 0)), 0)
        facts = used.static_shared, used.local, threads, used.registers, image.sm
        self._process.put(result, "6Q", *facts, function.most_dynamic_shared)

    @answers(
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
        "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    )
    def occupancy(self, result: int, address: int, threads: Int32, shared: int) -> None:
        self._process.put(result, "i", self.function(address).resident_blocks(threads, shared))
