"""The one place that touches TileLang's internals. It is written for TileLang 0.1.16.

Every compilation ends in `tilelang.jit.cached`. `install` puts `_compile` there, which returns a
TileKernel. On a GPU that launches what TileLang itself builds. For the emulator, the same IR is
lowered to CUDA for its target and compiled by NVRTC, so it needs neither nvcc nor a C++ compiler.
"""

import functools
import json
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import tilelang
import torch
from tilelang import env, tvm
from tilelang.cache import cached as compile_natively
from tilelang.jit import JITImpl
from tilelang.language.eager.builder import Builder, JITFunc
from tilelang.transform.pass_config import normalize_pass_configs

from helpers import devices
from helpers.cuda.compiler import nvrtc_version
from helpers.dsl import limited, tilelang_native, tilelang_timing
from helpers.dsl import tilelang_following as following
from helpers.dsl import tilelang_messages as messages
from helpers.dsl.surroundings import Surroundings
from helpers.dsl.tilelang_build import Lowered, Program, alias, cached_lowering
from helpers.dsl.tilelang_host import host_steps, plain
from helpers.dsl.tilelang_interface import LikeTileLangs
from helpers.dsl.tilelang_kernel import TileKernel
from helpers.dsl.tilelang_names import with_legal_names
from helpers.dsl.tilelang_native import build_for_gpu, words
from helpers.dsl.tilelang_signature import Parameter, Signature, check_rank, refusal
from helpers.errors import ArgumentError, KernelError, PlainError

tirx = tvm.tirx
_PACKAGE = f"{Path(tilelang.__file__).parent}/"
_HOPPER = re.compile(r"cluster_dims|tl\.[\w.]*(cluster|tma_|wgmma|warpgroup|max_nreg|stmatrix)\w*")

# Inside `kernel(x)` the tensors will say where to run, so compiling can wait for them.
_launch_follows: ContextVar[bool] = ContextVar("launch_follows", default=False)
_building_ir = threading.RLock()  # TileLang compiles in parallel, but builds its IR in turn


def install() -> None:
    """Make every TileLang kernel of this process choose the GPU or the emulator at its launch."""
    jit = sys.modules["tilelang.jit"]  # the attribute of that name is the decorator
    if jit.cached is _compile:
        return
    jit.cached = _compile  # type: ignore[attr-defined]
    JITImpl.__call__ = _deferring(_explained(JITImpl.__call__))
    JITImpl.get_tir = _explained(_watching(JITImpl.get_tir))
    following.install()
    tilelang_timing.install()
    tilelang_native.install()
    Builder.prim_func = messages.explaining_definitions(Builder.prim_func)
    Builder.set_fileline = _keeping_own_lines(Builder.set_fileline)
    if "TILELANG_PRINT_ON_COMPILATION" not in os.environ:
        env.TILELANG_PRINT_ON_COMPILATION = "0"
    # A slider asks for the same kernel again and again, which TileLang would warn about each time.
    logging.getLogger("tilelang.cache.kernel_cache").addFilter(
        lambda record: "in memory cache" not in record.getMessage()
    )
    # Before it raises an error of a @T.prim_func, it would print its own rewriting of the function.
    logging.getLogger(Builder.__module__).addFilter(
        lambda record: "Failed to build prim_func" not in record.getMessage()
    )
    limited.limit_tilelang()


def adopt(kernel: Any) -> Callable[..., Any]:
    install()
    return tilelang.compile(kernel) if isinstance(kernel, tirx.PrimFunc) else kernel


def python_function(kernel: Any) -> Any:
    kernel = getattr(kernel, "jit_impl", kernel) if _is_from_tilelang(kernel) else kernel
    if isinstance(kernel, JITImpl):
        return kernel.func.orig_func
    if isinstance(kernel, tirx.PrimFunc | TileKernel):
        return vars(kernel).get("orig_func")
    return None


def surroundings(kernel: Any) -> Surroundings:
    return following.built_with(kernel) or Surroundings(python_function(kernel))


def _is_from_tilelang(thing: Any) -> bool:
    return type(thing).__module__.startswith("tilelang.")


