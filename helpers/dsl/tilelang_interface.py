"""Gives a compiled kernel the attributes of TileLang's own, as far as they need no GPU."""

from pathlib import Path
from types import MethodType
from typing import Any

import torch
from tilelang.engine.lower import extrac_params
from tilelang.jit import JITKernel

from helpers.dsl.tilelang_kernel import TileKernel

# TileLang's methods that use nothing but the attributes below.
_BORROWED = {
    "export_sources",
    "get_profiler",
    "get_tuner_result",
    "print_source_code",
    "run_once",
    "show_source",
    "update_tuner_result",
}
_ATTRIBUTES: dict[str, Any] = {
    "adapter": lambda kernel: kernel,
    "torch_function": lambda kernel: kernel,
    "prim_func": lambda kernel: kernel._function,
    "params": lambda kernel: extrac_params(kernel._function),
    "out_idx": lambda kernel: list(kernel.signature.outputs),
    "kernel_source": lambda kernel: kernel.cuda,
    "n_regs": lambda kernel: kernel.registers,
    "show_ptx": lambda kernel: lambda: print(kernel.ptx),
    "show_sass": lambda kernel: lambda: print(kernel.sass),
    "export_ptx": lambda kernel: lambda path: _export(path, kernel.ptx),
    "export_sass": lambda kernel: lambda path: _export(path, kernel.sass),
    **dict.fromkeys(("config", "latency", "ref_latency"), lambda _: None),  # until it is tuned
}


class LikeTileLangs(TileKernel):
    """With a GPU, any other attribute is that of TileLang's own kernel."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._function = function

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if torch.cuda.is_available():
            return getattr(self.native(), name)
        if name in _BORROWED:
            return MethodType(getattr(JITKernel, name), self)
        if name in _ATTRIBUTES:
            return _ATTRIBUTES[name](self)
        raise AttributeError(f"Without a GPU, a compiled TileLang kernel has no {name!r}.")


def _export(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
