"""What can be known of lesson 6's kernels with no Hopper card."""

import pytest
import torch

from helpers import CompileError, KernelError, LimitError, TensorMap, diff, load, trace
from warplab.lessons.hopper.listing import main_loop

gemm = load("hopper/hgemm.py")
wide = load("hopper/softmax.py")
RUNGS = [(name, dtype) for name in gemm.LADDER for dtype in (torch.float16, torch.bfloat16)]


@pytest.mark.parametrize(
    ("variant", "dtype"), RUNGS + [(plan, torch.float16) for plan in gemm.CATALOGUE], ids=str
)
def test_every_rung_uses_hoppers_instructions_and_does_not_spill(variant, dtype):
    kernel = gemm.kernel(variant, dtype)
    loop = "\n".join(main_loop(kernel))
    assert (kernel.arch, kernel.spills, kernel.local_bytes) == ("sm_90a", 0, 0)
    assert "UTMALDG" in kernel.sass and ("HMMA" if variant == "tma" else "HGMMA") in loop
    assert ("BF16" in loop) == (dtype == torch.bfloat16)
    # ptxas waits after every wgmma when it cannot prove that the sum's registers are left alone.
    assert loop.count("WARPGROUP.DEPBAR") <= 2


@pytest.mark.parametrize(
    ("rung", "instruction"),
    [
        ("wide", "USETMAXREG"),
        ("multicast", "MULTICAST"),
        ("overlap", "STSM"),
        ("overlap", "UTMASTG"),
    ],
)
def test_a_rung_brings_its_instruction(rung, instruction):
    below = list(gemm.LADDER)[list(gemm.LADDER).index(rung) - 1]
    assert instruction in gemm.kernel(rung).sass and instruction not in gemm.kernel(below).sass


def test_the_registers_that_consumers_take_are_there_to_take():
    """`setmaxnreg` waits for ever for registers that the block was not launched with."""
    for plan in [*gemm.PLANS.values(), *gemm.CATALOGUE]:
        if "USETMAXREG" in (kernel := gemm.kernel(plan)).sass:
            assert kernel.registers * plan.threads >= 128 * 40 + 256 * 232


def test_python_and_cpp_agree_on_shared_memory():
    checks = [
        f"static_assert(sizeof(Shared<{plan.in_cpp('half')}>) == {plan.shared_bytes});"
        for plan in [*gemm.PLANS.values(), *gemm.CATALOGUE, gemm.Plan(stages=1)]
    ]
    source = "\n".join(['#include "hopper/pipeline.cuh"', *checks])
    load(source, arch="sm_90a")
    with pytest.raises(CompileError, match="static assertion"):
        load(source.replace("==", "<"), arch="sm_90a")


def test_limits_are_named():
    with pytest.raises(LimitError, match="227 KiB"):
        gemm.BEST.but(stages=5)
    with pytest.raises(LimitError, match="524,288 floats"):
        wide.softmax(torch.empty(1, 2**19 + 1))
    with pytest.raises(LimitError, match="4 to 16 blocks"):
        wide.softmax(torch.empty(1, 2**17), cluster=2)
    with pytest.raises(ValueError, match="float32"):
        wide.softmax(torch.empty(1, 8).half())


@pytest.mark.parametrize("function", [*gemm.LADDER.values(), gemm.hgemm_best])
def test_bad_operands_leave_the_result_alone(function):
    a, b, c = torch.ones(3, 16, 16).half()
    with pytest.raises(ValueError, match="K differs"):
        function(a, b[:8], c)
    assert c.eq(1).all()


def test_the_best_plan_fills_its_waves():
    tiles = {size: gemm.best_plan(size, size, 132) for size in (1024, 3072, 4096)}
    assert [(plan.bm, plan.bn) for plan in tiles.values()] == [(64, 128), (128, 192), (128, 256)]


@pytest.mark.parametrize("vector", [1, 4])
def test_the_softmax_keeps_its_row_in_registers(vector):
    kernel = wide.kernel(*wide.shape_for(131072), vector)
    assert kernel.local_bytes == 0 and "st.shared::cluster" in kernel.ptx


@pytest.mark.parametrize(
    ("tensor", "box", "words"),
    [
        (torch.zeros(8, 6), (8, 4), "16 bytes apart"),
        (torch.zeros(8, 8).T, (8, 8), "contiguous rows"),
        (torch.zeros(8, 64), (8, 64), "no longer than the swizzle"),
        (torch.zeros(8, 8), (512, 8), "1 to 256"),
        (torch.zeros(8, 8), (8,), "as many"),
        (torch.zeros(0, 8), (8, 8), "empty"),
        (torch.zeros(65)[1:].view(8, 8), (8, 8), "starts at a multiple"),
    ],
)
def test_a_tensor_map_that_tma_would_refuse_is_explained(tensor, box, words):
    with pytest.raises(LimitError, match=words):
        TensorMap(tensor, box)


def test_bad_launches_are_refused():
    a = torch.zeros(128, 64).half()
    with pytest.raises(KernelError, match="whole number of clusters"):
        wide.kernel(4, 1024)[6, 1024]
    with pytest.raises(KernelError, match="takes TensorMap"):
        gemm.kernel("tma")[1, 128](a, a, a, 8, 8, 8)


@pytest.mark.parametrize("rung", gemm.LADDER)
def test_a_rung_is_right_and_free_of_races_on_the_emulator(rung):
    m, n, k = 300, 264, 328
    a, b, c = (
        torch.randn(m, k).half(),
        torch.randn(k, n).half(),
        torch.full((m, n), torch.nan).half(),
    )
    few = {"resident": 2} if rung in gemm.PLANS else {}
    gemm.LADDER[rung](a, b, c, **few)
    assert diff(c, a.float() @ b.float())


@pytest.mark.parametrize(
    ("width", "cluster"), [(1, None), (35, None), (5001, 4), (40_957, None), (41_003, None)]
)
def test_the_cluster_softmax_reads_any_row_once_and_by_whole_vectors(width, cluster):
    x = torch.randn(3 * width + 1)[1:].view(3, width)
    x[1, 0] = x[2, -1] = 30  # among the strays
    with trace() as t:
        y = wide.softmax(x, cluster)
    assert diff(y, x.double().softmax(1), rtol=1e-5, atol=0)
    assert t.stores.global_sectors <= x.numel() / 8 * 1.13 + 20
    assert t.loads.global_requests <= x.numel() / 128 + 12


def test_the_cluster_softmax_takes_memory_that_numpy_owns():
    x = torch.from_numpy(torch.randn(301).numpy()[1:]).view(3, 100)
    assert diff(wide.softmax(x), x.softmax(1))
