"""Triton on either device: each launch goes to the GPU or, as PTX, to the emulator.

Triton asks its *driver* which card to compile for. During an emulated launch, and whenever there
is no GPU, it gets a stand-in that names the emulator's target and needs neither CUDA nor a C
compiler.
"""

import copy
import functools
import inspect
import linecache
import math
import os
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import JITFunction, KernelInterface, driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import DriverConfig
from triton.runtime.errors import OutOfResources, PTXASError

from helpers import devices, edits, hardware, targets
from helpers.dispatch import gpu_for
from helpers.dsl import caches, limited, triton_following, triton_interpreter, triton_printing
from helpers.dsl import triton_fallback as fallback
from helpers.dsl.source_lines import origins, written_as, written_at, written_in
from helpers.dsl.surroundings import Surroundings
from helpers.dsl.triton_launching import (
    check_fit,
    describe,
    launcher,
    plain_name,
    run_emulated,
    tensors_in,
)
from helpers.errors import CompileError, LimitError, NeedsGPU
from helpers.progress import Progress
from helpers.timing.runner import benchmark
from ptxemu.limits import THREADS

# Triton keeps compiled kernels by device number, so each target needs one that no GPU has.
EMULATED_SM, EMULATED_DEVICE = 80, -1
EMULATED_SMS = 108
_NEEDS_HOPPER = re.compile(r"[^:\n]*requires (\.target sm_90|NVIDIA SM90).*")

# Whether the launch in progress is emulated; None between launches.
_emulating: ContextVar[bool | None] = ContextVar("emulating", default=None)
_launched: ContextVar[list[Any] | None] = ContextVar("launched", default=None)
_untimed_choices: WeakKeyDictionary[Autotuner, dict[str, Any]] = WeakKeyDictionary()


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
        triton_printing.install()
        CUDABackend.make_ptx = _in_ascii(CUDABackend.make_ptx)
        CompiledKernel._init_handles = _unless_emulated(CompiledKernel._init_handles, describe)
        CompiledKernel.__getitem__ = _unless_emulated(CompiledKernel.__getitem__, launcher)
        caches.redirect("triton", "TRITON_CACHE_DIR", unless="TRITON_HOME")
        os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # the default, or Triton 3.9 warns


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


def require_gpu(what: str) -> None:
    """Raise NeedsGPU unless Triton can launch on one."""
    devices.require_gpu(what)
    _ = driver.active  # which makes Triton's first call to the C compiler
    fallback.require_launcher()


def autotune(tuner: Any, launch: Callable[[], object]) -> list[dict[str, Any]]:
    """Make `launch` tune afresh, with a progress bar. Gives the settings and `ms` of each fit.

    The timer is `benchmark`. Triton's own counts Python's delay when a kernel is very short, and
    then ranks the candidates nearly at random.
    """
    require_gpu("Autotuning")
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
    fallback.require_launcher()
    return [trial for trial in trials if trial["ms"] < math.inf]


class EmulatedDriver:
    """The part of a driver that compiling needs. The emulator has the room of the largest card."""

    utils = SimpleNamespace(
        get_device_properties=lambda _: {
            "max_shared_mem": hardware.ROOMIEST.shared_per_block,
            "max_num_regs": hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER,
            "warpSize": hardware.WARP,
            # An A100's, for kernels that size their grid by them. The clocks are in kHz.
            "multiprocessor_count": EMULATED_SMS,
            "sm_clock_rate": 1_410_000,
            "mem_clock_rate": 1_215_000,
            "mem_bus_width": 5120,
        }
    )

    def get_current_device(self) -> int:
        return EMULATED_DEVICE if (sm := targets.current_sm()) == EMULATED_SM else -sm

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", targets.current_sm(), hardware.WARP)

    def get_active_torch_device(self) -> torch.device:
        return devices.device

    def get_device_interface(self) -> Any:
        fallback.require_launcher()
        raise NeedsGPU("Timing a kernel needs an NVIDIA GPU, and cannot be done inside trace().")

    get_benchmarker = get_device_interface


