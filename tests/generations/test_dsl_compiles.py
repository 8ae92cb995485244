"""The Triton, NineToothed and TileLang kernels of lessons 4, 5 and 9, compiled for each generation
at the settings that the lesson chooses there, and held to its limits."""

import linecache
import math
from functools import cache, partial

import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget

from helpers import dsl, hardware, load
from helpers.dsl.tilelang_kernel import TileKernel
from tests.generations.cards import assert_fits, cells_and_answers, each_card, turn_of
from warplab.lessons.nt_gemm import counts, languages, timings
from warplab.lessons.softmax import timings as softmax_timings

pytestmark = pytest.mark.heavy

MARKS = ("@tilelang.jit", "@triton.jit", "ninetoothed.make(")


@cache
def defined_in(lesson):
    """The names of the lesson's cells that define kernels. An answer replaces its stub, and a
    challenge's starting kernel, which is timed too, is kept as `start`."""
    cells = list(cells_and_answers(lesson))
    setup = cells[0][1].replace("%load_ext helpers", "")
    dsl.install_for(setup)
    names = {"__name__": "__main__"}
    exec(setup, names)
    for number, (exercise, text) in enumerate(cells):
        if any(mark in text for mark in MARKS):
            if exercise == "faster":
                names["start"] = names.get("log_softmax") or names["make_gated"]
            file = f"<lesson {lesson}, cell {number}>"
            linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
            exec(compile(text, file, "exec"), names)
    return names


def kernels_among(names):
    return {name for name, value in names.items() if dsl.python_function(value) is not None}


def assert_tilelang_fits(sm, kernel, **sizes):
    program = kernel.compile(**sizes).program(f"sm_{sm}{'a' * (sm >= 90)}")  # as TileLang asks
    for launch, image in zip(program.lowered.launches, program.images, strict=True):
        used, threads = image.resources, math.prod(launch["block"])
        assert_fits(
            sm, image.symbol, threads, used.registers, launch["shared"] + used.static_shared
        )
    return program


@pytest.fixture
def only_for_that_card(monkeypatch):
    monkeypatch.setattr(TileKernel, "prepare", lambda _: None)


@each_card
def test_lesson_4(sm, only_for_that_card):
    names, tuned = defined_in(4), load("softmax/tuned.py")
    sizes = {
        "row_max": {"N": 10, "M": 220},
        "row_min": {"N": 10, "M": 220},
        "lse_softmax": {"N": 128, "M": 128},
        "mended_softmax": {"N": 128, "M": 128},
        "one_read": {"N": 4, "M": 4000, "BLOCK_M": 4096},
        "causal_softmax": {"N": 100, "M": 100, "BLOCK_M": 128},
        "start": {"N": 4096, "M": 4096},
        "log_softmax": {"N": 4096, "M": 4096},
    }
    assert kernels_among(names) == set(sizes)
    # Each of these pairs is a kernel, and an exercise's rewriting of it.
    pairs = [("row_max", "row_min"), ("lse_softmax", "mended_softmax")]
    answers = ("one_read", "causal_softmax", "start", "log_softmax")
    for group in [*pairs, answers]:
        for name in turn_of(sm, group, every=len(group)):
            assert_tilelang_fits(sm, names[name], **sizes[name])
    n, m = softmax_timings.large()
    fullest = {"BLOCK_N": 4, "BLOCK_M": 4096, "threads": 128}  # of the sliders' settings
    assert_tilelang_fits(sm, load("softmax/solution.py").tl_softmax, N=n, M=m, **fullest)
    for width in (32768 if sm == 90 else 50257, 131072):  # the fullest block, and a split row
        plan = tuned.choose(width, clusters=sm == 90)
        assert_tilelang_fits(
            sm, tuned.whole_rows if plan.parts == 1 else tuned.split_rows, plan=plan
        )


