"""A kernel never silently keeps the old value of something that it reads from outside itself."""

import subprocess
import sys
from functools import partial
from types import ModuleType

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell

from helpers import CompileError, KernelWarning, dsl, load
from helpers.dsl.surroundings import Surroundings

TILELANG = """
@tilelang.jit
def kernel(A{parameters}):
    A: T.Tensor((SIZE,), T.float32)
    B = T.empty((32,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(32):
            B[i] = {value}
    return B
"""
PRIM_FUNC = """
@T.prim_func
def fill(B: T.Tensor((32,), T.float32)):
    with T.Kernel(1, threads=32):
        for i in T.Parallel(32):
            B[i] = SCALE
"""
TRITON = """
@triton.jit
def kernel(y, f: tl.constexpr):
    tl.store(y, {value})

def launch(f=None):
    y = torch.zeros(1, device=x.device)
    kernel[(1,)](y, f)
    return y
"""


def indented(text):
    return text.replace("\n", "\n    ")


@pytest.fixture
def cell(monkeypatch):
    """Runs a notebook's cell, and gives the value of its last line."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell()

    def run(text):
        *statements, last = text.strip().split("\n")
        if not last.startswith("> "):
            return shell.run_cell(text, store_history=True).raise_error()
        run("\n".join(statements) or "pass")
        return shell.ev(last.removeprefix("> "))

    run("import torch, types, numpy as np\nSIZE, SCALE = 32, 2.0")
    run.scope = shell.user_ns
    return run


@pytest.fixture
def notebook(cell, device):
    imports = "import tilelang, tilelang.language as T, triton, triton.language as tl, ninetoothed"
    dsl.install_for(imports)
    cell(f"{imports}\nx = torch.ones(32, device='{device}')")
    return cell


@pytest.mark.parametrize(
    ("before", "reads", "change"),
    [
        ("a = 1", "a", "a = 1.0"),
        ("", "a", "a = 1"),
        ("a = 1", "[a for _ in range(2)]", "a = 2"),
        ("a = {'k': [1]}", "a['k'][0]", "a['k'][0] = 2"),
        ("a = [1]", "len(a)", "a.append(1)"),
        ("a = types.SimpleNamespace(k=1)", "a.k", "a.k = 2"),
        ("class A:\n    k = 1\na = A()", "a.k", "A.k = 2"),
        ("class A:\n    @property\n    def k(self): return b\na, b = A(), 1", "a.k", "b = 2"),
        ("a = np.ones(2)", "a[0]", "a[0] = 2"),
        ("a = torch.ones(2)", "a[0].item()", "a[0] = 2"),
        ("a = np.exp", "a(1)", "a = np.log"),
        ("def a(): return 1", "a()", "def a(): return 2"),
        ("a = lambda: 1", "a()", "a = lambda: 2"),
        ("b = 1\ndef a(n): return a(n - 1) if n else b", "a(1)", "b = 2"),
        ("b = 1\ndef a(n=b): return n", "a()", "b = 2\ndef a(n=b): return n"),
        ("import functools\nb = 1\n@functools.cache\ndef a(): return b", "a()", "b = 2"),
    ],
)
def test_a_change_is_seen_and_a_rerun_is_none(cell, before, reads, change):
    seen = Surroundings(cell(f"{before}\ndef f(): return {reads}\n> f"))
    cell(f"# again\n{before}\nunrelated = 1")
    assert not seen.changed()
    cell(change)
    assert seen.changed()


def test_of_a_module_only_what_is_read_counts(cell):
    sizes = cell.scope["sizes"] = ModuleType("sizes")
    sizes.TILE = sizes.OTHER = 1
    seen = Surroundings(cell("def f(): return np.exp(sizes.TILE)\n> f"))
    assert seen.values == {"sizes.TILE": ["1"]}
    sizes.OTHER = 2
    assert not seen.changed()
    sizes.TILE = 2
    assert seen.changed() == ["sizes.TILE"]


def test_tilelang_follows_globals_and_macros(notebook):
    notebook("@T.macro\ndef f(v):\n    return v * SCALE")
    notebook(TILELANG.format(parameters="", value="f(A[i])"))
    assert notebook("> kernel(x)[0]") == 2
    built, values = notebook("> [*kernel._kernel_cache.values()], kernel")
    values = dsl.outside_values(values)
    assert notebook("SCALE = float('2')\n> kernel(x)[0]") == 2
    assert notebook("> [*kernel._kernel_cache.values()]") == built
    assert notebook("SCALE = 3.0\n> kernel(x)[0]") == 3
    assert dsl.outside_values(built[0]) == values != dsl.outside_values(notebook("> kernel"))
    assert notebook("def f(v):\n    return v + SCALE\n> kernel(x)[0]") == 4
    with pytest.raises(TypeError, match=r"shape \[64\]"):
        notebook("SIZE = 64\n> kernel(x)")


def test_tilelang_follows_closures_and_a_function_that_is_passed(notebook):
    kernel = TILELANG.format(parameters=", g", value="f(A[i]) + a + g()")
    notebook(f"""
def make(a):
    @T.macro
    def f(v):
        return v * a
    def change(value):
        nonlocal a
        a = value
    {indented(kernel)}
    return kernel, change

