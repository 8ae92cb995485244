"""Kernels written in cells, in a fresh process with empty caches and no system compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHELL = """
import json, os, sys
from IPython.core.interactiveshell import InteractiveShell

programs = set()
sys.addaudithook(lambda event, a: event == "subprocess.Popen" and programs.add(str(a[0])))
shell = InteractiveShell.instance(user_ns={"programs": programs})
for cell in json.load(sys.stdin):
    shell.run_cell(cell, store_history=True).raise_error()
"""
CELLS = [
    """%load_ext helpers
import sys
assert not {"triton", "ninetoothed", "tilelang"} & sys.modules.keys()
""",
    """import torch, triton, triton.language as tl
from helpers import KernelError, load, trace

@triton.jit
def copy(y, x, TILE: tl.constexpr):
    i = tl.arange(0, TILE)
    tl.store(y + i, tl.load(x + i))

x, y = torch.randn(2, 32)
copy[(1,)](y, x, 32)
assert torch.equal(x, y)
try:
    copy[(1,)](torch.zeros(64), torch.zeros(32), 64)
except KernelError as error:
    assert error.line == 7 and "tl.load(x + i)" in str(error), error
else:
    raise AssertionError("no fault")
""",
    """import ninetoothed
from ninetoothed import Tensor

@ninetoothed.jit
def negate(x: Tensor(1).tile((32,)), y: Tensor(1).tile((32,))):
    y = -x

with trace() as t:
    load(negate)(x, y)
assert torch.equal(y, -x)
assert {(site.line, site.source.strip()) for site in t.sites} == {(6, "y = -x")}
""",
    """a = torch.randn(20, 20).half()
product = load("nt_gemm/ninetoothed_gemm.py").nt_gemm(a, a)
assert torch.allclose(product.float(), a.float() @ a.float(), atol=0.02)
assert any(program.endswith("ptxas") for program in programs)
compilers = ("nvcc", "cc", "gcc", "g++", "c++", "clang")
assert not [program for program in programs if program.rpartition("/")[2] in compilers]
""",
]


def test_cells_run_with_no_gpu_and_no_compiler(tmp_path):
    environment = {
        "PATH": str(tmp_path),
        "HOME": str(tmp_path),
        "CC": str(tmp_path / "no-compiler"),
        "CUDA_HOME": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
    }
    done = subprocess.run(
        [sys.executable, "-c", SHELL],
        input=json.dumps(CELLS),
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


INTERPRETED = [
    """import os
os.environ["TRITON_INTERPRET"] = "1"
import torch, triton, triton.language as tl

@triton.jit
def total(y, x):
    values = tl.load(x + tl.arange(0, 16)) + tl.zeros((16,), tl.float32)
    tl.store(y, values.sum() + tl.max(values))
""",
    "%load_ext helpers",
    """from helpers import KernelError
y = torch.zeros(1)
total[(1,)](y, torch.ones(16))
assert y == 17
try:
    total[(1,)](y, torch.ones(64)[:10])
except KernelError as error:
    assert error.kind == "out-of-bounds", error
else:
    raise AssertionError("no fault")
""",
]


def test_triton_interpret_set_before_the_imports_goes_to_the_emulator():
    done = subprocess.run(
        [sys.executable, "-c", SHELL],
        input=json.dumps(INTERPRETED),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr.count("TRITON_INTERPRET is set") == 1
