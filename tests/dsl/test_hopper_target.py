"""Each language's code for Hopper, on the emulator."""

# TileLang reads a kernel's annotations as its own declarations.
# mypy: ignore-errors

import inspect
from functools import partial

import pytest
import tilelang
import tilelang.language as T
import torch
import triton
import triton.language as tl
from triton.runtime import _allocation
from triton.tools.tensor_descriptor import TensorDescriptor

from helpers import (
    CompileError,
    KernelError,
    KernelWarning,
    LimitError,
    diff,
    estimate,
    load,
    trace,
)
from warplab.lessons.nt_gemm import languages

four = languages.contenders()  # which also installs the three adapters


def line_of(function, words):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if words in line)


def test_cuda_obeys_the_trace_then_the_environment(device, monkeypatch):
    text = "__global__ void which(int* out) { *out = __CUDA_ARCH__; }"
    free, fixed = load(text), load(text, arch="sm_80")

    def traced(lib, **choice):
        out = torch.zeros(1, dtype=torch.int32, device=device)
        with trace(**choice), trace():
            lib.which[1, 1](out)
        return out.item()

    assert [traced(free, arch="sm_90a"), traced(free)] == [900, 800]
    assert traced(fixed, arch="sm_90a") == 800
    monkeypatch.setenv("WARPLAB_EMULATOR_ARCH", "sm_90a")
    assert [traced(free), traced(free, arch="sm_80")] == [900, 800]
    monkeypatch.setenv("WARPLAB_EMULATOR_ARCH", "H100")
    with pytest.raises(KernelError, match=r"WARPLAB_EMULATOR_ARCH must be .*'H100'"):
        traced(free)
    for bad in ("sm_100", 90, "", ["sm_90a"]):
        with pytest.raises(ValueError, match='arch must be "sm_80" or "sm_90a"'):
            traced(free, arch=bad)


def test_cuda_that_is_only_for_hopper_says_how_to_load_it():
    with pytest.raises(CompileError, match='load it with arch="sm_90a"'):
        load('__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }', arch="sm_80")


@pytest.mark.parametrize("language", ["TileLang", "Triton", "NineToothed"])
def test_a_ragged_product_is_made_by_wgmma(language, device):
    lhs, rhs = (torch.randn(shape, device=device).half() for shape in [(130, 264), (264, 296)])
    with trace(arch="sm_90a") as t:
        output = four[language].gemm(lhs, rhs)
    assert diff(output, lhs.float() @ rhs.float()).ok
    assert t.count("wgmma.mma_async") and not t.count("mma")
    assert "wgmma read or write is not in this table" in t.table().note
    assert bool(t.count("cp.async.bulk.tensor")) == (language == "TileLang")


def test_a_softmax_in_clusters_needs_no_asking(device):
    tuned, x = load("softmax/tuned.py"), torch.randn(3, 32_769, device=device)
    plan = tuned.choose(32_769, clusters=True)
    with trace() as t:
        y, _ = tuned.split_rows(x, plan)
    assert diff(y, x.softmax(1)).ok and len(t.launches) == 1
    with pytest.raises(LimitError, match=r'trace\(arch="sm_90a"\)'), trace(arch="sm_80"):
        tuned.split_rows(x, plan)


@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def by_tma(x, waits: bool):
    M, N = T.const("M, N")
    x: T.Tensor((M, N), T.float32)
    y = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 16), threads=128) as block:
        tile = T.alloc_shared((16, 32), T.float32)
        full = T.alloc_barrier(128)
        T.tma_copy(x[block * 16, 0], tile, barrier=full)
        T.barrier_arrive(full)
        if waits:
            T.barrier_wait(full, 0)
        for i, j in T.Parallel(16, 32):
            tile[i, j] = tile[i, j] + 1
        T.copy(tile, y[block * 16, 0])
    return y


def test_tilelangs_tma_is_checked_at_python_lines():
    x = torch.randn(20, 24)
    assert torch.equal(by_tma(x, True), x + 1)
    with pytest.raises(KernelError) as raised:
        by_tma(x, False)
    assert raised.value.kind == "race"
    assert raised.value.line == line_of(by_tma.func.orig_func, "tile[i, j] + 1")
    with pytest.raises(LimitError, match=r"`x` by TMA.* multiple of 16 bytes"):
        by_tma(torch.randn(481)[1:].view(20, 24), True)


