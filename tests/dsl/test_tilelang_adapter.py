import fcntl
import os
import subprocess
import sys

import pytest
import tilelang
import tilelang.language as T
import torch
from IPython.core.interactiveshell import InteractiveShell

from helpers import CompileError, KernelError, LimitError, NeedsGPU, diff, load, paths, trace
from helpers.course.fingerprints import fingerprint
from helpers.dsl import tilelang_adapter, tilelang_build

DOUBLE = """\
import tilelang
import tilelang.language as T

@tilelang.jit(pass_configs={"tl.disable_safe_memory_legalize": True})
def double(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(32):
            B[i] = 2 * A[i]
    return B
"""
STORE = "B[i] = 2 * A[i]"
STORE_LINE = 11


@pytest.fixture
def written(tmp_path):
    """Load a learner's file: DOUBLE, with another statement in its loop."""
    folder = tmp_path / "作业 4" / "tilelang"
    folder.mkdir(parents=True)

    def write(statement=STORE, name="mine.py"):
        (folder / name).write_text(DOUBLE.replace(STORE, statement))
        return load(folder / name).double

    return write


@tilelang.jit(out_idx=[-1])
def matmul(M, N, K, tile=32, threads=128):
    @T.prim_func
    def gemm(
        A: T.Tensor((M, K), T.float16),
        B: T.Tensor((K, N), T.float16),
        C: T.Tensor((M, N), T.float16),
    ):
        with T.Kernel(T.ceildiv(N, tile), T.ceildiv(M, tile), threads=threads) as (bx, by):
            a = T.alloc_shared((tile, 32), T.float16)
            b = T.alloc_shared((32, tile), T.float16)
            c = T.alloc_fragment((tile, tile), T.float32)
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
                T.copy(A[by * tile, k * 32], a)
                T.copy(B[k * 32, bx * tile], b)
                T.gemm(a, b, c)
            T.copy(c, C[by * tile, bx * tile])

    return gemm


@tilelang.jit
def stretch(A, Sum, factor: T.float32):
    """Sizes and a stride known only at the launch, a scalar, two kernels, and two outputs."""
    n, step = T.dynamic("n, step")
    A: T.StridedTensor((n,), (step,), T.float32)
    Sum: T.Tensor((1,), T.float32)
    Twice = T.empty((2 * n,), T.float32)
    Last = T.empty((1,), T.float32)
    blocks = T.ceildiv(2 * n, 64)
    with T.Kernel(blocks, threads=64) as block:
        for i in T.Parallel(64):
            Twice[block * 64 + i] = factor * A[(block * 64 + i) // 2]
    with T.Kernel(1, threads=1):
        Last[0] = Twice[2 * n - 1]
        Sum[0] += Last[0]
    return Twice, Last


def test_a_lazy_gemm_runs_on_either_device(device):
    a, b = (torch.randn(shape, device=device).half() for shape in [(40, 96), (96, 72)])
    assert diff(load(matmul)(40, 72, 96)(a, b), a.double() @ b.double()).ok


def test_gemm_is_traced_at_its_own_line():
    with trace() as t:
        load(matmul)(40, 72, 96)(torch.ones(40, 96).half(), torch.ones(96, 72).half())
    assert t.count("mma") == 64 * 96 * 96 // (16 * 8 * 16)
    assert {site.source.strip() for site in t.where(opcode="ldmatrix")} == {"T.gemm(a, b, c)"}


def test_hopper_code_can_be_read_without_a_gpu():
    kernel = load(matmul)(64, 64, 64, tile=64)
    assert "wgmma" in kernel.program("sm_90a").cuda
    assert "mma.sync" in kernel.ptx and "#line" not in kernel.cuda


def test_dynamic_sizes_scalars_and_several_kernels(device):
    for x in (torch.randn(5, device=device), torch.randn(210, device=device)[::3]):
        total = torch.ones(1, device=device)
        twice, last = load(stretch)(x, total, 0.5)
        assert torch.equal(twice, 0.5 * x.repeat_interleave(2))
        assert last == twice[-1] and total == 1 + last


def test_a_reduction_belongs_to_the_line_that_asks_for_it():
    with trace() as t:
        load("softmax/solution.py").tl_softmax(torch.randn(16, 256))
    assert {site.source.strip()[:12] for site in t.where(space="shared")} == {
        "T.reduce_max",
        "T.reduce_sum",
    }


def test_a_fault_names_the_python_line_and_follows_an_edit(written):
    x = torch.randn(32)
    assert torch.equal(written()(x), 2 * x)
    with pytest.raises(KernelError) as fault:
        written("pass\n            B[i] = A[i + 1]")(x)
    assert (fault.value.kind, fault.value.line) == ("out-of-bounds", STORE_LINE + 1)
    assert fault.value.file.endswith("mine.py") and fault.value.array == "A"


def test_an_element_that_nothing_writes_is_nan(written):
    assert written()(torch.ones(40))[32:].isnan().all()


def test_a_kernel_from_a_cell():
    shell = InteractiveShell()
    shell.run_cell(DOUBLE, store_history=True).raise_error()
    kernel, x = shell.user_ns["double"], torch.randn(32)
    with trace() as t:
        assert torch.equal(load(kernel)(x), 2 * x)
    assert {(site.line, site.source.strip()) for site in t.sites} == {(STORE_LINE, STORE)}


def test_the_disk_cache_serves_another_file_and_survives_damage(written, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path / "cache"))
    lowerings, lower = [], tilelang.lower
    monkeypatch.setattr(tilelang, "lower", lambda *args: lowerings.append(1) or lower(*args))
    x = torch.randn(32)
    written(name="first.py")(x)
    with trace() as t:
        written(name="second.py")(x)
    assert len(lowerings) == 1 and t.sites[0].file.endswith("second.py")
    assert len(list((tmp_path / "cache/nvrtc").iterdir())) == 1
    (entry,) = (tmp_path / "cache/tilelang").iterdir()
    entry.write_text('{"cuda": ')
    assert torch.equal(written(name="third.py")(x), 2 * x) and len(lowerings) == 2


