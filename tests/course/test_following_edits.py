"""A handle that was loaded earlier uses its files as they are saved now."""

import inspect
from functools import partial

import pytest
import torch

from helpers import CompileError, benchmark, edits, load, trace
from helpers.course.fingerprints import fingerprint

KERNEL = """#include "value.cuh"
template <int N> __global__ void times(float* y) { *y = N * VALUE; }
__global__ void fill(float* y) { *y = VALUE; }
"""
LAUNCHER = """from dataclasses import dataclass
from functools import cache, partial
from helpers import load

LIBRARY = load("mine.cu")

@dataclass(frozen=True)
class Plan:
    @property
    def factor(self):
        return 2

@cache
def kernel(plan):
    return LIBRARY[f"times<{plan.factor}>"]

def run(plan, y):
    kernel(plan)[1, 1](y)
    y += 100

LADDER = {"run": partial(run, Plan())}
"""
TRITON = """import triton, triton.language as tl

@triton.jit
def fill(y):
    tl.store(y, 1.0)

def make():
    @triton.jit
    def made(y):
        tl.store(y, 1.0)
    return made
"""


@pytest.fixture
def edit(course):
    files = {"value.cuh": "#define VALUE 1\n", "mine.cu": KERNEL, "mine.py": LAUNCHER}
    for name, text in (files | {"dsl.py": TRITON}).items():
        (course / "kernels" / name).write_text(text)

    def edit(name, old, new):
        path = course / "kernels" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return edit


def result(launch, device="cpu"):
    y = torch.zeros(1, device=device)
    launch(y)
    return y.item()


def test_every_kind_of_cuda_handle_follows_a_header(edit, device):
    lib, cell = load("mine.cu"), load(KERNEL)
    kernel, shaped, before = lib["times<3>"], lib.fill[1, 1], fingerprint(lib)
    launches = [lambda y: kernel[1, 1](y), shaped, lambda y: cell.fill[1, 1](y)]
    assert [result(launch, device) for launch in launches] == [3, 1, 1]
    edit("value.cuh", "1", "25")
    assert [result(launch, device) for launch in launches] == [75, 25, 25]
    assert fingerprint(lib) == fingerprint("mine.cu") != before


def test_a_broken_file_fails_every_use_until_it_is_mended(edit, device):
    kernel = load("mine.cu").fill
    edit("mine.cu", "*y = VALUE;", "no longer C++")
    for use in (lambda: result(kernel[1, 1], device), lambda: kernel.registers):
        with pytest.raises(CompileError, match=r"mine\.cu, line 3"):
            use()
    edit("mine.cu", "fill(float* y) { no longer C++", "other(float* y) {")
    with pytest.raises(CompileError, match="no __global__ function 'fill'"):
        kernel[1, 1]
    edit("mine.cu", "other(float* y) {", "fill(float* y, float v) { *y = v;")
    assert result(lambda y: kernel[1, 1](y, 7), device) == 7


def test_what_was_taken_from_a_launcher_follows_it(edit):
    module = load("mine.py")
    plan, run, kernel = module.Plan(), module.run, module.kernel
    launches = [module.LADDER["run"], partial(run, plan), lambda y: module.run(plan, y)]
    for change, expected in [
        (("value.cuh", "1", "3"), 106),
        (("mine.py", "100", "200"), 206),
        (("mine.py", "return 2", "return 5"), 215),
        (("mine.py", "plan.factor", "plan.factor + 1"), 218),
    ]:
        edit(*change)
        edits.look()  # as a cell or a slider does
        assert [result(launch) for launch in launches] == [expected] * 3
        assert result(kernel(plan)[1, 1]) == expected % 100
    assert "200" in inspect.getsource(run)


def test_decorated_functions_and_every_kind_of_method_follow(course):
    text = """def twice(f):
    return lambda: 2 * f()
@twice
def decorated(): return 1
class Kinds:
    @staticmethod
    def static(): return 1
    @classmethod
    def of_class(cls): return 1
"""
    (course / "kernels/kinds.py").write_text(text)
    module = load("kinds.py")
    taken = [module.decorated, module.Kinds.static, module.Kinds.of_class]
    (course / "kernels/kinds.py").write_text(text.replace("return 1", "return 5"))
    edits.look()
    assert [function() for function in taken] == [10, 5, 5]


def test_a_broken_launcher_never_runs_its_old_text(edit):
    module = load("mine.py")
    run = module.LADDER["run"]
    edit("mine.py", "def run(", "def run((")
    edits.look()
    for use in (lambda: result(run), lambda: module.LADDER):
        with pytest.raises(SyntaxError):
            use()
    edit("mine.py", "def run((plan, y):", "run = None\ndel run\ndef walk(plan, y):")
    edit("mine.py", "partial(run", "partial(walk")
    with pytest.raises(AttributeError, match="no longer defines `run`"):
        result(run)


def test_a_dsl_kernel_follows_its_file_or_says_that_it_cannot(edit, device):
    module = load("dsl.py")
    fill, made = module.fill, module.make()
    assert result(fill[(1,)], device) == result(made[(1,)], device) == 1
    edit("dsl.py", "1.0", "2.0")
    with trace():
        assert result(fill[(1,)], device) == 2
    with pytest.raises(CompileError, match="earlier text of dsl"):
        result(made[(1,)], device)


def test_one_text_holds_through_a_save(edit):
    kernel = load("mine.cu").fill
    with edits.one_text():
        assert result(kernel[1, 1]) == 1
        edit("value.cuh", "1", "2")
        assert result(kernel[1, 1]) == 1
    assert result(kernel[1, 1]) == 2


@pytest.mark.gpu
def test_a_benchmark_runs_the_text_that_is_saved(edit):
    kernel, y = load("mine.cu").fill, torch.zeros(1, device="cuda")
    for value in (1, 2):
        benchmark({"fill": lambda: kernel[1, 1](y)}, rounds=1)
        assert y.item() == value
        edit("value.cuh", str(value), str(value + 1))