@triton.jit
def copy_tile(source, target):
    target.store([0, 0], source.load([4, 0]))


@pytest.mark.parametrize("padding", ["zero", "nan"])
def test_a_hosts_descriptor_becomes_a_tensor_map(padding, device):
    x, y = torch.randn(12, 40, device=device)[:, :24], torch.ones(16, 32, device=device)
    source = TensorDescriptor.from_tensor(x, [16, 32], padding=padding)
    with trace(arch="sm_90a") as t:
        copy_tile[(1,)](source, TensorDescriptor.from_tensor(y, [16, 32]))
    outside = torch.nan if padding == "nan" else 0
    expected = torch.nn.functional.pad(x[4:], (0, 8, 0, 8), value=outside)
    assert diff(y, expected, atol=0, rtol=0, equal_nan=True).ok
    assert t.count("cp.async.bulk.tensor")


@triton.jit
def double_in_place(x, rows):
    tiles = tl.make_tensor_descriptor(x, [rows, 32], [32, 1], [16, 32])
    row = tl.program_id(0) * 16
    tiles.store([row, 0], 2 * tiles.load([row, 0]))


def test_a_kernels_own_descriptor_gets_scratch_memory():
    x = torch.randn(40, 32)
    expected = 2 * x
    with pytest.warns(KernelWarning, match="set_allocator"), trace(arch="sm_90a") as t:
        double_in_place[(3,)](x, 40)
    assert torch.equal(x, expected) and t.count("tensormap.replace")
    token = _allocation._allocator.set(lambda size, alignment, stream: None)
    try:
        with pytest.raises(KernelError, match="`x`") as raised, trace(arch="sm_90a") as t:
            double_in_place[(3,)](x, 48)
    finally:
        _allocation._allocator.reset(token)
    assert raised.value.kind == "out-of-bounds"
    assert raised.value.line == line_of(double_in_place.fn, "tiles.load")


@triton.jit
def squares(x, y):
    at = tl.program_id(0) * 128 * 128 + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)
    tile = tl.load(x + at)
    tl.store(y + at, tl.dot(tile, tile))


def test_a_program_of_two_blocks_is_a_cluster():
    x, y = torch.randint(4, (3, 128, 128)).half(), torch.zeros(3, 128, 128)
    with trace() as t:
        squares[(3,)](x, y, num_ctas=2)
    assert torch.equal(y, x.float() @ x.float()) and t.launches[0].grid == (6, 1, 1)
    with pytest.raises(LimitError, match=r'trace\(arch="sm_90a"\)'), trace(arch="sm_80"):
        squares[(3,)](x, y, num_ctas=2)


@triton.jit
def copy_whole_tile(source, target):
    target.store([0, 0], source.load([4, 0]).reshape(16, 32))


def test_an_autotuners_hook_sizes_the_descriptors_before_a_trial():
    def size_boxes(arguments):
        arguments["source"].block_shape = arguments["target"].block_shape = [16, 32]

    configs = [triton.Config({}, num_warps=warps, pre_hook=size_boxes) for warps in (4, 2)]
    x, y = torch.randn(20, 32), torch.zeros(16, 32)
    with trace(arch="sm_90a"):
        triton.autotune(configs, key=[])(copy_whole_tile)[(1,)](
            TensorDescriptor.from_tensor(x, [1, 1]), TensorDescriptor.from_tensor(y, [1, 1])
        )
    assert torch.equal(y, x[4:])


def test_an_estimate_is_of_the_code_that_its_card_runs():
    lhs = torch.zeros(256, 256, dtype=torch.half)
    e = estimate({name: partial(four[name].gemm, lhs, lhs) for name in ("Triton", "TileLang")})
    assert not any("sm_80" in doubt for name in e.steps for doubt in e.doubts(name))
    assert "of 384 threads" in e.longest("TileLang").residency  # 128 of them only copy
