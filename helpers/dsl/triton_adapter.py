"""Triton on either device: each launch goes to the GPU or, as sm_80 PTX, to the emulator.

Triton asks its *driver* which card to compile for. During an emulated launch, and whenever there
is no GPU, it gets a stand-in that answers "sm_80" and needs neither CUDA nor a C compiler.
"""

import copy
import functools
import inspect
import linecache
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import JITFunction, KernelInterface, driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import DriverConfig
from triton.runtime.errors import OutOfResources, PTXASError

from helpers import devices, edits, hardware
from helpers.cuda import shapes
from helpers.dispatch import EMULATED_SM, gpu_for
from helpers.dsl import limited, triton_following, triton_interpreter
from helpers.dsl.source_lines import origins, with_sources, written_as, written_at, written_in
from helpers.dsl.surroundings import Surroundings
from helpers.emulation import emulate
from helpers.errors import ArgumentError, CompileError, KernelError, LimitError, NeedsGPU
from helpers.progress import Progress
from helpers.timing.runner import benchmark
from ptxemu.syntax.entries import entries

# Triton keeps compiled kernels by device number, so the emulator needs one that no GPU has.
EMULATED_DEVICE = -1

_FLOATS = {"fp16": torch.half, "bf16": torch.bfloat16, "fp32": torch.float, "fp64": torch.double}

