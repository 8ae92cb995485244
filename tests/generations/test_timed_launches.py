"""Between two timed launches, nothing may wait for the GPU or copy to it."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from helpers import load
from helpers.cuda import driver, variables


@pytest.fixture
def copies(monkeypatch):
    """A mock of the driver. Gives a function that lists the copies which these launches make."""
    made = []
    found = (variables.cuda.CUresult.CUDA_SUCCESS, 4096, 4)
    mock = SimpleNamespace(CUresult=variables.cuda.CUresult, cuModuleGetGlobal=lambda *_: found)
    monkeypatch.setattr(variables, "cuda", mock)
    monkeypatch.setattr(driver, "on_device", lambda _: nullcontext())
    monkeypatch.setattr(driver, "_module", lambda *_: None)
    monkeypatch.setattr(
        variables.GpuModule, "copy", lambda gpu, _, to_gpu: made.append(set(gpu.addresses))
    )

    def of(*kernels):
        store = variables.Variables()
        for kernel in kernels:
            store.meet(kernel.ptx)
            store.move_to(variables.gpu_module.__wrapped__(kernel.cubin, kernel.ptx, 0))
        return made

    return of


def test_the_rungs_of_a_ladder_take_turns_with_no_copy(copies):
    gemm = load("ablation/hgemm.py")
    assert copies(*(gemm.kernel(gemm.RUNGS[name]) for name in ("mma", "swizzle"))) == []


def test_a_variable_that_the_code_uses_still_follows_it(copies):
    library = load("""
        constexpr int STEP = 2;
        __device__ int total;
        template <int N> __global__ void add() { total += N * STEP; }
    """)
    assert copies(library["add<1>"], library["add<2>"]) == [{"total"}] * 3
