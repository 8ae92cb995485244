"""What lessons 3 and 5 choose and say on each card. Nothing here needs the card."""

import pytest
import torch

from helpers import CompileError, LimitError, NeedsGPU, devices, diff, load
from helpers.timing.measurement import Measurement
from helpers.timing.results import Benchmark
from tests.generations.cards import each_card, lesson_3_variants
from warplab.checking import challenges
from warplab.checking.challenges import Challenge
from warplab.lessons.hgemm import challenge, fitting
from warplab.lessons.nt_gemm import timings

gemm = load("ablation/hgemm.py")
LIVE = Measurement("a timing", "Measured live.", live=True)
KEY = "a-name", [], {}


@pytest.fixture
def on(monkeypatch):
    """Pretends to be on that generation, and gives the list that its notes go to."""

    def card(sm):
        notes = []
        monkeypatch.setattr(fitting, "sm_here", lambda: sm)
        monkeypatch.setattr(fitting, "display", lambda note: notes.append(note.text))
        return notes

    return card


@pytest.fixture
def recorded(monkeypatch):
    def of(**ms):
        times = Benchmark({name: [one] * 9 for name, one in ms.items()}, next(iter(ms)), "H200")
        monkeypatch.setattr(fitting, "measure", lambda *_: Measurement(times, " Recorded there."))

    return of


@each_card
def test_each_variant_changes_one_factor_and_the_one_that_it_names(sm, on):
    on(sm)
    asked = lesson_3_variants()
    here = fitting.together(asked)
    assert set(asked) - set(here) == ({"no cp.async", "2 stages"} if sm == 75 else set())
    for label in [*here][1:]:
        here[label].check_card(torch.float16, sm)
        (change,) = fitting.changes(here["best"], here[label]).items()
        assert [change] == [*fitting.changes(asked["best"], asked[label]).items()]


@each_card
def test_the_four_cases_differ_only_in_their_two_factors(sm, on):
    on(sm)
    here = fitting.together(gemm.ABLATION)
    changed = [set(fitting.changes(here["A1"], config)) for config in here.values()]
    assert changed == [set(), {"b"}, {"read", "b"}, {"read"}]
    assert here == {name: config.fitted(sm) for name, config in gemm.ABLATION.items()}


@each_card
def test_a_rung_changes_nothing_but_what_it_names(sm):
    rungs = [config.fitted(sm) for config in gemm.RUNGS.values()]
    for below, rung, named in zip(rungs, rungs[1:], [*gemm.CHANGES.values()][1:], strict=False):
        assert set(fitting.changes(below, rung)) <= set(named)


def test_a_twin_is_kept_and_a_variant_without_room_is_not(on):
    on(89)
    asked = {"best": gemm.BEST, "twin": gemm.BEST, "deep": gemm.BEST.but(bk=128)}
    assert [*fitting.together(asked)] == ["best", "twin"]


@pytest.mark.parametrize("sm", [80, 90, 100])
def test_a_card_with_room_gets_no_note(sm, on):
    notes = on(sm)
    fitting.tell_of_rungs(gemm.RUNGS, LIVE, KEY)
    fitting.tell_of_variants(lesson_3_variants(), LIVE, KEY)
    assert not notes


def test_a_gaming_card_is_told_of_its_smaller_tiles(on):
    notes = on(89)
    fitting.tell_of_rungs(gemm.RUNGS)
    fitting.tell_of_variants(lesson_3_variants(), LIVE, KEY)
    fitting.tell_of_variants(lesson_3_variants(), Measurement("a timing", "Recorded."), KEY)
    assert notes == [
        "From `big_tiles` on, the rungs have `bk=32`.",
        "The comparison starts from `bk=32`, so that it can run here.",
    ]


def test_what_a_t4_cannot_change_comes_from_the_recording(on, recorded):
    notes = on(75)
    recorded(ldmatrix=3, cp_async=2)
    fitting.tell_of_rungs(gemm.RUNGS, LIVE, KEY)
    assert "`cp_async` is the same kernel as the rung before it" in notes[0]
    assert notes[0].endswith("`cp_async` +50%. Recorded there.")
    fitting.tell_of_variants(lesson_3_variants(), LIVE, KEY)
    assert notes[1].endswith("There is no recording to stand in.")
    recorded(**{"best": 1, "no cp.async": 2, "2 stages": 1.25})
    fitting.tell_of_variants(lesson_3_variants(), LIVE, KEY)
    assert notes[2].endswith("`no cp.async` -50%, `2 stages` -20%. Recorded there.")


def test_a_setting_too_large_for_the_card_is_emulated_as_asked_and_not_timed(on):
    on(75)
    assert fitting.Choice(gemm.Config()).config == gemm.Config(copy="st_shared")
    choice = fitting.Choice(gemm.BEST)
    assert choice.config == gemm.BEST
    a, b, c = torch.randn(3, 16, 16).half()
    assert diff(choice.run(a, b, c), a.float() @ b.float())
    with pytest.raises(NeedsGPU, match=r"144 KiB.*sm_75.*64 KiB"):
        choice.on_the_card()
    with pytest.raises(LimitError, match="227 KiB"):
        fitting.Choice(gemm.BEST.but(bk=128))


@pytest.mark.parametrize(("card", "model"), [("H100 80GB HBM3", "H100"), ("RTX 4060", "H200")])
def test_a_diagnosis_for_another_card_says_so(monkeypatch, card, model):
    monkeypatch.setattr(devices, "card_name", lambda: f"NVIDIA {card}")
    fill = load("__global__ void fill(float* y) { y[blockIdx.x * 256 + threadIdx.x] = 1; }").fill
    y = torch.empty(2**22)
    said = challenges._diagnosis_here({"yours": lambda: fill[2**14, 256](y)})
    assert f"By the model of the {model}" in said
    assert ("warplab calibrate" in said) == (model not in card)


@pytest.mark.parametrize("error", [CompileError, LimitError, NeedsGPU])
def test_an_answer_that_the_card_cannot_run_is_estimated(monkeypatch, error):
    def refuse(*_):
        raise error("It needs sm_80.\n    the line")

    monkeypatch.setattr(Challenge, "_measured", refuse)
    monkeypatch.setattr(Challenge, "_estimated", lambda *_: (2.0, "Estimated."))
    report = "It could not be timed on this card. It needs sm_80. Estimated."
    assert challenge.CHALLENGE._on_this_card(None, None) == (2.0, report)


@pytest.mark.parametrize(
    "timing",
    [
        lambda: timings.time_kernel(None),
        lambda: timings.autotune(None, 512),
        lambda: timings.sweep({}, [8]),
    ],
)
def test_lesson_5_compiles_nothing_to_time_on_a_t4(monkeypatch, timing):
    monkeypatch.setattr("helpers.devices.require_gpu", lambda what: None)
    monkeypatch.setattr("helpers.devices.sm_of", lambda _: 75)
    with pytest.raises(NeedsGPU, match="tensor cores of an sm_75"):
        timing()


@pytest.mark.parametrize(
    ("code", "label"),
    [
        ("tcgen05.mma.cta_group::1.kind::f16 [%r1], %rd1;", "tcgen05"),
        ("wgmma.mma_async.sync.aligned.m64n256k16", "wgmma"),
        ("#include <wgmma.h>\ntl::mma_sync<half>(c, a, b);", "mma.sync"),
        ('.file 1 "/home/emma/gemma.py"\nfma.rn.f32 %r1, %r2, %r3, %r1;', "no tensor cores"),
    ],
)
def test_the_label_names_the_instruction(code, label):
    assert timings.multiply_instruction(code) == label
