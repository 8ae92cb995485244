"""What TileLang's examples do beyond a plain launch, and hosts that are not like ours."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tilelang
import tilelang.language as T
import torch

from helpers import CompileError, KernelError, NeedsGPU, devices, load
from helpers.dsl import caches, tilelang_native
from helpers.dsl.tilelang_kernel import alignment

OLD_NVCC = "// error: in the code\nCompilation error:\nnvcc fatal   : Unsupported gpu architecture"


def doubling(n, tile=64):
    @T.prim_func
    def main(x: T.Tensor((n,), T.float32), y: T.Tensor((n,), T.float32)):
        with T.Kernel(n // tile, threads=32) as block:
            part = T.alloc_fragment((tile,), T.float32)
            T.copy(x[block * tile], part)
            for i in T.Parallel(tile):
                part[i] *= 2
            T.copy(part, y[block * tile])

    return main


double = tilelang.jit(out_idx=[-1])(doubling)


@tilelang.jit
def row_range(x, dtype):
    x: T.Tensor((4, 128), dtype)
    y = T.empty((4,), dtype)
    with T.Kernel(1, threads=128):
        tile = T.alloc_fragment((4, 128), dtype)
        high, low = T.alloc_fragment((4,), dtype), T.alloc_fragment((4,), dtype)
        T.copy(x, tile)
        T.reduce_max(tile, high, dim=1)
        T.reduce_min(tile, low, dim=1)
        for i in T.Parallel(4):
            y[i] = high[i] - low[i]
    return y


@pytest.mark.parametrize("name", ["float16", pytest.param("bfloat16", marks=pytest.mark.heavy)])
def test_extremes_in_half_precision(name, device):
    x = torch.rand(4, 128) + torch.tensor([[-9], [9], [0], [-1]])  # 0 is no good start for either
    x = x.to(device, getattr(torch, name))
    assert torch.equal(load(row_range)(x, getattr(T, name)), x.amax(1) - x.amin(1))


def test_autotune_with_every_value_given_only_compiles(device):
    tuned = load(tilelang.autotune(configs=[{"tile": 32}, {"tile": 128}])(double))
    x = torch.randn(256, device=device)
    assert torch.equal(tuned(256, tile=256)(x), 2 * x) and torch.equal(tuned(256, 256)(x), 2 * x)


def test_a_compiled_kernel_describes_and_checks_itself(tmp_path, capsys):
    kernel = load(double)(256, tile=256)
    assert [(list(p.shape), p.torch_dtype()) for p in kernel.params] == [([256], torch.float32)] * 2
    assert kernel.out_idx == [1] and len(kernel.prim_func.params) == 2
    kernel.show_source()
    assert "__global__" in capsys.readouterr().out
    kernel.export_ptx(str(tmp_path / "new" / "k.ptx"))
    assert ".entry" in (tmp_path / "new" / "k.ptx").read_text()
    kernel.get_profiler().assert_allclose(lambda x: 2 * x)
    with pytest.raises(AssertionError):
        kernel.get_profiler().assert_allclose(lambda x: 3 * x)
    if not torch.cuda.is_available():
        with pytest.raises(NeedsGPU, match="Timing"):
            kernel.get_profiler().do_bench()
        assert kernel.get_profiler().do_bench(n_warmup=1, n_repeat=1, backend="wall") > 0
        assert "says nothing of a GPU's speed" in capsys.readouterr().out


def test_blackwells_wider_vectors_need_32_bytes(monkeypatch):
    kernel = load(double)(256, tile=256)
    old, new = kernel.cuda, kernel.program("sm_120a").cuda
    assert [alignment(name, old) for name in ("x", "y", "z")] == [16, 16, 1]
    assert [alignment(name, new) for name in ("x", "y", "z")] == [32, 32, 1]
    monkeypatch.setattr("helpers.dsl.tilelang_kernel.gpu_for", lambda _: 0)
    monkeypatch.setattr(kernel, "_native", type("K", (), {"get_kernel_source": lambda: new}))
    with pytest.raises(KernelError, match="multiple of 32 bytes, and this tensor starts 16 past"):
        kernel(torch.zeros(260)[4:])


@pytest.fixture
def old_nvcc(tmp_path, monkeypatch):
    """A toolkit whose nvcc refuses everything."""
    (nvcc := tmp_path / "bin" / "nvcc").parent.mkdir()
    nvcc.write_text("#!/bin/sh\necho 'nvcc fatal   : Unsupported gpu architecture'\nexit 1\n")
    nvcc.chmod(0o755)
    monkeypatch.setattr(tilelang.env, "CUDA_HOME", str(tmp_path))
    monkeypatch.setattr("tilelang.contrib.nvcc.get_nvcc_compiler", lambda: str(nvcc))


def compiler_of(options):
    return options.get("pass_configs", {}).get(tilelang.PassConfigKey.TL_CUDA_COMPILER)


def test_nvrtc_takes_over_from_an_nvcc_that_fails(old_nvcc, monkeypatch, capsys):
    tried, working = [], set()

    def build(**options):
        tried.append(compiler_of(options))
        if tried[-1] not in working:
            raise RuntimeError(OLD_NVCC)
        return "built"

    monkeypatch.setattr(tilelang_native, "compile_natively", build)
    options = {"execution_backend": None, "compile_flags": None}
    with pytest.raises(CompileError, match="does not compile: Unsupported gpu architecture"):
        tilelang_native.build_for_gpu(None, None, options)
    working.add("nvrtc")
    assert [tilelang_native.build_for_gpu(None, None, options) for _ in "ab"] == ["built"] * 2
    assert tried == [None, "nvrtc", None, "nvrtc", "nvrtc"]
    assert capsys.readouterr().err.count("could not: Unsupported gpu architecture") == 1


@pytest.mark.parametrize(("nvrtc", "compiler"), [((12, 8), "nvrtc"), ((13, 0), None)])
def test_an_nvcc_of_a_newer_cuda_is_passed_over(old_nvcc, monkeypatch, nvrtc, compiler):
    monkeypatch.setattr(tilelang_native.toolkit, "nvcc_version", lambda _: (13, 0))
    monkeypatch.setattr(tilelang_native.toolkit, "nvrtc_version", lambda: nvrtc)
    monkeypatch.setattr(tilelang_native, "compile_natively", lambda **options: options)
    options = {"execution_backend": None, "compile_flags": None}
    assert compiler_of(tilelang_native.build_for_gpu(None, None, options)) == compiler


def test_without_a_host_compiler_only_a_plain_kernel_takes_the_lesser_back_end(monkeypatch):
    @T.prim_func
    def paired(x: T.Tensor((2,), T.float32)):
        with T.ClusterKernel(2, threads=32, cluster_dims=2) as block:
            x[block] = 1

    monkeypatch.setattr(tilelang_native, "get_cplus_compiler", lambda: None)
    assert tilelang_native._with_nvrtc(doubling(64), {}) == {"execution_backend": "nvrtc"}
    assert "execution_backend" not in tilelang_native._with_nvrtc(paired, {})


@pytest.mark.gpu
def test_a_gpu_with_an_old_nvcc_still_runs_half_precision(old_nvcc, capsys):
    tilelang.disable_cache()
    try:
        x = torch.randn(4, 128, device=devices.device).half()
        found = load(tilelang.jit(row_range.func.orig_func))(x, T.float16)
    finally:
        tilelang.enable_cache()
    assert torch.equal(found, x.amax(1) - x.amin(1))
    assert "builds with NVRTC" in capsys.readouterr().err


def test_a_cache_moves_only_if_it_must(tmp_path, monkeypatch):
    def chosen(**variables):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"HOME": str(tmp_path), **variables})
            caches.redirect("dsl", "DSL_CACHE", unless="DSL_HOME")
            return os.environ.get("DSL_CACHE")

    (tmp_path / "file").touch()
    assert chosen() is None and chosen(WARPLAB_CACHE="/c", DSL_HOME="/h") is None
    assert chosen(WARPLAB_CACHE="/c", DSL_CACHE="/mine") == "/mine"
    assert Path(chosen(WARPLAB_CACHE=str(tmp_path / "c"))).is_relative_to(tmp_path / "c")
    assert os.access(chosen(HOME=str(tmp_path / "file")), os.W_OK)


@pytest.mark.heavy
def test_every_language_runs_with_a_home_that_cannot_be_written(tmp_path, device):
    (home := tmp_path / "home").touch()  # nobody can make a folder in a file, not even root
    program = f"""
import os, torch
from helpers import load
x = torch.ones(16, 16, device="{device}")
assert load("softmax/solution.py").tl_softmax(x, 16, 256).sum() == 16
assert load("nt_gemm/ninetoothed_gemm.py").nt_gemm(x.half(), x.half()).sum() == 16**3
assert os.environ["HOME"] == {str(home)!r}
"""
    environment = {k: v for k, v in os.environ.items() if "CACHE" not in k and k != "TRITON_HOME"}
    environment |= {"HOME": str(home), "WARPLAB_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert any((tmp_path / "cache" / "libraries" / "triton").iterdir())
