"""Builds TileLang's own kernel for the GPU: with the system's nvcc if it can, else with NVRTC."""

import functools
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilelang import PassConfigKey, env
from tilelang.cache import cached as compile_natively
from tilelang.contrib import nvrtc
from tilelang.contrib.cc import get_cplus_compiler
from tilelang.jit.adapter.nvrtc import libgen

from helpers.cuda import toolkit
from helpers.dsl import tilelang_messages as messages
from helpers.dsl.tilelang_build import for_nvrtc

_failed: set[Path] = set()  # each nvcc that could not build what NVRTC then did


def install() -> None:
    nvrtc.compile_cuda = libgen.compile_cuda = _adapting(nvrtc.compile_cuda)


def words(flags: Any) -> list[str]:
    lines = [flags] if isinstance(flags, str) else flags or []
    return [word for line in lines for word in shlex.split(str(line))]


def build_for_gpu(func: Any, out_idx: Any, options: dict[str, Any]) -> Any:
    build = functools.partial(compile_natively, func=func, out_idx=out_idx)
    nvcc = Path(env.CUDA_HOME or "") / "bin/nvcc"
    free = options["execution_backend"] in (None, "auto")
    try:
        if free and (nvcc in _failed or not nvcc.is_file() or _too_new(nvcc)):
            return build(**_with_nvrtc(func, options))
        return _or_else_nvrtc(build, func, options, nvcc) if free else build(**options)
    except Exception as error:
        raise messages.lowering_error(error) from None


def _too_new(nvcc: Path) -> bool:
    """Beside a CUDA 12 torch TileLang finds our CUDA 13 nvcc, whose code the driver may refuse."""
    return (toolkit.nvcc_version(nvcc) or (0, 0))[0] > toolkit.nvrtc_version()[0]


def _or_else_nvrtc(
    build: Callable[..., Any], func: Any, options: dict[str, Any], nvcc: Path
) -> Any:
    """An nvcc may be older than the card, or than the system's g++, or find no g++ at all."""
    try:
        return build(**options)
    except Exception as error:
        did_not_run = isinstance(error, OSError) or toolkit.nvcc_version(nvcc) is None
        if "Compilation error" not in str(error) and not did_not_run:
            raise
        try:
            kernel = build(**_with_nvrtc(func, options))
        except Exception:
            raise error from None
        _failed.add(nvcc)
        reason = messages.nvcc_refusal(str(error)) or "it failed"
        print(f"TileLang now builds with NVRTC, since {nvcc} could not: {reason}", file=sys.stderr)
        return kernel


def _with_nvrtc(func: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Only the compiler changes. TileLang's back end named "nvrtc" needs no g++, but it checks no
    argument, and launches a cluster's blocks one by one, which gives wrong results."""
    if not get_cplus_compiler() and "cluster" not in func.script():
        return options | {"execution_backend": "nvrtc"}
    configs = {**(options.get("pass_configs") or {}), PassConfigKey.TL_CUDA_COMPILER: "nvrtc"}
    return options | {"pass_configs": configs}


def _adapting(compile_cuda: Callable[..., Any]) -> Callable[..., Any]:
    """TileLang lists the system toolkit's headers first, and they may be too old for our NVRTC."""

    @functools.wraps(compile_cuda)
    def compiling(code: str, *arguments: Any, **settings: Any) -> Any:
        if isinstance(flags := settings.get("options"), list):
            settings["options"] = [*(f"-I{f}" for f in toolkit.header_folders().values()), *flags]
        return compile_cuda(for_nvrtc(code), *arguments, **settings)

    return compiling
