"""One launch of a CUDA kernel through the public `load`, on inputs drawn from its name."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from helpers import load
from helpers.cuda.source import without_comments
from tests.ptxemu.hardware.bounds import EXACT, Bound, Output
from tests.ptxemu.hardware.draws import Draws

_FLOATS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"}
_library = cache(load)


@cache
def kernel_file(stem):
    return (Path(__file__).parent / "kernels" / f"{stem}.cu").read_text()


def _bits(tensor):
    return tensor.cpu().flatten().view(torch.uint8).numpy().view(f"u{tensor.itemsize}")


@dataclass(frozen=True)
class Launch:
    source: str
    kernel_name: str
    shape: tuple  # grid, block and perhaps dynamic shared bytes
    arguments: Callable[[Draws], list]
    bound: Bound = EXACT
    label: str = ""
    counted: bool = True  # whether ncu's counts are recorded

    @property
    def name(self):
        return f"{self.kernel_name} {self.label}".strip()

    def kernel(self, arch=None):
        return _library(self.source, arch=arch)[self.kernel_name]

    def fingerprint(self):
        digest = hashlib.sha256("".join(without_comments(self.source).split()).encode())
        digest.update(repr(self.shape).encode())
        for argument in self.arguments(Draws(self.name)):
            is_tensor = isinstance(argument, torch.Tensor)
            digest.update(_bits(argument).tobytes() if is_tensor else repr(argument).encode())
        return digest.hexdigest()[:12]

    def describe(self, index):
        return f"at element {index}"

    def run(self, device, arch=None):
        """The tensors that the kernel changed, by their place among its arguments."""
        kernel = self.kernel(arch)
        before = self.arguments(Draws(self.name))
        after = [a.to(device, copy=True) if isinstance(a, torch.Tensor) else a for a in before]
        kernel[self.shape](*after)
        return {
            f"argument {i}": Output(_FLOATS.get(new.dtype, "b"), _bits(new))
            for i, (old, new) in enumerate(zip(before, after, strict=True))
            if isinstance(new, torch.Tensor) and not np.array_equal(_bits(old), _bits(new))
        }
