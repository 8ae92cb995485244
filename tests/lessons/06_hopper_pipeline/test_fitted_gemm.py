"""The GEMM with fitted tiles and split-K, and the choice of its variant."""

import random

import pytest
import torch

from helpers import CompileError, LimitError, devices, diff, load
from tests.lessons.gemms import check
from warplab.lessons.hopper.listing import main_loop

gemm, fitted = load("hopper/hgemm.py"), load("hopper/fitted.py")
Fit = fitted.Fit
FITS = [
    Fit(8, 64, split=3),
    Fit(72, 128, across=2),
    Fit(104, 192, down=2, persistent=True, stages=3),
    Fit(40, 64, down=2, across=2, split=2, stages=2),
    Fit(256, 128, across=2, slices=5),
]
on_hopper = pytest.mark.skipif(devices.has_gpu() and devices.sm_of(0) != 90, reason="needs Hopper")


@pytest.mark.parametrize("fit", FITS, ids=str)
def test_each_way_is_right_and_free_of_races_on_the_emulator(fit):
    for m, n in [(2 * fit.bm + 3, 264), (3, 40)]:
        check(lambda *abc: fitted.hgemm(*abc, fit, resident=2), m, n, 328)
    kernel = fitted.kernel(fit)
    assert kernel.local_bytes == 0 and "\n".join(main_loop(kernel)).count("DEPBAR") == 1


def test_a_row_gets_the_same_bits_whichever_block_of_a_split_owns_it():
    """Tiles that have moved in overlap, and both write the rows that they share."""
    a = torch.zeros(32, 256).half()
    a[:, ::64] = torch.tensor([2048, 2**-14, -2048, 2**-14])  # each part of K adds one of these
    c = fitted.hgemm(
        a, torch.ones(256, 64).half(), torch.empty(32, 64).half(), Fit(32, 64, split=4)
    )
    assert c.unique().tolist() == [2**-14]


def test_rows_that_a_lacks_do_not_reach_the_slices():
    check(lambda *abc: fitted.hgemm(*abc, Fit(16, 64, slices=2)), 5, 8, 200)


def test_the_best_variant_runs_on_the_emulator_in_bfloat16():
    assert gemm.best_variant(13, 136, 4104, 132).parts > 1
    check(gemm.hgemm_best, 13, 136, 4104, dtype=torch.bfloat16)


def test_python_leaves_the_room_that_cpp_needs():
    checks = [
        f"static_assert(sizeof(Inbox<{fit.in_cpp('half')}>) == {fit.shared_bytes - 1024});"
        for fit in (Fit(256, split=2, stages=2), Fit(200, 128, split=8, stages=2))
    ]
    source = "\n".join(['#include "hopper/fitted.cuh"', *checks])
    load(source, arch="sm_90a")
    with pytest.raises(CompileError, match="static assertion"):
        load(source.replace("==", "<"), arch="sm_90a")


@pytest.mark.parametrize(
    ("switches", "words"),
    [
        ({"bm": 100}, "8 to 256 in steps of 8"),
        ({"split": 2, "persistent": True}, "at most one"),
        ({"split": 8, "down": 2}, "cluster of 16"),
        ({"bm": 200, "bn": 192}, "192 rows"),
        ({"bm": 256, "persistent": True}, "227 KiB"),
    ],
)
def test_limits_are_named(switches, words):
    with pytest.raises(LimitError, match=words):
        Fit(**switches)


def test_more_parts_than_steps_are_refused():
    a, b, c = torch.ones(3, 128, 128).half()
    with pytest.raises(LimitError, match="too few for 3 parts"):
        fitted.hgemm(a, b, c, Fit(split=3))
    assert c.eq(1).all()


def test_the_choice_fills_the_card():
    assert gemm.best_variant(4096, 4096, 4096, 132) == gemm.BEST
    assert gemm.best_variant(8192, 8192, 8192, 132) == gemm.BEST
    for m, n, k in [(1536, 1536, 1536), (2560, 2560, 2560), (16, 4096, 4096), (512, 512, 32768)]:
        fit = gemm.best_variant(m, n, k, 132)
        assert -(fit.tiles(m, n) * fit.parts) % 132 <= 12, fit


def test_every_shape_and_card_has_a_variant_that_can_be_launched():
    rng = random.Random(0)
    for _ in range(40):
        m, n, k = (max(1, int(2 ** rng.uniform(-2, 17))) * step for step in (1, 8, 8))
        variant = gemm.best_variant(m, n, k, rng.choice([16, 78, 114, 132]))
        assert getattr(variant, "parts", 1) <= -(-k // 64)


@pytest.mark.gpu
@on_hopper
@pytest.mark.parametrize("fit", FITS, ids=str)
def test_no_shape_hangs_and_the_bits_repeat(fit):
    rng = random.Random(0)
    for _ in range(40):
        shape = rng.randint(1, 2000), 8 * rng.randint(1, 300), 8 * rng.randint(41, 300)
        a, b, c = check(lambda *abc: fitted.hgemm(*abc, fit), *shape, "cuda")
        assert all(torch.equal(fitted.hgemm(a, b, c.clone().zero_(), fit), c) for _ in range(20))


@pytest.mark.gpu
@on_hopper
def test_slices_can_be_captured():
    assert gemm.best_variant(512, 512, 32768, 132).slices > 1
    a, b, c = check(gemm.hgemm_best, 512, 512, 32768, "cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gemm.hgemm_best(a, b, c)
    a.normal_()
    graph.replay()
    assert diff(c, a.float() @ b.float())
