"""Triton on a mock of a GPU whose host cannot build its launcher."""

import pytest
import torch

from helpers import NeedsGPU, diff, dsl, load
from helpers.dsl import triton_fallback
from helpers.timing import turns
from warplab.diagnosis import trials


@pytest.fixture
def adapter(monkeypatch, tmp_path):
    dsl.install_for("import triton")
    from helpers.dsl import triton_adapter

    def no_driver(_):
        raise FileNotFoundError("gcc")

    monkeypatch.setattr(triton_adapter.DriverConfig, "active", property(no_driver))
    monkeypatch.setattr(triton_adapter, "gpu_for", lambda *_: 0)
    monkeypatch.setattr(triton_fallback, "problem", None)
    monkeypatch.setattr("helpers.devices.require_gpu", lambda what: None)
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    monkeypatch.setenv("WARPLAB_TURNS", str(tmp_path))
    return triton_adapter


def doubled(language, size=trials.SIZE):
    x, y = torch.randn(2, size)
    load(trials.SAMPLES / f"in_{language}.py").double(x, y)
    return diff(y, 2 * x)


@pytest.mark.parametrize("language", ["triton", "ninetoothed"])
def test_small_launches_are_emulated_after_one_note(adapter, capsys, language):
    assert doubled(language) and doubled(language)
    assert capsys.readouterr().err.count("build-essential") == 1


def test_nothing_large_or_timed_is_emulated(adapter):
    refused = pytest.raises(NeedsGPU, match=r"cannot launch on this GPU.*build-essential")
    with refused:
        doubled("triton", triton_fallback.MOST_ELEMENTS + 1)
    with refused, turns.turn_on("a-card"):
        doubled("triton")
    with refused:
        adapter.driver.active.get_benchmarker()


def test_a_timing_is_refused_before_any_launch(adapter):
    with pytest.raises(NeedsGPU, match="build-essential"):
        adapter.require_gpu("Timing")


def test_doctor_does_not_take_the_emulator_for_the_gpu(adapter):
    with pytest.raises(SystemExit, match="cannot launch on this GPU"):
        trials.main("triton")


def test_another_cause_is_not_hidden(adapter, monkeypatch):
    monkeypatch.setattr("helpers.cuda.host.c_problem", lambda: None)
    for fails in (lambda: doubled("triton"), lambda: adapter.driver.active):
        with pytest.raises(FileNotFoundError, match="gcc"):
            fails()


def test_lesson_5_leaves_its_timings_to_the_recordings(adapter, monkeypatch):
    from warplab.lessons.nt_gemm import timings

    monkeypatch.setattr("helpers.devices.sm_of", lambda _: 90)
    with pytest.raises(NeedsGPU, match="build-essential"):
        timings.sweep({}, [8])
