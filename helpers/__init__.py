"""Warplab's API: compile a kernel, run it anywhere, check it, trace it and time it.

Each name is imported on first use, so `import helpers` and the `warplab` command start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from helpers import moved

if TYPE_CHECKING:
    from helpers.comparison import diff
    from helpers.course.experiments import experiment
    from helpers.course.listings import Listing, show_source
    from helpers.course.measuring import measure
    from helpers.course.notes import gpu_only
    from helpers.cuda.extension import load_extension
    from helpers.cuda.tensor_maps import TensorMap
    from helpers.devices import device, require_hopper
    from helpers.errors import CompileError, KernelError, KernelWarning, LimitError, NeedsGPU
    from helpers.estimating.runner import estimate
    from helpers.loading import load
    from helpers.magic import load_ipython_extension as load_ipython_extension
    from helpers.progress import Progress
    from helpers.tables import Table
    from helpers.timing.runner import benchmark
    from helpers.tracing import trace

moved.install()

__all__ = [
    "CompileError",
    "KernelError",
    "KernelWarning",
    "LimitError",
    "Listing",
    "NeedsGPU",
    "Progress",
    "Table",
    "TensorMap",
    "benchmark",
    "device",
    "diff",
    "estimate",
    "experiment",
    "gpu_only",
    "load",
    "load_extension",
    "measure",
    "require_hopper",
    "show_source",
    "trace",
]

_HOMES = {
    "CompileError": "errors",
    "KernelError": "errors",
    "KernelWarning": "errors",
    "LimitError": "errors",
    "Listing": "course.listings",
    "NeedsGPU": "errors",
    "Progress": "progress",
    "Table": "tables",
    "TensorMap": "cuda.tensor_maps",
    "benchmark": "timing.runner",
    "device": "devices",
    "diff": "comparison",
    "estimate": "estimating.runner",
    "experiment": "course.experiments",
    "gpu_only": "course.notes",
    "load": "loading",
    "load_extension": "cuda.extension",
    "load_ipython_extension": "magic",
    "measure": "course.measuring",
    "require_hopper": "devices",
    "show_source": "course.listings",
    "trace": "tracing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"helpers has no {name!r}. It has: {', '.join(__all__)}")
    return getattr(import_module(f"helpers.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
