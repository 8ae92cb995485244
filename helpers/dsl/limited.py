"""Triton and TileLang under imposed limits. Each asks torch which card to compile for, and so
builds a cubin that the real card cannot load. Here they hand its driver the PTX too."""

import functools
from collections.abc import Callable
from typing import Any

from helpers import limits
from helpers.dsl.tilelang_build import Program
from helpers.errors import LimitError


@functools.cache
def limit_triton() -> None:
    if (card := limits.imposed()) is None:
        return
    from triton.backends.nvidia.driver import CudaUtils
    from triton.compiler import CompiledKernel

    load, start = CompiledKernel._init_handles, CudaUtils.__init__

    def load_ptx(compiled: Any) -> None:
        if compiled.module is None:
            compiled.kernel = compiled.asm["ptx"].encode() + b"\0"
        load(compiled)

    def start_limited(utils: Any) -> None:
        start(utils)
        ask, room = utils.get_device_properties, card.generation.shared_per_block
        utils.get_device_properties = lambda index: ask(index) | {"max_shared_mem": room}

    CompiledKernel._init_handles, CudaUtils.__init__ = load_ptx, start_limited


@functools.cache
def limit_tilelang() -> None:
    if limits.imposed() is None:
        return
    from tilelang import env
    from tilelang.contrib import nvcc, nvrtc
    from tilelang.jit.adapter.nvrtc import libgen

    # A cache may be shared with the real card, and would give its cubins.
    env.TILELANG_CACHE_DIR = f"{env.get_cache_write_dir()}/limited"
    nvcc.compile_cuda = _in_place_of_cubins("fatbin", nvcc.compile_cuda)
    nvrtc.compile_cuda = libgen.compile_cuda = _in_place_of_cubins("ptx", nvrtc.compile_cuda)


def require_fit(program_for: Callable[[str], Program]) -> None:
    """TileLang leaves it to the driver to refuse a block, and the real card has more room."""
    if (card := limits.imposed()) is None:
        return
    room = card.generation.shared_per_block
    for launch in program_for(f"sm_{card.sm}").lowered.launches:
        if isinstance(needed := launch["shared"], int) and needed > room:
            raise LimitError(
                f"A block needs {needed:,} bytes of shared memory, and the limit on "
                f"sm_{card.sm} is {room:,}."
            )


def _in_place_of_cubins(form: str, build: Callable[..., Any]) -> Any:
    def building(code: str, target_format: str = "ptx", *arguments: Any, **options: Any) -> Any:
        wanted = form if target_format == "cubin" else target_format
        return build(code, wanted, *arguments, **options)

    return building