# Whether the launch in progress is emulated; None between launches.
_emulating: ContextVar[bool | None] = ContextVar("emulating", default=None)
_launched: ContextVar[list[Any] | None] = ContextVar("launched", default=None)
_untimed_choices: WeakKeyDictionary[Autotuner, dict[Any, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Compiled:
    """The code that one launch ran."""

    sm: int
    ptx: str
    cubin: bytes
    shared_bytes: int


class TooLarge(OutOfResources, LimitError):
    """Triton's own error, which experiments show as a note."""

    def __str__(self) -> str:
        unit = "bytes of shared memory" if self.name == "shared memory" else self.name
        return (
            f"A block needs {self.required:,} {unit}, and the limit is {self.limit:,}. "
            "Use smaller tiles, fewer stages or fewer warps."
        )


def install() -> None:
    if not isinstance(driver, _ChoosingDriver):
        driver.__class__ = _ChoosingDriver
        JITFunction.run = _on_either_device(JITFunction.run, _emulate_kernel)
        JITFunction.run = triton_following.following(JITFunction.run)
        Autotuner.run = _on_either_device(Autotuner.run, _emulate_autotuned)
        triton_interpreter.replace()
        limited.limit_triton()


def adopt(kernel: Any) -> Any:
    """`install` has changed how every Triton kernel launches, so this one is ready."""
    return kernel


def python_function(kernel: Any) -> Callable[..., Any] | None:
    if not isinstance(kernel, KernelInterface):
        return None
    while not inspect.isfunction(kernel):  # autotune and heuristics wrap jit
        kernel = kernel.fn
    return kernel


def surroundings(kernel: Any) -> Surroundings:
    return Surroundings(python_function(kernel))


def compiled_by(launch: Callable[[], object]) -> Compiled:
    """Call `launch`, and return the code of the last Triton kernel that it launched."""
    kernels: list[Any] = []
    token = _launched.set(kernels)
    try:
        launch()
    finally:
        _launched.reset(token)
    if not kernels:
        raise ValueError("No Triton or NineToothed kernel was launched.")
    asm, metadata = kernels[-1].asm, kernels[-1].metadata
    return Compiled(metadata.target.arch, asm["ptx"], asm["cubin"], metadata.shared)


def autotune(tuner: Any, launch: Callable[[], object]) -> list[dict[str, Any]]:
    """Make `launch` tune afresh, with a progress bar. Gives the settings and `ms` of each fit.

    The timer is `benchmark`. Triton's own counts Python's delay when a kernel is very short, and
    then ranks the candidates nearly at random.
    """
    devices.require_gpu("Autotuning")
    trials: list[dict[str, Any]] = []

    def timed(*arguments: Any, config: Any, **options: Any) -> Any:
        stand_in.nargs = tuner.nargs
        times = Autotuner._bench(stand_in, *arguments, config=config, **options)
        trials.append(config.all_kwargs() | {"ms": times[0]})
        bar.update(len(trials))
        return times

    stand_in = copy.copy(tuner)
    stand_in.do_bench = lambda call, **_: [benchmark({"trial": call}, rounds=5).ms("trial")] * 3
    tuner.cache.clear()
    tuner.cache_results, tuner._bench = False, timed
    try:
        with Progress("Autotuning", total=len(tuner.configs)) as bar:
            launch()
    finally:
        del tuner._bench
    return [trial for trial in trials if trial["ms"] < math.inf]


class _EmulatedDriver:
    """The part of a driver that compiling needs. The emulator has the room of the largest card."""

    utils = SimpleNamespace(
        get_device_properties=lambda _: {
            "max_shared_mem": hardware.ROOMIEST.shared_per_block,
            "max_num_regs": hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER,
            "multiprocessor_count": 108,  # an A100's, for kernels that size their grid by it
            "warpSize": hardware.WARP,
        }
    )

    def get_current_device(self) -> int:
        return EMULATED_DEVICE

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", EMULATED_SM, hardware.WARP)

    def get_active_torch_device(self) -> torch.device:
        return devices.device

    def get_device_interface(self) -> Any:
        raise NeedsGPU("Timing a kernel needs an NVIDIA GPU, and cannot be done inside trace().")

    get_benchmarker = get_device_interface


class _ChoosingDriver(DriverConfig):
    _emulated = _EmulatedDriver()

    @property
    def active(self) -> Any:
        emulating = _emulating.get()
        if emulating is None:
            emulating = gpu_for() is None
        return self._emulated if emulating else super().active


def _on_either_device(native: Callable[..., Any], emulated: Callable[..., Any]) -> Any:
    def dispatch(kernel: Any, arguments: tuple[Any, ...], options: Any) -> Any:
        if _emulating.get():
            return emulated(native, kernel, arguments, options)
        return native(kernel, *arguments, **options)

    @functools.wraps(native)
    def run(kernel: Any, /, *arguments: Any, **options: Any) -> Any:
        if _emulating.get() is not None:  # an autotuner has chosen, and deals with errors itself
            return dispatch(kernel, arguments, options)
        edits.require_current(written_as(python_function(kernel)))
        gpu = gpu_for(_places(kernel, arguments, options))
        token = _emulating.set(triton_interpreter.is_asked_for() or gpu is None)
        try:
            compiled = dispatch(kernel, arguments, options)
        except OutOfResources as error:
            raise TooLarge(error.required, error.limit, error.name) from None
        except CompilationError as error:
            raise _plain_error(kernel, error) from error
        finally:
            _emulating.reset(token)
        if (kernels := _launched.get()) is not None:
            kernels.append(compiled)
        return compiled

    return run


def _places(
    kernel: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> list[tuple[str, torch.device]]:
    return [
        (_plain_name(name), tensor.device)
        for name, value in (*zip(kernel.arg_names, arguments, strict=False), *options.items())
        if type(value) is not int  # most arguments are, and this runs at every launch
        for tensor in _tensors((value,))
    ]


def _tensors(values: tuple[Any, ...]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, tuple):
            yield from _tensors(value)
        elif isinstance(value, torch.Tensor):
            yield value
        elif isinstance(base := getattr(value, "base", None), torch.Tensor):
            yield base  # under a tensor descriptor, or triton.reinterpret


@functools.cache
def _plain_name(parameter: str) -> str:
    return re.sub(r"^(?:ninetoothed_)+(.+?)(?:_pointer)?$", r"\1", parameter)


def _emulate_autotuned(
    run: Callable[..., Any], tuner: Autotuner, arguments: tuple[Any, ...], options: Any
) -> Any:
    """Nothing is timed. Take the GPU's choice if it has made one, else the first that fits."""
    found = False

    def rank(*_: Any, config: Any, **__: Any) -> list[float]:
        nonlocal found
        if found:
            return [math.inf]
        try:
            compile_only = options | config.all_kwargs() | {"warmup": True}
            _check_fit(tuner.fn.run(*arguments, **compile_only))
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
            return [math.inf]
        found = True
        return [0.0]

    # A copy does the work, so that the GPU never inherits a choice that was not measured.
    stand_in = copy.copy(tuner)
    stand_in.cache = _untimed_choices[tuner] = _untimed_choices.get(tuner, {}) | tuner.cache
    stand_in.cache_results = False
    stand_in._bench = rank
    compiled = run(stand_in, *arguments, **options)
    tuner.best_config = stand_in.best_config
    return compiled


def _check_fit(compiled: Any) -> None:
    threads = compiled.metadata.num_warps * hardware.WARP
    if compiled.metadata.shared > (room := hardware.ROOMIEST.shared_per_block):
        raise OutOfResources(compiled.metadata.shared, room, "shared memory")
    if threads > hardware.MAX_THREADS:
        raise OutOfResources(threads, hardware.MAX_THREADS, "threads")


def _emulate_kernel(
    run: Callable[..., Any], kernel: JITFunction, arguments: tuple[Any, ...], options: Any
) -> Any:
    compiled = run(kernel, *arguments, **options | {"warmup": True})
    if options["warmup"]:
        return compiled
    _check_fit(compiled)
    if compiled.metadata.global_scratch_size:
        raise KernelError("unsupported", "The emulator has no scratch memory for Triton kernels.")
    given = {name: value for name, value in options.items() if name in kernel.arg_names}
    bound = kernel.signature.bind(*arguments, **given)
    bound.apply_defaults()
    grid = options["grid"](bound.arguments) if callable(options["grid"]) else options["grid"]
    if isinstance(grid, int):
        raise ArgumentError("launch", f"Triton's grid is a tuple: {kernel.__name__}[({grid},)].")
    if 0 in grid:  # Triton skips an empty launch
        return compiled
    threads = compiled.metadata.num_warps * hardware.WARP
    ptx, sources = with_sources(compiled.asm["ptx"], kernel.fn)
    values = _parameters(compiled, bound.arguments)
    launch = shapes.parse((tuple(grid), threads, compiled.metadata.shared))
    emulate(ptx, compiled.name, *launch, values, name=kernel.__name__, sources=sources)
    return compiled


def _parameters(compiled: Any, arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A name and a tensor or bytes for each parameter of the PTX entry."""
    leaves = [
        leaf
        for name, value in arguments.items()
        for leaf in _leaves(_plain_name(name), compiled.src.signature[name], value)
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
        yield from ((name, kind, part) for part in make_tensordesc_arg(value, None))
    elif kind != "constexpr":
        yield name, kind, value


def _pack(kind: str, value: Any, size: int) -> torch.Tensor | bytes:
    if (tensor := next(_tensors((value,)), None)) is not None:
        return tensor
    if kind in _FLOATS:
        return bytes(torch.tensor([value], dtype=_FLOATS[kind]).view(torch.uint8).tolist())
    return (int(value) % 256**size).to_bytes(size, "little")


def _plain_error(kernel: Any, error: CompilationError) -> CompileError:
    """The innermost cause, at the line of the learner's kernel that led to it."""
    cause: Any = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    reason = getattr(cause, "error_message", None) or f"{type(cause).__name__}: {cause}"
    function: Any = python_function(kernel)
    text, first = inspect.getsourcelines(function)
    definition = first + next(n for n, line in enumerate(text) if line.lstrip().startswith("def "))
    file = written_in(function)
    line = written_at(function, definition + getattr(error.node, "lineno", 1) - 1)
    quoted = linecache.getline(file, line).strip()
    message = f"In {function.__name__}, line {line}: {reason}\n    {quoted}"
    missing = re.search(r"(\w+) is not defined", reason)
    if missing and (origin := origins.get(function.__code__.co_filename)):
        message += origin.advice_on(missing[1])
    return CompileError(message, line, file, str(error))