@pytest.fixture
def build(sm, monkeypatch):
    """Compiles for that card the Triton kernel that a function would launch."""
    run, launched = triton.JITFunction.run, []

    def note(kernel, *arguments, **options):
        launched.append(run(kernel, *arguments, **options | {"warmup": True}))

    def for_that_card(launch, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(triton.JITFunction, "run", note)
            launch(*arguments)
        made = launched.pop()
        options = {"num_warps": made.metadata.num_warps, "num_stages": made.metadata.num_stages}
        return triton.compile(made.src, GPUTarget("cuda", sm, hardware.WARP), options)

    defined_in(5)  # which installs the adapter, around `run`
    run = triton.JITFunction.run
    return for_that_card


def assert_triton_fits(sm, code):
    registers, _ = counts.registers_of(code.asm["cubin"])
    threads = code.metadata.num_warps * hardware.WARP
    assert_fits(sm, code.name, threads, registers, code.metadata.shared)


def halves(*shape):
    return torch.empty(shape, dtype=torch.half)


def instruction_on(sm):
    return {75: "no tensor cores", 90: "wgmma", 100: "tcgen05"}.get(sm, "mma.sync")


@each_card
def test_lesson_5s_small_kernels(sm, build):
    names, square, vector = defined_in(5), halves(128, 128), torch.empty(10)
    arguments = {
        "triton_add": [vector, vector, vector, 10],
        "add": [vector] * 3,
        "row_max": [square.float(), torch.empty(128, 1)],
        "linear_relu": [square, square, square[0], square],
        "batched": [halves(2, 128, 128)] * 3,
    }
    assert kernels_among(names) == set(arguments)
    for name in ["triton_add", "add", *turn_of(sm, ["row_max", "linear_relu", "batched"], every=3)]:
        kernel = names[name][(3,)] if name == "triton_add" else names[name]
        assert_triton_fits(sm, build(kernel, *arguments[name]))
    default = build(names["gemm"].nt_gemm, square, square)
    assert_triton_fits(sm, default)
    assert timings.multiply_instruction(default.asm["ptx"]) == instruction_on(sm)
    assert timings.has_tensor_cores(sm) == (instruction_on(sm) != "no tensor cores")


timed_cards = pytest.mark.parametrize(
    "sm", [*filter(timings.has_tensor_cores, hardware.GENERATIONS)], ids=lambda sm: f"sm_{sm}"
)


@timed_cards
def test_what_lesson_5_times(sm, build):
    names, tuned, large = defined_in(5), load("nt_gemm/tuned.py"), halves(4096, 4096)
    for make in [names["make_gated"], *turn_of(sm, [names["start"]], every=3)]:
        assert_triton_fits(sm, build(make(), large, large, large, large))
    # Section 6's sliders start at the first, and its tour goes to the second.
    for block_n in turn_of(sm, [128, 256], every=3):
        kernel = names["gemm"].make_kernel(128, block_n, 64, 8, 3)
        assert_triton_fits(sm, build(kernel, large, large, large))
    sms = {80: 108, 86: 28, 89: 24, 90: 132, 100: 148, 120: 170}[sm]
    card = tuned.Card(sms, hardware.generation(sm).shared_per_block)
    for side in turn_of(sm, [256, 4096, 1024], every=3):
        matrix = halves(side, side)
        assert_triton_fits(sm, build(tuned.choose_kernel(side, side, side, card), *[matrix] * 3))


@timed_cards
def test_lesson_9s_triton(sm, build):
    names, x = defined_in(9), halves(1, 1, 256, 64)
    more = {"flash": [], "causal": [], "windowed": [80]}
    assert kernels_among(names) == set(more)
    for name in turn_of(sm, more, every=3):
        launch = partial(names[name][4, 1], D=64, BM=64, BN=64, num_stages=2)
        assert_triton_fits(sm, code := build(launch, x, x, x, x, 256, *more[name]))
        assert timings.multiply_instruction(code.asm["ptx"]) == instruction_on(sm)


@timed_cards
def test_the_four_languages_are_timed_with_the_same_tiles_or_not_at_all(
    sm, build, only_for_that_card
):
    four, large = languages.contenders(), halves(4096, 4096)
    sizes = dict(zip(["BM", "BN", "BK"], languages.TILES, strict=True), M=4096, N=4096, K=4096)
    best = load("ablation/hgemm.py").BEST
    if not languages.has_room(sm):
        assert best.fitted(sm) != best
        return
    assert best.fitted(sm) == best and (best.bm, best.bn, best.bk) == languages.TILES
    assert_triton_fits(sm, code := build(four["Triton"].gemm, large, large))
    assert timings.multiply_instruction(code.asm["ptx"]) == instruction_on(sm)
    program = assert_tilelang_fits(sm, four["TileLang"].kernel, **sizes)
    of_cuda, of_ptx = map(timings.multiply_instruction, (program.cuda, program.images[0].build.ptx))
    assert of_cuda == of_ptx == ("wgmma" if sm == 90 else "mma.sync")
