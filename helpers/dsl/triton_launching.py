"""Runs a compiled Triton kernel on the emulator, and answers what the driver would about it."""

import functools
import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from triton import knobs
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.runtime import _allocation
from triton.runtime.errors import OutOfResources

from helpers import hardware
from helpers.cuda import shapes
from helpers.cuda.tensor_maps import described
from helpers.dsl import triton_printing
from helpers.dsl.source_lines import with_sources
from helpers.emulation import Described, emulate
from helpers.errors import ArgumentError, KernelError, KernelWarning
from ptxemu.syntax.entries import entries, in_clusters
from ptxemu.tensor_map import ELEMENT_TYPES, SWIZZLES

_FLOATS = {"fp16": torch.half, "bf16": torch.bfloat16, "fp32": torch.float, "fp64": torch.double}


def run_emulated(compiled: Any, grid: Sequence[int], arguments: Mapping[str, Any]) -> None:
    """`arguments` has a value for each parameter of the Python function."""
    kernel = compiled.src.fn
    check_fit(compiled)
    if isinstance(grid, int):
        raise ArgumentError("launch", f"Triton's grid is a tuple: {kernel.__name__}[({grid},)].")
    if 0 in grid:  # Triton skips an empty launch
        return
    threads = compiled.metadata.num_warps * hardware.WARP
    ptx, sources = with_sources(compiled.asm["ptx"], kernel.fn)
    (x, y, z), block, shared = shapes.parse((tuple(grid), threads, compiled.metadata.shared))
    cluster = compiled.metadata.num_ctas  # the blocks of one program
    ptx, blocks = in_clusters(ptx, compiled.name, (cluster, 1, 1)), (x * cluster, y, z)
    scratch = math.prod(blocks) * compiled.metadata.global_scratch_size
    values = _parameters(compiled, arguments, scratch)
    with triton_printing.each_element_once(ptx, threads):
        emulate(
            ptx,
            compiled.name,
            blocks,
            block,
            shared,
            values,
            name=kernel.__name__,
            sources=sources,
            warnings=_without_allocator(kernel.__name__) if scratch else (),
        )


def _without_allocator(kernel: str) -> list[KernelWarning]:
    """The emulator brings its own scratch memory, but a GPU would not."""
    if not isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
        return []
    message = (
        f"On Hopper, {kernel} keeps its tensor descriptors in scratch memory, and Triton will not "
        "launch it until you call triton.set_allocator(lambda size, alignment, stream: "
        'torch.empty(size, dtype=torch.int8, device="cuda")).'
    )
    return [KernelWarning("compiler", message)]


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


def _parameters(compiled: Any, arguments: Mapping[str, Any], scratch: int) -> list[tuple[str, Any]]:
    """A name and a value for each parameter of the PTX entry. `scratch` is in bytes."""
    layouts = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
    leaves = [
        leaf
        for name, value in arguments.items()
        for leaf in _leaves(plain_name(name), compiled.src.signature[name], value, layouts)
    ]
    sizes = entries(compiled.asm["ptx"])[compiled.name].parameter_sizes
    if scratch:  # not by a torch operation, which `estimate` would count
        memory = torch.frombuffer(bytearray(scratch), dtype=torch.uint8)
        leaves.append(("scratch", "*u8", memory))
    leaves += [("scratch", "u64", 0)] * (len(sizes) - len(leaves))  # which Triton always appends
    return [
        (name, _pack(kind, value, size))
        for (name, kind, value), size in zip(leaves, sizes, strict=True)
    ]


def _leaves(
    name: str, kind: Any, value: Any, layouts: Iterator[Any]
) -> Iterator[tuple[str, str, Any]]:
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _leaves(f"{name}[{index}]", *pair, layouts)
    elif kind.startswith("tensordesc") and (layout := next(layouts, None)):
        parts = _tensor_map(name, value, layout), *value.shape, *value.strides
        yield from ((name, kind, part) for part in parts)
    elif kind.startswith("tensordesc"):  # before Hopper, a descriptor is a pointer and integers
        unused = [None] * (make_tensordesc_arg.__code__.co_argcount - 1)  # two from Triton 3.8 on
        yield from ((name, kind, part) for part in make_tensordesc_arg(value, *unused))
    elif kind != "constexpr":
        yield name, kind, value


def _tensor_map(name: str, descriptor: Any, layout: Mapping[str, Any]) -> Described:
    rounds = getattr(descriptor, "round_f32_to_tf32", False)
    if rounds or layout.get("is_im2col") or layout["fp4_padded"]:
        raise KernelError("unsupported", "The emulator has no im2col, tf32 or packed tensor maps.")
    strides = [stride * layout["elem_size"] for stride in descriptor.strides[:-1]]
    type, swizzle = ELEMENT_TYPES[layout["elem_type"]], SWIZZLES[layout["swizzle"]]
    shape = descriptor.shape, strides, layout["block_size"]
    tensor = next(tensors_in((descriptor.base,)))
    return described(name, tensor, *shape, type, swizzle, nan=descriptor.padding == "nan")


def _pack(kind: str, value: Any, size: int) -> torch.Tensor | Described | bytes:
    if isinstance(value, Described):
        return value
    if (tensor := next(tensors_in((value,)), None)) is not None:
        return tensor
    if kind in _FLOATS:
        return bytes(torch.tensor([value], dtype=_FLOATS[kind]).view(torch.uint8).tolist())
    return (int(value) % 256**size).to_bytes(size, "little")