def test_parsed_headers_of_dead_processes_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLAB_CACHE", str(tmp_path))
    dead, living = tmp_path / "pch/dead", tmp_path / "pch/living"
    for folder in (dead, living):
        folder.mkdir(parents=True)
        (folder / "tilelang_0.pch").touch()
    fcntl.flock(descriptor := os.open(living, os.O_RDONLY), fcntl.LOCK_EX)
    flags = tilelang_build.precompiled_headers()
    os.close(descriptor)
    (own,) = set((tmp_path / "pch").iterdir()) - {living}
    assert living.exists() and not dead.exists() and f"--pch-dir={own}" in flags


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("B[i] = C[i]", "name 'C' is not defined"),
        ("B[i, 0] = 1", "Buffer B is 1-dimensional"),
        ("B[i] = T.call_extern('float32', 'nope', A[i])", '"nope" is undefined'),
    ],
)
def test_compile_errors_quote_the_line(written, statement, words):
    with pytest.raises(CompileError) as refusal:
        written(statement)(torch.randn(32))
    assert refusal.value.line == STORE_LINE
    assert words in str(refusal.value) and statement in str(refusal.value)
    assert "Check failed" not in str(refusal.value)


def test_sizes_that_do_not_fit_are_limits(device):
    tl_softmax, x = load("softmax/solution.py").tl_softmax, torch.randn(1, 300, device=device)
    for width, threads in [(96, 128), (192, 128), (48, 32)]:
        with pytest.raises(LimitError, match="evenly among the block's threads"):
            tl_softmax(x, BLOCK_N=1, BLOCK_M=width, threads=threads)
    with pytest.raises(LimitError, match="among the block's warps"):
        load(matmul)(64, 64, 64, tile=16, threads=256)


