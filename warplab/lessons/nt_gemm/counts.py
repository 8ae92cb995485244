"""What a GEMM costs, counted on the emulator and read from its compiled code."""

import ast
import inspect
import re
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from helpers import device, diff, dsl, trace
from helpers.cuda.kernel import Kernel
from helpers.cuda.source import without_comments
from helpers.cuda.toolkit import find_program
from helpers.dsl.triton_adapter import compiled_by
from helpers.errors import PlainError
from warplab.unedited import is_edited

TRACED = (128, 256, 256)  # M, N and K: whole tiles for every setting of the lesson
RAGGED = (136, 264, 72)  # and more than one tile each way, of which the last hangs over
LONG = (64, 64, 4096)  # enough steps for a sum in float16 to go astray


def matrices(m: int, n: int, k: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Random float16 inputs, and an output full of NaN, so that a missed element shows."""
    lhs, rhs = torch.randn(m, k, device=device).half(), torch.randn(k, n, device=device).half()
    return lhs, rhs, lhs.new_full((m, n), torch.nan)


class WrongProduct(PlainError, RuntimeError):
    """A wrong kernel's counts and speed are worth nothing, so none are shown."""


def check_product(name: str, output: torch.Tensor, lhs: torch.Tensor, rhs: torch.Tensor) -> None:
    if not (result := diff(output, lhs.float() @ rhs.float())):
        raise WrongProduct(f"{name} gives a wrong product: {result.summary}")


def check_edges(name: str, kernel: Callable[..., Any], *shapes: tuple[int, int, int]) -> None:
    """Run `kernel(lhs, rhs, output)` on the emulator, by default at RAGGED and LONG."""
    for sizes in shapes or (RAGGED, LONG):
        lhs, rhs, output = (matrix.cpu() for matrix in matrices(*sizes))
        kernel(lhs, rhs, output)
        check_product(f"At {' × '.join(map(str, sizes))}, {name}", output, lhs, rhs)


def into_output(gemm: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    return lambda lhs, rhs, output: output.copy_(gemm(lhs, rhs))


def sectors_loaded(traced: Any) -> int:
    """From global memory, whether into registers or straight into shared memory."""
    return traced.loads.global_sectors + traced.async_copies.global_sectors


@dataclass(frozen=True)
class Costs:
    """Of a kernel's sm_80 code. The first two are for the product that was traced."""

    sectors: int
    wavefronts: int
    shared_bytes: int
    registers: int
    spilled_bytes: int


def costs(kernel: Callable[..., object], sizes: tuple[int, int, int] = TRACED) -> Costs:
    """Trace `kernel(lhs, rhs, output)`, and check its product."""
    lhs, rhs, output = matrices(*sizes)
    with trace() as traced:
        code = compiled_by(lambda: kernel(lhs, rhs, output))
    check_product("The kernel", output, lhs, rhs)
    if is_edited("nt_gemm/ninetoothed_gemm.py"):
        check_edges("the kernel", kernel)
    wavefronts = traced.shared_wavefronts
    return Costs(sectors_loaded(traced), wavefronts, code.shared_bytes, *registers_of(code.cubin))


def registers_of(cubin: bytes) -> tuple[int, int]:
    """A thread's registers, and the bytes of its stack, which Triton uses only for spills."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [find_program("cuobjdump") or "cuobjdump", "--dump-resource-usage", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ((registers, stack),) = re.findall(r"REG:(\d+) STACK:(\d+)", report)
    return int(registers), int(stack)


def lines_of_code(kernel: Any) -> int:
    """The lines of a kernel that hold code. For CUDA that takes in the course's own headers."""
    if isinstance(kernel, Kernel):
        texts = [without_comments(text) for text in kernel.source.files.values()]
    else:
        found = dsl.python_function(kernel)
        texts = [
            _python_code(function) for function in (found if isinstance(found, list) else [found])
        ]
    return sum(bool(line.strip()) for text in texts for line in text.splitlines())


def _python_code(function: Callable[..., Any]) -> str:
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if ast.get_docstring(definition):
        del definition.body[0]
    return ast.unparse(definition)
