"""Lesson 9's finished kernels against float64, on the emulator and on a GPU."""

import random
from functools import partial

import pytest
import torch

from helpers import LimitError, devices, hardware, load, trace
from warplab.lessons.attention.accuracy import compare, hard_inputs, inputs
from warplab.lessons.attention.visits import picture, visits_of

launchers = load("attention/attention.py")
Tiling, Schedule = launchers.Tiling, launchers.Schedule
FUNCTIONS = {"mma": launchers.attention_mma, "best": launchers.attention_best}

each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
each_type = pytest.mark.parametrize(
    ("d", "dtype"),
    [
        (128, torch.float16),
        (64, torch.bfloat16),
        pytest.param(64, torch.float16, marks=pytest.mark.gpu),
        pytest.param(128, torch.bfloat16, marks=pytest.mark.gpu),
    ],
    ids=str,
)


@pytest.fixture(autouse=True)
def outputs_start_as_nan(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", partial(torch.full_like, fill_value=torch.nan))


def check(function, qkv, causal):
    if qkv[0].is_cuda and qkv[0].dtype == torch.bfloat16 and devices.sm_of(0) < 80:
        pytest.skip("bf16 needs sm_80")
    result = function(*qkv, causal=causal)
    assert (result.shape, result.dtype) == (qkv[0].shape, qkv[0].dtype)
    assert (found := compare(result, *qkv, causal=causal)), (qkv[0].shape, causal, found.summary)


def skip_unless_hopper(device):
    if device.type == "cuda" and devices.sm_of(device) != 90:
        pytest.skip("needs Hopper")


@each_function
@each_type
def test_ragged_lengths(function, d, dtype, device):
    lengths = [1, 127, 257] + [2, 63, 64, 65, 128, 129, 192, 1000, 4099] * (device.type == "cuda")
    for length in lengths:
        for causal in (False, True):
            check(function, inputs((1, 2, length, d), dtype, device), causal)


@each_function
@each_type
def test_large_scores(function, d, dtype, device):
    qkv = hard_inputs(200, d, dtype)[1]
    # Scores of 10^5 to 10^11, which float32 holds exactly. Those of 0 in between move no peak.
    q, k, v = inputs((1, 2, 200, d), dtype, "cpu")
    q, k = q.sign() * torch.tensor([128.0, 32768.0], dtype=dtype).view(2, 1, 1), 256 * k.sign()
    k[:, 1] *= 128
    q[..., ::3, :] = 0
    heads = [torch.cat(pair, 1).to(device) for pair in zip(qkv, (q, k, v), strict=True)]
    for causal in (False, True):
        check(function, heads, causal)


@each_function
def test_one_token_gives_its_value_exactly(function, device):
    q, k, v = inputs((2, 3, 1, 128), place=device)
    assert torch.equal(function(q, k, v), v)


@each_function
def test_a_head_never_reads_its_neighbour(function, device):
    qkv = inputs((1, 3, 70, 128), place=device)
    for x in qkv:
        x[:, ::2] = torch.nan
    assert compare(function(*qkv)[:, 1], *(x[:, 1] for x in qkv))


@each_function
def test_views_and_nothing(function, device):
    memory = torch.randn(2 * 9 * 128 + 1, device=device).half()
    strided, misaligned = memory[:-1].view(1, 9, 2, 128).transpose(1, 2), memory[1:]
    check(function, [strided, misaligned.view(1, 2, 9, 128), strided.flip(2)], causal=True)
    for shape in [(0, 2, 9, 128), (1, 2, 0, 128)]:
        assert function(*inputs(shape, place=device)).shape == shape


@pytest.mark.parametrize(
    "tiling",
    [*launchers.TILINGS[1:], Tiling(bm=64, bn=32, stages=2, group=2, lazy=False, layout="plain")],
    ids=str,
)
def test_other_tilings(tiling, device):
    function = partial(launchers.attention_mma, tiling=tiling)
    check(function, inputs((1, 3, 150, 128), place=device), causal=True)


@pytest.mark.parametrize(
    ("schedule", "d"),
    [
        (Schedule(), 128),
        (Schedule(bm=192, bn=64, stages=4), 64),
        (Schedule(bn=64, stages=1, overlap=False, turns=False, lazy=False), 64),
    ],
    ids=str,
)
def test_blocks_that_take_several_jobs(schedule, d, device):
    skip_unless_hopper(device)
    function = partial(launchers.attention_hopper, schedule=schedule, resident=2)
    check(function, inputs((1, 3, 260, d), place=device), causal=True)


def test_a_causal_mask_skips_whole_tiles():
    with trace() as t:
        launchers.attention_mma(*inputs((1, 1, 384, 128), place="cpu"), causal=True)
    assert visits_of(t).fetched.sum(1)[::128].tolist() == [128, 256, 384]
    assert t.shared_wavefronts == t.ideal_shared_wavefronts


def test_the_picture_of_visits_takes_one_token_and_refuses_what_it_cannot_see():
    assert picture(launchers.attention_mma, 1).png()
    with pytest.raises(LimitError, match="cannot follow TMA"):
        picture(launchers.attention_best, 1)
    with pytest.raises(LimitError, match="nothing to draw"):
        picture(torch.nn.functional.scaled_dot_product_attention, 1)


@each_function
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda q, k, v: (q[0], k, v), ValueError, r"q must be \[batch, heads"),
        (lambda q, k, v: (q, k[..., :32], v), ValueError, "k must be .* 64 or 128"),
        (lambda q, k, v: (q, k, v.float()), ValueError, "v has dtype torch.float32"),
        (lambda q, k, v: (q, k.bfloat16(), v), ValueError, "one dtype"),
        (lambda q, k, v: (q[:, :, :3], k, v), ValueError, "one shape"),
        (lambda q, k, v: (q, k, v.to("meta")), ValueError, "one device"),
        (lambda q, k, v: (q.numpy(), k, v), TypeError, "q must be a tensor"),
        (lambda q, k, v: (q, k, v, q), TypeError, "causal is True or False"),
        (lambda q, k, v: (q.requires_grad_(), k, v), ValueError, "forward only"),
        (lambda q, k, v: [q.expand(2**28, 1, 5, 64)] * 3, ValueError, "at most"),
    ],
)
def test_bad_input_is_named(function, change, error, words):
    with pytest.raises(error, match=words):
        function(*change(*inputs((1, 1, 5, 64), place="cpu")))