def test_wrong_calls_are_refused(written, device):
    double = written()
    kernel, x = double.compile(N=32), torch.randn(32, device=device)
    kernel(x)
    for call, words in [
        (lambda: kernel(x, x), "takes 1 arguments, and got 2"),
        (lambda: kernel(x[:16]), r"shape \[32\], not \[16\]"),
        (lambda: kernel(x.double()), "torch.float32, not torch.float64"),
        (lambda: kernel(x.to("meta")), "one device, GPU or CPU"),
        (lambda: double(x, BLOCK=3), "has no parameter BLOCK"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()


def test_autotuning_asks_for_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("helpers.devices.device", torch.device("cpu"))
    tuned = tilelang.autotune(configs=[{"tile": 32}, {"tile": 64}])(load(matmul))
    with pytest.raises(NeedsGPU, match="Autotuning"):
        load(tuned)(64, 64, 64)


def test_fingerprints_follow_the_function(written):
    plain = fingerprint(written())
    assert fingerprint(written(f"{STORE}  # twice", "b.py")) == plain
    assert fingerprint(written("B[i] = 3 * A[i]", "c.py")) != plain
    assert fingerprint(written(name="d.py").compile(N=32)) == plain
    assert tilelang_adapter.python_function(fingerprint) is None


def test_no_compiler_or_toolkit_is_needed(tmp_path):
    script = """
import sys
def forbid(event, arguments):
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
        raise SystemExit(f"It ran {arguments[:2]}")

import torch
from helpers import load
from helpers.cuda import toolkit
tl_softmax = load("softmax/solution.py").tl_softmax
sys.addaudithook(forbid)
x = torch.randn(3, 7)
torch.testing.assert_close(tl_softmax(x, BLOCK_N=1, BLOCK_M=4), x.softmax(1))
ours = (toolkit.TEXTBOOK_HEADERS, *toolkit.wheel_roots())
assert all(any(map(folder.is_relative_to, ours)) for folder in toolkit.include_folders())
"""
    nowhere = str(tmp_path)
    environment = os.environ | dict.fromkeys(["PATH", "CUDA_HOME", "WARPLAB_CACHE"], nowhere)
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=paths.installed_course(),
        env=environment | {"WARPLAB_DEVICE": "cpu"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.gpu
def test_gpu_then_trace_then_gpu():
    tl_softmax, x = load("softmax/solution.py").tl_softmax, torch.randn(17, 513, device="cuda")
    for kernel in (tl_softmax, tl_softmax.compile(N=17, M=513), load("softmax/tuned.py").softmax):
        before = kernel(x)
        with trace() as t:
            traced = kernel(x)
        after = kernel(x)
        assert len(t.launches) == 1 and traced.is_cuda and torch.equal(before, after)
        assert diff(traced, before, rtol=1e-5, atol=0).ok
        assert diff(kernel(x.cpu()), traced, rtol=0, atol=0).ok


@pytest.mark.gpu
def test_a_gpu_without_nvcc_uses_nvrtc(written, monkeypatch):
    monkeypatch.setattr(tilelang.env, "CUDA_HOME", "/nowhere")
    kernel, x = written("B[i] = 5 * A[i]").compile(N=32), torch.randn(32, device="cuda")
    assert kernel.pass_configs["tl.cuda_compiler"] == "nvrtc" and torch.equal(kernel(x), 5 * x)


def test_a_variable_may_have_a_name_that_cpp_reserves(device):
    @tilelang.jit
    def reserved(this, template: T.float32):
        case = T.dynamic("case")
        this: T.Tensor((case,), T.float32)
        default = T.empty((case,), T.float32)
        with T.Kernel(1, threads=32) as operator:
            private = T.alloc_fragment(32, T.float32)
            T.copy(this[operator * 32], private)
            for switch in T.Parallel(32):
                new = private[switch] * template
                new_ = new + 1
                max = T.max(new, new_)
                default[switch] = max + new
        return default

    x = torch.arange(20.0, device=device)
    assert torch.equal(load(reserved)(x, 2.0), 4 * x + 1)


@pytest.mark.parametrize(
    ("value", "mend"),
    [
        ("max(A[i], 0)", "Write T.max(a, b)"),
        ("min(i, 3)", "Write T.min(a, b)"),
        ("abs(A[i] - 1)", "Write T.abs."),
        ("float(i)", "Write T.cast(x, T.float32)"),
        ("T.sqrt(math.exp(A[i]))", "math.exp cannot take a value that the kernel computes"),
        ("root(A[i])", "Write T.sqrt."),
        ("math.gamma(A[i])", "Build it from"),
    ],
)
def test_a_function_of_pythons_is_given_tilelangs(written, value, mend):
    kernel = written(f"import math; from math import sqrt as root; B[i] = {value}")
    with pytest.raises(CompileError) as caught:
        kernel(torch.ones(32))
    assert caught.value.line == STORE_LINE
    assert mend in str(caught.value)
    assert str(caught.value).count("Python's") == 1


def test_pythons_max_is_not_blamed_for_another_error(written):
    with pytest.raises(CompileError, match="NameError") as caught:
        written("B[i] = max(1, 2) * missing")(torch.ones(32))
    assert "T.max" not in str(caught.value)


def test_an_error_in_a_prim_func_outside_jit_gets_its_mend():
    tilelang_adapter.install()
    with pytest.raises(CompileError, match=r"A\[0\] = abs.*\n.*Write T.abs"):

        @T.prim_func
        def bare(A: T.Tensor((2,), T.float32)):
            with T.Kernel(1, threads=32):
                A[0] = abs(A[1])