kernel, change = make(1.0)
g = lambda: SCALE""")
    assert notebook("> kernel(x, g)[0]") == 4
    assert notebook("change(5.0)\n> kernel(x, g)[0]") == 12
    assert notebook("SCALE = 3.0\n> kernel(x, g)[0]") == 13


def test_a_built_tilelang_kernel_says_what_to_rerun(notebook):
    notebook(f"@tilelang.jit(out_idx=[0])\ndef make():{indented(PRIM_FUNC)}\n    return fill")
    notebook(f"{PRIM_FUNC}\nmade = make()\nSCALE = 3.0")
    for old in ("made()", "tilelang.compile(fill, out_idx=[0])()"):
        with pytest.warns(KernelWarning, match="`SCALE` has changed since fill was built"):
            assert notebook(f"> {old}[0]") == 2
    assert notebook("> make()()[0]") == 3


def test_the_key_of_tilelangs_autotuner_follows_a_global(notebook):
    notebook(TILELANG.format(parameters="", value="SCALE"))
    key = "> tilelang.autotuner.AutoTuner(kernel.func, [{}]).generate_cache_key({}, {})"
    assert notebook(key) == notebook(key) != notebook(f"SCALE = 3.0\n{key}")


@pytest.mark.gpu
def test_an_autotuned_tilelang_kernel_follows_a_global(cell):
    dsl.install_for("import tilelang")
    cell(f"""import tilelang, tilelang.language as T
@tilelang.autotune(configs=[{{"unused": 1}}, {{"unused": 2}}], warmup=1, rep=1)
@tilelang.jit(out_idx=[0])
def make(unused=1):{indented(PRIM_FUNC)}
    return fill""")
    assert cell("> make()()[0]") == 2
    assert cell("SCALE = 3.0\n> make()()[0]") == 3


def test_triton_follows_constants_dtypes_and_helpers(notebook):
    notebook("C, KIND = tl.constexpr(2.5), tl.float32\n@triton.jit\ndef g():\n    return C")
    notebook(TRITON.format(value="tl.full((), g(), tl.float32).to(KIND)"))
    assert notebook("> launch()") == 2.5
    assert notebook("C = tl.constexpr(3.5)\n> launch()") == 3.5
    assert notebook("KIND = tl.int32\n> launch()") == 3
    assert notebook("@triton.jit\ndef g():\n    return 2 * C\n> launch()") == 7


def test_triton_follows_a_helper_that_is_passed(notebook):
    notebook("C = tl.constexpr(2.0)\n@triton.jit\ndef g():\n    return C")
    notebook(TRITON.format(value="f()"))
    assert notebook("> launch(g)") == 2
    assert notebook("C = tl.constexpr(3.0)\n> launch(g)") == 3


def test_ninetoothed_says_what_to_rerun(notebook):
    helper = "def f(v):\n    return v * 2"
    make = (
        "kernel = ninetoothed.make(arrange, apply, (ninetoothed.Tensor(1), ninetoothed.Tensor(1)))"
    )
    notebook(f"""{helper}
def arrange(a, b):
    return a.tile((SIZE,)), b.tile((SIZE,))
def apply(a, b):
    b = f(a)
y = torch.zeros_like(x)
{make}""")
    notebook(f"{helper}\n> kernel(x, y)")
    for name, change in (("f", helper.replace("2", "3")), ("SIZE", "SIZE = 16")):
        with pytest.warns(KernelWarning, match=f"`{name}` has changed.*ninetoothed.make"):
            notebook(f"{change}\n> kernel(x, y)")
        assert torch.all(notebook(f"{make}\nkernel(x, y)\n> y") == 3)


def test_a_helper_that_keeps_count_causes_no_build_and_no_warning(notebook):
    notebook("calls = []\ndef f():\n    calls.append(1)\n    return 2.0")
    notebook(TILELANG.format(parameters=", unused=0", value="f()"))
    count = notebook("kernel(x), kernel(x, 1)\n> len(calls)")
    assert notebook("kernel(x), kernel(x, 1)\n> len(calls)") == count


def test_a_helper_from_a_file_follows_its_edits(notebook, tmp_path):
    def save(number):
        helpers = f"def f():\n    return {number}\n@T.macro\ndef m():\n    return {number}\n"
        (file := tmp_path / "mine.py").write_text(f"import tilelang.language as T\n{helpers}")
        notebook.scope["mine"] = load(file)

    save(1.0)
    notebook("f, m = mine.f, mine.m" + TILELANG.format(parameters="", value="f() + mine.m()"))
    for number in (1.0, 2.0, 3.0):
        save(number)
        assert notebook("> kernel(x)[0]") == 2 * number
    with pytest.raises(CompileError, match=r"earlier text of mine\.py"):
        notebook(TILELANG.format(parameters="", value="m()") + "> kernel(x)")


def test_objects_that_share_parts_are_described_briefly():
    shared = []
    for _ in range(12):
        shared = [shared, shared]
    assert len(str(Surroundings(lambda: shared).values)) < 100


def test_a_library_is_left_out_wherever_it_is_installed(tmp_path, monkeypatch):
    found = {}
    for name in ("installed_here", "written_here"):
        (tmp_path / name / name).mkdir(parents=True)
        (tmp_path / name / name / "__init__.py").write_text("N = 1\ndef f():\n    return N")
        if name == "installed_here":
            (tmp_path / name / f"{name}-1.dist-info").mkdir()
        monkeypatch.syspath_prepend(tmp_path / name)
        found[name] = "N" in Surroundings(partial(__import__(name).f)).values
    assert found == {"installed_here": False, "written_here": True}


def test_our_tilelang_modules_may_be_imported_before_tilelang():
    program = "from helpers import dsl; dsl.install_on_import(); import helpers.dsl.tilelang_kernel"
    subprocess.run([sys.executable, "-c", f"{program}; import tilelang"], check=True)