def _deferring(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def deferring(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        token = _launch_follows.set(any(isinstance(value, torch.Tensor) for value in given))
        try:
            return call(self, *args, **kwargs)
        finally:
            _launch_follows.reset(token)

    return deferring


def _explained(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def explained(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except (PlainError, KernelError):
            raise
        except Exception as error:
            _check_tensors(self.func, args, kwargs)
            if (clearer := messages.python_error(error)) is error:
                raise
            raise clearer from None

    return explained


def _watching(get_tir: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get_tir)
    def watching(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _building_ir:
            func = get_tir(self, *args, **kwargs)
        _check_keywords(self.func, args, kwargs)
        func.orig_func = self.func.orig_func  # for `python_function`
        return func

    return watching


def _check_keywords(function: JITFunc, args: Any, kwargs: Any) -> None:
    """TileLang ignores a misspelt keyword, and the kernel would run with its default."""
    parameters = function.signature.parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    template = function.p1_cache[function._argument_binder.bind(args, kwargs).p1_key]
    known = [*parameters, *sorted(size.name for size in template.constexprs or ())]
    if stray := [name for name in kwargs if name not in known]:
        has = f"has no parameter {stray[0]}. It has: {', '.join(known)}"
        raise ArgumentError("launch", f"{function.__name__} {has}.")


def _check_tensors(function: JITFunc, args: Any, kwargs: Any) -> None:
    """TileLang reads a tensor's sizes before it looks at what it was given."""
    try:
        bound = function._argument_binder.bind(args, kwargs)
        template = function.p1_cache[bound.p1_key].prim_func
    except (TypeError, KeyError):
        return
    for parameter, buffer in template.buffer_map.items():
        if parameter.name in bound.tensor_args:
            try:
                check_rank(bound.tensor_args[parameter.name], len(buffer.shape))
            except TypeError as reason:
                raise refusal(function.__name__, parameter.name, reason) from None


def _keeping_own_lines(set_fileline: Callable[..., None]) -> Callable[..., None]:
    """T.reduce_max, T.gemm and others are macros. Their work belongs to the calling line."""

    def keeping(self: Any, filename: str, lineno: int, name: str) -> None:
        if filename.startswith(_PACKAGE):
            filename, lineno = self.current_file, self.current_line
        set_fileline(self, filename, lineno, name)

    return keeping


def _compile(func: Any, out_idx: list[int] | int | None, **options: Any) -> Any:
    target = str(options["target"] or "auto")
    if target != "auto" and "cuda" not in target:  # for a CPU, or another maker's GPU
        return compile_natively(func=func, out_idx=out_idx, **options)
    original, func = func, with_legal_names(func)
    if odd := _odd_parameter(func):
        if devices.has_gpu():
            return build_for_gpu(func, out_idx, options)
        raise KernelError("unsupported", f"The emulator cannot take {odd} as a parameter.")
    configs = normalize_pass_configs(options["pass_configs"]) or {}
    flags = words(configs.get("tl.device_compile_flags")) + words(options["compile_flags"])
    kernel = LikeTileLangs(
        func,
        _signature(func, out_idx),
        functools.partial(_lower, func, configs, flags),
        functools.partial(build_for_gpu, func, out_idx, options),
        following.built_with(original),
        functools.cache(functools.partial(_names_hopper, func)),
    )
    vars(kernel)["orig_func"] = getattr(original, "orig_func", None)
    if not _launch_follows.get():
        kernel.prepare()
    return kernel


def _odd_parameter(func: Any) -> str | None:
    for variable in func.params:
        dtype = func.buffer_map.get(variable, variable).dtype
        if dtype == "handle" or (dtype.bits < 8 and dtype != "bool") or dtype.lanes > 1:
            return "a raw pointer" if dtype == "handle" else f"packed {dtype}"
    return None


def _signature(func: Any, out_idx: list[int] | int | None) -> Signature:
    parameters = []
    for variable in func.params:
        if variable in func.buffer_map:
            buffer = func.buffer_map[variable]
            shape, strides = ([plain(x) for x in xs] for xs in (buffer.shape, buffer.strides))
            parameters.append(Parameter(buffer.data.name, buffer.dtype.as_torch(), shape, strides))
        else:
            parameters.append(Parameter(variable.name, variable.dtype.as_torch(), None))
    positions = [out_idx] if isinstance(out_idx, int) else out_idx or []
    outputs = [range(len(parameters))[int(position)] for position in positions]
    return Signature(str(func.attrs["global_symbol"]), parameters, outputs)


def _names_hopper(func: Any) -> bool:
    """Whether the kernel itself asks for a cluster, TMA or the like."""
    nodes = json.loads(tvm.ir.save_json(func))["nodes"]
    words = (node.get("data") for node in nodes if node["type"].endswith((".Op", "String", "Str")))
    return any(isinstance(word, str) and _HOPPER.fullmatch(word) for word in words)


def _lower(func: Any, configs: Mapping[str, Any], flags: list[str], arch: str) -> Program:
    graph = json.loads(tvm.ir.save_json(func))
    files = _python_files(graph)
    identity = json.dumps(graph)
    sources: dict[str, str] = {}
    for number, file in enumerate(files):
        identity = identity.replace(json.dumps(file), json.dumps(alias(number)))
        name = messages.shown_name(file)
        sources[f"{name} {number + 1}" if name in sources else name] = messages.text_of(file)
    lowered = cached_lowering(
        [tilelang.__version__, arch, configs, identity],
        lambda: _run_passes(func, configs, arch, files),
    )
    options = [
        "-std=c++20",
        "-default-device",
        "-w",
        f"-D__CUDACC_VER_MAJOR__={nvrtc_version()[0]}",
        f"-DTILELANG_RELEASE={tilelang.__version__}",  # so that new headers miss the cache
        f"-I{env.TILELANG_TEMPLATE_PATH}",
        f"-I{env.CUTLASS_INCLUDE_DIR}",
        *(["--use_fast_math"] if configs.get("tl.enable_fast_math") else []),
        *(flag for flag in flags if not flag.startswith("-O")),  # a level is for nvcc's host side
    ]
    return Program(lowered, arch, options, sources)


def _python_files(graph: Mapping[str, Any]) -> list[str]:
    """The files that the IR's line numbers refer to."""
    names = [node["data"] for node in graph["nodes"] if node["type"].endswith("SourceName")]
    return list(dict.fromkeys(names))


def _run_passes(func: Any, configs: Mapping[str, Any], arch: str, files: list[str]) -> Lowered:
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    configs = {**configs, "tl.emit_line_directives": True}
    try:
        with tvm.transform.PassContext(opt_level=3, config=configs), target:
            artifact = tilelang.lower(func, target)
    except Exception as error:
        raise messages.lowering_error(error) from None
    cuda = str(artifact.kernel_source)
    for number, file in enumerate(files):
        cuda = cuda.replace(f'"{file}"', f'"{alias(number)}"')
    return Lowered(cuda, *host_steps(func, artifact))