class _ChoosingDriver(DriverConfig):
    _emulated = EmulatedDriver()

    @property
    def active(self) -> Any:
        if (emulating := _emulating.get()) is not None:
            return self._emulated if emulating else super().active
        if gpu_for() is not None and not fallback.problem:
            try:
                return super().active
            except fallback.BUILD_ERRORS:
                if not fallback.blame_the_compiler():
                    raise
        return self._emulated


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
        emulating = triton_interpreter.is_asked_for() or gpu is None
        if emulating and gpu is not None:
            triton_interpreter.refuse_timing()
        if fallback.problem and not emulating:
            fallback.require_room(tensors_in((*arguments, *options.values())))
            emulating = True
        token = _emulating.set(emulating)
        try:
            compiled = dispatch(kernel, arguments, options)
        except OutOfResources as error:
            raise TooLarge(error.required, error.limit, error.name) from None
        except CompilationError as error:
            raise _plain_error(kernel, error) from error
        except (PTXASError, ValueError) as error:
            if emulating and (found := _NEEDS_HOPPER.search(str(error))):
                raise LimitError(
                    "This kernel needs a GPU of the Hopper generation or later. The emulator runs "
                    f"Hopper's code with {targets.HOW_TO_ASK}.\nTriton says: {found[0].strip()}"
                ) from None
            raise
        except fallback.BUILD_ERRORS:
            if emulating or not fallback.blame_the_compiler():
                raise
        else:
            if (kernels := _launched.get()) is not None:
                kernels.append(compiled)
            return compiled
        finally:
            _emulating.reset(token)
        return run(kernel, *arguments, **options)

    return run


def _places(
    kernel: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> list[tuple[str, torch.device]]:
    return [
        (plain_name(name), tensor.device)
        for name, value in (*zip(kernel.arg_names, arguments, strict=False), *options.items())
        if type(value) is not int  # most arguments are, and this runs at every launch
        for tensor in tensors_in((value,))
    ]


def _emulate_autotuned(
    run: Callable[..., Any], tuner: Autotuner, arguments: tuple[Any, ...], options: Any
) -> Any:
    """Nothing is timed. Take the GPU's choice if it has made one, else the first that fits."""
    found = False

    def rank(*_: Any, config: Any, **__: Any) -> list[float]:
        nonlocal found
        if found:
            return [math.inf]
        compile_only = options | config.all_kwargs() | {"warmup": True}
        if config.pre_hook:  # it may set a descriptor's block shape, which is part of its type
            config.pre_hook(stand_in.nargs | compile_only)
        try:
            check_fit(tuner.fn.run(*arguments, **compile_only))
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
            return [math.inf]
        found = True
        return [0.0]

    def crowding(config: Any) -> float:
        """Tiny tiles can make a grid that is too large to emulate, so those go last."""
        grid, values = options["grid"], dict(zip(tuner.arg_names, arguments, strict=False))
        try:
            blocks = grid(values | options | config.all_kwargs()) if callable(grid) else grid
            return max(math.prod(blocks) * config.num_warps * hardware.WARP, THREADS.value / 4)
        except (KeyError, TypeError):  # it needs a heuristic's value, or the launch will explain
            return 0

    # A copy does the work, so that the GPU never inherits a choice that was not measured.
    stand_in = copy.copy(tuner)
    choices, arch = _untimed_choices.setdefault(tuner, {}), targets.for_dsl()
    stand_in.cache = choices[arch] = choices.get(arch, {}) | tuner.cache
    stand_in.cache_results = False
    stand_in._bench = rank
    prune = stand_in.prune_configs
    stand_in.prune_configs = lambda given: sorted(prune(given), key=crowding)
    compiled = run(stand_in, *arguments, **options)
    tuner.best_config = stand_in.best_config
    return compiled


def _emulate_kernel(
    run: Callable[..., Any], kernel: JITFunction, arguments: tuple[Any, ...], options: Any
) -> Any:
    with targets.choosing(targets.for_dsl(needs_hopper=options.get("num_ctas", 1) > 1)):
        compiled = run(kernel, *arguments, **options | {"warmup": True})
    compiled.for_emulator = True
    if options["warmup"]:
        return compiled
    given = {name: value for name, value in options.items() if name in kernel.arg_names}
    bound = kernel.signature.bind(*arguments, **given)
    bound.apply_defaults()
    grid = options["grid"](bound.arguments) if callable(options["grid"]) else options["grid"]
    run_emulated(compiled, grid, bound.arguments)
    return compiled


def _unless_emulated(native: Callable[..., Any], emulated: Callable[..., Any]) -> Any:
    """For a method of a compiled kernel, such as `warmup` returns, that would ask the GPU."""

    @functools.wraps(native)
    def method(compiled: Any, *arguments: Any) -> Any:
        if "for_emulator" in vars(compiled) or not torch.cuda.is_available():
            return emulated(compiled, *arguments)
        return native(compiled, *arguments)

    return method


def _in_ascii(make_ptx: Callable[..., str]) -> Callable[..., str]:
    """The comments of the PTX name the kernel's file, and ptxas refuses all but ASCII."""

    @functools.wraps(make_ptx)
    def making(*arguments: Any) -> str:
        return make_ptx(*arguments).encode("ascii", "replace").decode()

    return making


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
