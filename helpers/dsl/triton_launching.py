"""Runs a compiled Triton kernel on the emulator, and answers what the driver would about it."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from triton import knobs
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.runtime.errors import OutOfResources

from helpers import hardware
from helpers.cuda import shapes
from helpers.dsl import triton_printing
from helpers.dsl.source_lines import with_sources
from helpers.emulation import emulate
from helpers.errors import ArgumentError, KernelError
from ptxemu.syntax.entries import entries

_FLOATS = {"fp16": torch.half, "bf16": torch.bfloat16, "fp32": torch.float, "fp64": torch.double}


def run_emulated(compiled: Any, grid: Sequence[int], arguments: Mapping[str, Any]) -> None:
    """`arguments` has a value for each parameter of the Python function."""
    kernel = compiled.src.fn
    check_fit(compiled)
    if compiled.metadata.global_scratch_size:
        raise KernelError("unsupported", "The emulator has no scratch memory for Triton kernels.")
    if isinstance(grid, int):
        raise ArgumentError("launch", f"Triton's grid is a tuple: {kernel.__name__}[({grid},)].")
    if 0 in grid:  # Triton skips an empty launch
        return
    threads = compiled.metadata.num_warps * hardware.WARP
    ptx, sources = with_sources(compiled.asm["ptx"], kernel.fn)
    values = _parameters(compiled, arguments)
    launch = shapes.parse((tuple(grid), threads, compiled.metadata.shared))
    with triton_printing.each_element_once(ptx, threads):
        emulate(ptx, compiled.name, *launch, values, name=kernel.__name__, sources=sources)


def launcher(compiled: Any, grid: Sequence[int]) -> Callable[..., None]:
    """What `compiled[grid]` gives. It takes every argument by position, constants too."""
    kernel = compiled.src.fn

    def launch(*arguments: Any, stream: object = None) -> None:
        if len(arguments) != len(kernel.arg_names):
            raise ArgumentError(
                "launch",
                f"Once compiled, {kernel.__name__}({', '.join(kernel.arg_names)}) takes all "
                f"{len(kernel.arg_names)} arguments, constants too, and got {len(arguments)}.",
            )
        run_emulated(compiled, grid, dict(zip(kernel.arg_names, arguments, strict=True)))

    return launch


def describe(compiled: Any) -> None:
    """Set `n_regs` and `n_spills`, from the cubin."""
    if "n_regs" in vars(compiled):
        return
    check_fit(compiled)
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    used = dict(re.findall(r"(REG|STACK):(\d+)", report.partition(f" {compiled.name}:")[2])[:2])
    compiled.n_regs, compiled.n_spills = int(used["REG"]), int(used["STACK"]) // 4
    compiled.n_max_threads = compiled.metadata.num_warps * hardware.WARP


def tensors_in(values: tuple[Any, ...]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, tuple):
            yield from tensors_in(value)
        elif isinstance(value, torch.Tensor):
            yield value
        elif isinstance(base := getattr(value, "base", None), torch.Tensor):
            yield base  # under a tensor descriptor, or triton.reinterpret


@functools.cache
def plain_name(parameter: str) -> str:
    return re.sub(r"^(?:ninetoothed_)+(.+?)(?:_pointer)?$", r"\1", parameter)


def check_fit(compiled: Any) -> None:
    threads = compiled.metadata.num_warps * hardware.WARP
    if compiled.metadata.shared > (room := hardware.ROOMIEST.shared_per_block):
        raise OutOfResources(compiled.metadata.shared, room, "shared memory")
    if threads > hardware.MAX_THREADS:
        raise OutOfResources(threads, hardware.MAX_THREADS, "threads")


def _parameters(compiled: Any, arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A name and a tensor or bytes for each parameter of the PTX entry."""
    leaves = [
        leaf
        for name, value in arguments.items()
        for leaf in _leaves(plain_name(name), compiled.src.signature[name], value)
    ]
    sizes = entries(compiled.asm["ptx"])[compiled.name].parameter_sizes
    leaves += [("scratch", "u64", 0)] * (len(sizes) - len(leaves))  # which Triton always appends
    return [
        (name, _pack(kind, value, size))
        for (name, kind, value), size in zip(leaves, sizes, strict=True)
    ]


def _leaves(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _leaves(f"{name}[{index}]", *pair)
    elif kind.startswith("tensordesc"):  # before Hopper, a descriptor is a pointer and integers
        unused = [None] * (make_tensordesc_arg.__code__.co_argcount - 1)  # two from Triton 3.8 on
        yield from ((name, kind, part) for part in make_tensordesc_arg(value, *unused))
    elif kind != "constexpr":
        yield name, kind, value


def _pack(kind: str, value: Any, size: int) -> torch.Tensor | bytes:
    if (tensor := next(tensors_in((value,)), None)) is not None:
        return tensor
    if kind in _FLOATS:
        return bytes(torch.tensor([value], dtype=_FLOATS[kind]).view(torch.uint8).tolist())
    return (int(value) % 256**size).to_bytes(size, "little")
