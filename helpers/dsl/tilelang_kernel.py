"""A compiled TileLang kernel that chooses the GPU or the emulator at each launch."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import torch

from helpers import devices, edits, hardware, targets
from helpers.cuda import shapes
from helpers.cuda.arguments import copy_advice
from helpers.dispatch import estimator, gpu_for
from helpers.dsl import limited
from helpers.dsl.surroundings import Surroundings
from helpers.dsl.tilelang_build import Program
from helpers.dsl.tilelang_host import TENSOR_MAP, lacks_a_map, tensor_map
from helpers.dsl.tilelang_signature import Signature, evaluate, scalar_bytes
from helpers.emulation import emulate
from helpers.errors import KernelError, LimitError

VECTOR_BYTES = 16
WIDEST_VECTOR_BYTES = 32  # from Blackwell on


class TileKernel:
    """What `.compile(...)` returns. Call it with the kernel's tensors.

    `cuda`, `ptx`, `sass`, `registers` and `spills` describe the code that the emulator runs, on any
    machine: for the chosen target, else sm_80, or Hopper if the kernel `needs_hopper`.
    """

    def __init__(
        self,
        signature: Signature,
        lower: Callable[[str], Program],
        build_for_gpu: Callable[[], Any],
        built_with: Surroundings | None = None,
        needs_hopper: Callable[[], bool] = lambda: False,
    ) -> None:
        self._needs_hopper = needs_hopper
        self._built_with = built_with
        self.signature = signature
        self._input_names = [parameter.name for parameter in signature.inputs]
        self._lower = lower
        self._build_for_gpu = build_for_gpu
        self._programs: dict[str, Program] = {}
        self._native: Any = None

    def program(self, arch: str | None = None) -> Program:
        """The kernel as compiled for `arch`, such as "sm_90a". It needs no GPU."""
        arch = arch or targets.for_dsl(self._needs_hopper())
        if arch not in self._programs:
            self._programs[arch] = self._lower(arch)
        return self._programs[arch]

    def native(self) -> Any:
        """TileLang's own kernel, compiled for the GPU."""
        if self._native is None:
            if not torch.cuda.is_available():
                devices.require_gpu("TileLang's own kernel object")
            limited.require_fit(self.program)
            self._native = self._build_for_gpu()
        return self._native

    def prepare(self) -> None:
        """Compile now, for where a launch on `helpers.device` would run."""
        _ = self.program().images if gpu_for() is None else self.native()

    def check_fit(self) -> None:
        """Refuse now what a launch on the emulator would, if the block's sizes are fixed."""
        program = self.program()
        for launch, image in zip(program.lowered.launches, program.images, strict=True):
            if all(isinstance(size, int) for size in (*launch["block"], launch["shared"])):
                threads = math.prod(launch["block"])
                shapes.check_fit(image, threads, launch["shared"], hardware.ROOMIEST)

    @property
    def cuda(self) -> str:
        return self.program().cuda

    @property
    def ptx(self) -> str:
        return self.program().images[0].build.ptx

    @property
    def sass(self) -> str:
        return "\n\n".join(image.sass for image in self.program().images)

    @property
    def registers(self) -> int:
        return max(image.resources.registers for image in self.program().images)

    @property
    def spills(self) -> int:
        return max(image.resources.spills for image in self.program().images)

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """The generated CUDA: for the GPU if there is one, else for the emulator."""
        return self.cuda if gpu_for() is None else self.native().get_kernel_source(kernel_only)

    def __repr__(self) -> str:
        return f"<TileLang kernel {self.signature.kernel}({', '.join(self._input_names)})>"

    def __call__(self, *arguments: Any) -> Any:
        if function := vars(self).get("orig_func"):
            edits.require_current(function)
        if self._built_with:
            self._built_with.warn_if_changed(self.signature.kernel, "the code that builds it")
        tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
        named = zip(self._input_names, arguments, strict=False)
        places = [(name, x.device) for name, x in named if isinstance(x, torch.Tensor)]
        if gpu_for(places) is None or _all_empty(tensors):
            place = tensors[0].device if tensors else devices.device
            return self._emulate(self.signature.bind(arguments), place)
        if any(tensor.data_ptr() % WIDEST_VECTOR_BYTES for tensor in tensors):
            self._check_alignment(self.signature.bind(arguments))
        if self._native is None and all(argument is not None for argument in arguments):
            self.signature.bind(arguments)  # a wrong call should not have to wait for nvcc
        try:
            return self.native()(*arguments)
        except (RuntimeError, TypeError, ValueError) as error:
            self._explain_refusal(arguments, error)
            raise

    def _check_alignment(self, values: dict[str, Any]) -> None:
        """A vector access to such a tensor would break every later CUDA call of the process."""
        cuda = self.native().get_kernel_source()
        for name, value in values.items():
            if not isinstance(value, torch.Tensor):
                continue
            if past := value.data_ptr() % (needed := alignment(name, cuda)):
                raise KernelError(
                    "misaligned",
                    f"{self.signature.kernel} reads or writes `{name}` in vectors, so it must "
                    f"start at a multiple of {needed} bytes, and this tensor starts {past} "
                    f"past one. {copy_advice('clone')}.",
                )

    def _explain_refusal(self, arguments: tuple[Any, ...], error: Exception) -> None:
        """Say plainly what was wrong with the call. Checking only now keeps launches cheap."""
        try:
            self.signature.bind(arguments)
        except KernelError as refusal:
            raise refusal from None
        if found := re.search(r"dynamic shared memory\D*(\d+)", str(error)):
            needed = f"A block needs {int(found[1]):,} bytes of shared memory"
            raise LimitError(f"{needed}, which is more than this GPU gives one.") from None

    def _emulate(self, values: dict[str, Any], place: torch.device) -> Any:
        outputs = self.signature.allocate(values, place)
        values |= outputs
        if not _all_empty([value for value in values.values() if isinstance(value, torch.Tensor)]):
            program = self.program()
            if estimator.get() and not self._needs_hopper() and lacks_a_map(program.lowered):
                program = self.program(targets.AMPERE)  # the estimate says that it is of this
            self._run(program, values)
        results = list(outputs.values())
        return results[0] if len(results) == 1 else results or None

    def _run(self, program: Program, values: dict[str, Any]) -> None:
        for name, expression in program.lowered.host:
            values[name] = evaluate(expression, values)
        for launch, image in zip(program.lowered.launches, program.images, strict=True):
            sizes = [[evaluate(size, values) for size in launch[key]] for key in ("grid", "block")]
            if 0 in sizes[0]:
                continue
            grid, block, shared = shapes.parse((*sizes, evaluate(launch["shared"], values)))
            shapes.check_fit(image, math.prod(block), shared, hardware.ROOMIEST)
            shapes.check_clusters(image.entry.cluster, grid)
            arguments = [_argument(*argument, values=values) for argument in launch["arguments"]]
            emulate(
                image.build.ptx,
                image.symbol,
                grid,
                block,
                shared,
                arguments,
                name=self.signature.kernel,
                sources=program.sources,
            )


def _argument(
    name: str, dtype: str | None, expression: Any, *, values: dict[str, Any]
) -> tuple[str, Any]:
    if dtype == TENSOR_MAP:
        return tensor_map(expression, values)
    value = evaluate(expression, values)
    return name, value if dtype is None else scalar_bytes(name, getattr(torch, dtype), value)


@functools.lru_cache(maxsize=256)
def alignment(name: str, cuda: str) -> int:
    """The bytes at a multiple of which this CUDA needs the tensor `name` to start."""
    if re.search(rf"_global_256\w*\([^,;\[]*?\b{name}(\[| \+)", cuda):
        return WIDEST_VECTOR_BYTES
    return VECTOR_BYTES if re.search(rf"\*\)\({name} \+|&\({name}\[|\b{name}_desc", cuda) else 1


def _all_empty(tensors: list[torch.Tensor]) -> bool:
    return bool(tensors) and not any(tensor.numel() for tensor in tensors)
