"""Lesson 5's challenge: a gated layer, which is two products of one matrix."""

from typing import Any

import torch

from helpers import dsl
from warplab.checking import exercise, quarters, require
from warplab.checking.challenges import Challenge, Run, Tensors
from warplab.lessons.nt_gemm.timings import require_tensor_cores

_IMPORTS = """import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor
from helpers import load
gemm = load("nt_gemm/ninetoothed_gemm.py")"""


def _launcher(make: Any) -> Run:
    kernel = make()
    require(dsl.python_function(kernel), "Return the kernel that `ninetoothed.make` gives.")

    def run(output: torch.Tensor, *inputs: torch.Tensor) -> None:
        if output.is_cuda:
            require_tensor_cores()
        kernel(*inputs, output)

    return run


def _inputs(m: int, n: int, k: int) -> Tensors:
    shapes = {"x": (m, k), "gate": (k, n), "up": (k, n)}
    return {name: quarters(*shape, most=1).half() for name, shape in shapes.items()}


def _expected(x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return (torch.relu(x.float() @ gate.float()) * (x.float() @ up.float())).half()


CHALLENGE = Challenge(
    "05_ninetoothed_gemm/faster",
    _launcher,
    _inputs,
    _expected,
    shapes=[(150, 144, 208)],
    full=(4096, 4096, 1024),
    pars=(1.5, 2.25, 3),
    tolerances={"rtol": 2e-3, "atol": 0},
    imports=_IMPORTS,
)
PARS = CHALLENGE.table()


@exercise(CHALLENGE.name)
def faster(make: Any) -> str:
    return CHALLENGE.judge(make)
