import random
from contextlib import suppress

import pytest
import torch

from helpers import LimitError, diff, load, trace

gemm = load("ablation/hgemm.py")
CHOICES = load("ablation/config.py").CHOICES
NAMED = ["abl_A1_ld_shared", "abl_A2_ld_shared_bt", "abl_A2L_ldmatrix_bt", "abl_A3_ldmatrix"]
FUNCTIONS = {name: getattr(gemm, name) for name in [*NAMED, "hgemm_best"]} | gemm.LADDER


def operands(m, n, k, device="cpu", dtype=torch.float16):
    a, b = torch.randn(m, k, device=device), torch.randn(k, n, device=device)
    return a.to(dtype), b.to(dtype), torch.full((m, n), torch.nan, device=device, dtype=dtype)


def check(function, shape, device, dtype=torch.float16, transposed=False):
    a, b, c = operands(*shape, device, dtype)
    function(a, b.T.contiguous() if transposed else b, c)
    assert diff(c, a.double() @ b.double())


def variants(count):
    """Seeded, so that every switch is seen in every position."""
    rng, found = random.Random(3), []
    while len(found) < count:
        with suppress(LimitError):
            config = gemm.Config(**{name: rng.choice(values) for name, values in CHOICES.items()})
            config.check_card(torch.float16, 86)
            found.append(config)
    return found


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_rung_is_right_on_ragged_shapes(device, name):
    for shape in [(1, 8, 8), (131, 136, 200), (5, 8, 0), (0, 8, 8)]:
        check(FUNCTIONS[name], shape, device, transposed=name.endswith("_bt"))


@pytest.mark.parametrize("name", [*NAMED, "hgemm_best", "tiled"])
def test_bfloat16(device, name):
    check(FUNCTIONS[name], (70, 72, 88), device, torch.bfloat16, name.endswith("_bt"))


@pytest.mark.parametrize("config", variants(24), ids=lambda c: "-".join(map(str, vars(c).values())))
def test_the_switches_are_independent(device, config):
    shape = (config.bm + 3, config.bn + 8, (config.stages + 1) * config.bk + 8)
    check(lambda *abc: gemm.hgemm(*abc, config), shape, device, transposed=config.b == "nk")


@pytest.mark.parametrize("tiles", [(4, 4), (11, 3)])
def test_a_short_last_group_misses_no_tile(device, tiles):
    config = gemm.Config(bm=16, bn=16, wm=16, wn=16, group=8)
    check(lambda *abc: gemm.hgemm(*abc, config), (16 * tiles[0], 16 * tiles[1], 8), device)


@pytest.mark.parametrize("name", ["mma", "ldmatrix", "grouped"])
def test_a_t4_gets_plain_loads_and_the_shorter_mma(device, name):
    config = gemm.RUNGS[name].fitted(75)
    config.check_card(torch.float16, 75)
    kernel = load("ablation/hgemm.cuh", arch="sm_75")[f"hgemm<{config.in_cpp(torch.float16)}>"]
    assert "m16n8k8" in kernel.ptx and "cp.async" not in kernel.ptx
    launch = kernel[1, config.threads, config.shared_bytes]
    check(lambda a, b, c: launch(a, b, c, 50, 56, 136), (50, 56, 136), device)


def test_an_impossible_variant_names_its_limit():
    for make, words in [
        (lambda: gemm.Config().check_card(torch.float16, 75), "cp.async needs sm_80"),
        (lambda: gemm.RUNGS["mma"].check_card(torch.bfloat16, 75), "bf16"),
        (lambda: gemm.Config(bk=128, stages=4).check_card(torch.float16, 86), "99 KiB"),
        (lambda: gemm.Config(wm=16, wn=16), "2,048 threads"),
        (lambda: gemm.Config(wm=128, wn=64), "registers"),
        (lambda: gemm.Config(bm=48), "bm is one of"),
    ]:
        with pytest.raises(LimitError, match=words):
            make()


def shifted(tensor):
    return tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda a, b, c: (a.float(), b.float(), c), "float32"),
        (lambda a, b, c: (a.bfloat16(), b, c), "one dtype"),
        (lambda a, b, c: (a, b[:8], c), "K differs"),
        (lambda a, b, c: (a[:, :12].contiguous(), b[:12], c), "multiples of 8"),
        (lambda a, b, c: (a.T, b, c), "not contiguous"),
        (lambda a, b, c: (shifted(a), b, c), "misaligned"),
        (lambda a, b, c: (a[:8], b, c), "shape"),
        (lambda a, b, c: (a[None], b, c), "2 dimensions"),
        (lambda a, b, c: (c, b, c), "overlaps"),
    ],
)
@pytest.mark.parametrize("name", ["abl_A3_ldmatrix", "hgemm_best", "naive"])
def test_bad_operands_leave_c_untouched(device, name, spoil, words):
    a, b, c = operands(16, 16, 16, device)
    with pytest.raises(ValueError, match=words):
        FUNCTIONS[name](*spoil(a, b, c))
    assert c.isnan().all()


@pytest.mark.parametrize("case", gemm.ABLATION)
def test_padding_and_the_swizzle_remove_every_conflict(case):
    excess = {}
    for layout in CHOICES["layout"]:
        with trace() as t:
            gemm.hgemm(*operands(32, 32, 32), gemm.ABLATION[case].but(layout=layout))
        excess[layout] = t.shared_wavefronts - t.ideal_shared_wavefronts
    assert excess["plain"] > 0 == excess["padded"] == excess["swizzled"]


def test_the_best_kernel_does_not_spill_on_hopper():
    name = f"hgemm<{gemm.BEST.in_cpp(torch.float16)}>"
    kernel = load("ablation/hgemm.cuh", arch="sm_90")[name]
    assert kernel.spills == 0 and "HMMA" in kernel.sass and "LDGSTS" in kernel.sass


@pytest.mark.parametrize("case", ["A2", "A3"])
def test_the_read_path_really_reads_and_multiplies(device, case):
    config = gemm.ABLATION[case]
    a, b, _ = operands(config.bm, config.bn, config.stages * config.bk, device)
    stored = b.T.contiguous() if config.b == "nk" else b
    out = torch.zeros(1, config.threads, dtype=torch.int32, device=device)

    def run(laps, mma):
        return gemm.read_path(a, stored, out, config, laps * config.stages, mma).clone()

    assert diff(run(2, True).view(torch.float32).sum(), 2 * (a.float() @ b.float()).sum(), atol=1)
    assert run(1, False).any() and torch.equal(run(2, False), 2 * run(1, False))
    assert ("LDSM" if config.read == "ldmatrix" else "LDS") in gemm.read_path_kernel(
        config, False
    ).sass


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1823, 784, 1000), (4096, 4096, 520), (70_000, 8, 8)])
def test_large_shapes(shape):
    for name, function in FUNCTIONS.items():
        check(function, shape, "cuda", transposed=name.endswith("_bt"))


@pytest.mark.gpu
def test_clean_under_compute_sanitizer(sanitize):
    report = sanitize("""
import torch
from warplab.lessons.hgemm.counters import rungs
a, b, c = (torch.randn(rows, 200).half().cuda() for rows in (131, 200, 131))
for rung in rungs().values():
    rung(a, b, c)
""")
    assert " 0 errors" in report, report
