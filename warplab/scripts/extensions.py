"""torch's C++ extensions link against the CUDA runtime, so they cannot reach the emulator."""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from helpers import paths
from helpers.errors import NeedsGPU


def install() -> None:
    module: Any = sys.modules["torch.utils.cpp_extension"]
    module.load, module.load_inline = _unless_cuda(module.load), _unless_cuda(module.load_inline)
    module.CUDAExtension = lambda name, sources, *_, **__: _refuse("CUDAExtension", sources, "")


def _unless_cuda(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def building(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(build).bind(*arguments, **options).arguments
        files, text = _listed(given.get("sources")), "\n".join(_listed(given.get("cuda_sources")))
        if text or given.get("with_cuda") or any(f.endswith((".cu", ".cuh")) for f in files):
            _refuse(build.__name__, files, text)
        return build(*arguments, **options)

    return building


def _listed(sources: Any) -> list[str]:
    return [str(each) for each in ([sources] if isinstance(sources, str | Path) else sources or ())]


def _refuse(builder: str, files: list[str], text: str) -> NoReturn:
    file = next((Path(name).resolve() for name in files if str(name).endswith(".cu")), None)
    if file and file.is_file():
        text = paths.read_source(file)
    kernel = re.search(r"__global__\s+(?:__launch_bounds__\(.*?\)\s*)?void\s+(?!__)(\w+)", text)
    raise NeedsGPU(
        f"torch's {builder} builds a CUDA extension, which needs an NVIDIA GPU. Its kernels do "
        "not. Load the same source, host code and all, and launch them from Python:\n\n"
        "    from helpers import load\n"
        f"    lib = load({repr(str(file)) if file else 'cuda_source'})\n"
        f"    lib.{kernel[1] if kernel else 'name_of_kernel'}[blocks, threads](tensors and numbers)"
    )
