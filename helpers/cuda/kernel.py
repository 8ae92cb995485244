"""One CUDA kernel: what it compiled to, and its launch on the GPU or the emulator."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from helpers import devices, doubts, edits, hardware, targets
from helpers.cuda import driver, shapes
from helpers.cuda.arguments import Parameter, Value
from helpers.cuda.binary import Image
from helpers.cuda.compiler import compile_source
from helpers.cuda.diagnostics import compiler_warnings
from helpers.cuda.shapes import Shape
from helpers.cuda.signature import parameter_names
from helpers.cuda.source import Source
from helpers.cuda.tensor_maps import TensorMap
from helpers.cuda.variables import GpuModule, Variables, gpu_module, unfilled_warnings
from helpers.dispatch import gpu_for
from helpers.emulation import emulate
from helpers.errors import ArgumentError, CompileError, KernelError, KernelWarning, NeedsGPU
from helpers.limits import in_force


class Kernel:
    """Launch it with `kernel[grid, block](...)`, or `kernel[grid, block, shared_bytes](...)`."""

    def __init__(
        self,
        name: str,
        types: Sequence[str],
        source: Source,
        image: Image,
        arch_is_fixed: bool,
        variables: Variables | None = None,
    ) -> None:
        self.name = name
        self._source = source
        self._image = image
        self._images = {image.arch: image}
        self._arch_is_fixed = arch_is_fixed
        self._variables = variables or Variables()
        self._modules: dict[int, GpuModule] = {}  # for each GPU, if there are variables
        sizes = image.entry.parameter_sizes
        names = parameter_names(name, len(sizes), source.files.values())
        self._parameters = [Parameter(*fields) for fields in zip(names, types, sizes, strict=True)]
        self._prints = "vprintf" in image.build.ptx
        self._checked: dict[tuple[int, Shape, int], driver.Function] = {}
        self._warnings = compiler_warnings(source, image.build.log)
        self._watch = edits.Watch({})
        self._successor: Callable[[], Kernel] | None = None

    def follow(self, watch: edits.Watch, successor: Callable[[], "Kernel"]) -> None:
        """Whenever a watched file has changed, become the kernel that `successor` gives."""
        self._watch, self._successor = watch, successor

    def _now(self, hurried: bool = False) -> Image:
        if self._watch.edited(hurried=hurried) and self._successor:
            try:
                vars(self).update(vars(self._successor()))
            except KeyError as error:
                raise CompileError(f"{self._source.name} was edited. {error.args[0]}") from None
        return self._image

    @property
    def source(self) -> Source:
        self._now()
        return self._source

    @property
    def parameters(self) -> list[Parameter]:
        self._now()
        return self._parameters

    @property
    def arch(self) -> str:
        return self._now().arch

    @property
    def symbol(self) -> str:
        """The kernel's name in the PTX and the cubin."""
        return self._now().symbol

    @property
    def ptx(self) -> str:
        """The PTX of the whole source that this kernel is in."""
        return self._now().build.ptx

    @property
    def cubin(self) -> bytes:
        return self._now().build.cubin

    @property
    def sass(self) -> str:
        return self._now().sass

    @property
    def registers(self) -> int:
        return self._now().resources.registers

    @property
    def spills(self) -> int:
        """Bytes that each thread stores to local memory for lack of registers."""
        return self._now().resources.spills

    @property
    def local_bytes(self) -> int:
        return self._now().resources.local

    @property
    def shared_bytes(self) -> int:
        """Static shared memory for each block."""
        return self._now().resources.static_shared

    def resident_blocks(self, threads: int, shared: int = 0) -> int:
        """Ask the CUDA driver how many blocks of this kernel an SM holds."""
        devices.require_gpu("Asking the driver")
        self._now()
        return self._function(torch.cuda.current_device()).resident_blocks(threads, shared)

    def resident_clusters(self, threads: int, shared: int = 0) -> int:
        """Ask the CUDA driver how many clusters of this kernel the whole card holds."""
        devices.require_gpu("Asking the driver")
        self._now()
        return self._function(torch.cuda.current_device()).resident_clusters(threads, shared)

    def __repr__(self) -> str:
        self._now()
        return (
            f"{self._declaration()}\n{self.arch}: {self.registers} registers, {self.spills} bytes "
            f"spilled, {self.shared_bytes} bytes of static shared memory"
        )

    def __call__(self, *_: Any) -> None:
        raise ArgumentError("launch", f"Give a launch shape: {self.name}[grid, block](...).")

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        grid, block, shared = shapes.parse(configuration)
        if self._now(hurried=True).entry.cluster != (1, 1, 1):
            shapes.check_clusters(self._image.entry.cluster, grid)
        return partial(self._launch, grid, block, shared)

    def _declaration(self) -> str:
        return f"{self.name}({', '.join(map(str, self._parameters))})"

    def _convert(self, arguments: Sequence[Any]) -> list[Value]:
        if len(arguments) != len(self._parameters):
            counts = f"takes {len(self._parameters)} arguments, and got {len(arguments)}"
            raise ArgumentError("launch", f"{self._declaration()} {counts}.")
        values = []
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            try:
                values.append(parameter.convert(argument))
            except TypeError as error:
                raise ArgumentError("launch", f"In {self.name}, `{parameter}` {error}.") from None
        return values

    def _launch(
        self, grid: Shape, block: Shape, shared: int, *arguments: Any, **named: Any
    ) -> None:
        if named:
            raise ArgumentError("launch", f"{self._declaration()} takes no arguments by name.")
        self._now(hurried=True)
        values = self._convert(arguments)
        named_values = zip(self._parameters, values, strict=True)
        index = gpu_for([(p.name, v.device) for p, v in named_values if not isinstance(v, bytes)])
        if index is None:
            self._now()  # a glance can miss a save within one tick of the file system's clock
            self._emulate(grid, block, shared, self._convert(arguments))
            return
        function = self._checked.get((index, block, shared))
        if function is None:
            image = self._image_for_gpu(index)
            limits = hardware.generation(devices.sm_of(index))
            shapes.check_fit(image, block[0] * block[1] * block[2], shared, limits)
            function = self._checked[index, block, shared] = self._function(index)
            if self._variables.meet(image.build.ptx):
                self._modules[index] = gpu_module(self._code_for(index)[0], image.build.ptx, index)
                for warning in self._unfilled(image):
                    doubts.tell(warning)
        if self._modules:
            self._variables.move_to(self._modules[index])
        function.launch(grid, block, shared, b"".join(map(_as_bytes, self._parameters, values)))
        if self._prints:
            driver.flush_printf()

    def _image_for(self, arch: str) -> Image:
        if arch not in self._images:
            expression = self._image.expression
            build = compile_source(self._source, arch, [expression] if expression else [])
            symbol = build.lowered[0] if expression else self._image.symbol
            self._images[arch] = Image(arch, build, symbol, expression)
        return self._images[arch]

    def _image_for_gpu(self, index: int) -> Image:
        sm = devices.sm_of(index)
        if self._image.arch.endswith("a") and self._image.sm != sm:
            raise NeedsGPU(
                f"{self._image.arch} code runs only on that generation, and this is sm_{sm}."
            )
        return self._image if self._image.sm == sm else self._image_for(f"sm_{sm}")

    def _code_for(self, index: int) -> tuple[bytes, Image]:
        image = self._image_for_gpu(index)
        if self._arch_is_fixed and self._image.sm < image.sm:
            # The older card's code, which the driver assembles.
            return self._image.build.ptx.encode() + b"\0", image
        if in_force(index):  # the real card cannot load the smaller card's cubin
            return image.build.ptx.encode() + b"\0", image
        return image.build.cubin, image

    def _function(self, index: int) -> driver.Function:
        code, image = self._code_for(index)
        return driver.function(code, image.entry, index)

    def _unfilled(self, image: Image) -> list[KernelWarning]:
        filled = self._variables.filled(image.build.ptx)
        mend = ".{}.write(values) on the library"
        return unfilled_warnings(image, self.name, self._source.files, filled, mend)

    def _emulate(self, grid: Shape, block: Shape, shared: int, values: Sequence[Value]) -> None:
        # The emulator stands in for any card, so only an `arch` that was asked for narrows it.
        image = self._image if self._arch_is_fixed else self._image_for(targets.current())
        limits = hardware.generation(image.sm) if self._arch_is_fixed else hardware.ROOMIEST
        shapes.check_fit(image, block[0] * block[1] * block[2], shared, limits)
        named = [
            (parameter.name, value.emulated() if isinstance(value, TensorMap) else value)
            for parameter, value in zip(self._parameters, values, strict=True)
        ]
        self._variables.move_to_emulator(image.build.ptx)

        def compile_for(arch: str) -> Image:
            other = image if self._arch_is_fixed else self._image_for(arch)
            self._variables.move_to_emulator(other.build.ptx)
            return other

        emulate(
            image.build.ptx,
            image.symbol,
            grid,
            block,
            shared,
            named,
            name=self.name,
            sources=own_files(self._source),
            warnings=[*self._warnings, *self._unfilled(image)],
            compile_for=compile_for,
        )


def own_files(source: Source) -> dict[str, str]:
    """A fault inside one of the course's PTX wrappers belongs to the line that calls it."""
    return {
        file: text
        for file, text in source.files.items()
        if Path(file).parent.parts[-2:] != ("kernels", "common")
    }


def _as_bytes(parameter: Parameter, value: Value) -> bytes:
    if isinstance(value, (bytes, TensorMap)):  # a union would be built anew at each launch
        return bytes(value)
    address = value.data_ptr()
    if address % parameter.alignment:
        raise KernelError(
            "misaligned",
            f"`{parameter}` must start at a multiple of {parameter.alignment} bytes, and this "
            f"tensor starts {address % parameter.alignment} past one. Give it a tensor of its "
            "own, from torch.empty or clone(), and read any result from that one.",
        )
    return address.to_bytes(8, "little")