def test_impossible_switches_are_named(monkeypatch):
    with pytest.raises(LimitError, match="bn is one of"):
        Tiling(bn=48)
    with pytest.raises(LimitError, match="259 KiB of shared memory"):
        launchers.kernel(Schedule(stages=3), 128)
    monkeypatch.setitem(launchers.kernel.__wrapped__.__globals__, "_sm", lambda _: 75)
    with pytest.raises(LimitError, match="bf16 tensor cores need sm_80"):
        launchers.kernel.__wrapped__(Tiling(), 64, torch.bfloat16)


@pytest.mark.heavy
@pytest.mark.parametrize("sm", hardware.GENERATIONS)
def test_every_generation_holds_two_blocks_of_its_tiling(sm):
    tiling = launchers.tiling_for(128, sm)
    name = f"mma_attention<{tiling.in_cpp('half', 128)}>"
    kernel = load("attention/mma.cuh", arch=f"sm_{sm}")[name]
    fit = hardware.occupancy(sm, tiling.threads, kernel.registers, tiling.shared_bytes(128))
    assert fit.blocks >= 2 and kernel.spills <= 64
    assert ("cp.async" in kernel.ptx) == (sm >= 80)


def test_the_exponentials_lie_between_the_waits_for_the_two_products():
    kernel = launchers.kernel(Schedule(), 128)
    between = kernel.sass.partition("gsb0, 0x1")[2].partition("gsb0, 0x0")[0]
    assert between.count("MUFU.EX2") >= 56 and not kernel.spills  # of a thread's 64


@pytest.mark.gpu
@each_function
def test_no_shape_hangs_and_the_bits_repeat(function):
    rng = random.Random(0)
    for _ in range(40):
        shape = rng.randint(1, 3), rng.randint(1, 40), rng.randint(1, 900), rng.choice([64, 128])
        check(function, inputs(shape), causal=rng.random() < 0.5)
    check(function, inputs((70_000, 1, 3, 64)), causal=True)
    qkv = inputs((2, 16, 3000, 128))
    first = function(*qkv, True)
    assert all(torch.equal(function(*qkv, True), first) for _ in range(100))


@pytest.mark.gpu
def test_clean_under_compute_sanitizer(sanitize):
    report = sanitize("""
import torch
from helpers import load
launchers = load("attention/attention.py")
for shape in [(1, 2, 1, 128), (1, 2, 300, 128), (1, 2, 300, 64)]:
    q, k, v = (torch.randn(shape).half().cuda() for _ in range(3))
    for causal in (False, True):
        launchers.attention_mma(q, k, v, causal), launchers.attention_best(q, k, v, causal)
""")
    assert " 0 errors" in report, report
