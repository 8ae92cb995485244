"""Calibration files, and the command that writes them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import devices, estimate, load
from helpers.estimating import cards
from ptxemu.model.card import Card
from warplab import calibration
from warplab.cli import main

H100 = cards.find("H100")


@pytest.fixture
def folder(course, monkeypatch):
    """The cards/ of a learner's course, seen from its notebooks/."""
    (course / "cards").mkdir()
    monkeypatch.chdir(course / "notebooks")
    return course / "cards"


def test_an_own_card_is_found_by_name_and_labelled_as_untested(folder):
    (folder / "Slow.json").write_text(replace(H100, name="Slow", mhz=H100.mhz / 2).to_json())
    launch = {"it": load("__global__ void nothing() {}").nothing[1000, 32]}
    slow = estimate(launch, card="slow")
    assert slow.ms("it") == pytest.approx(2 * estimate(launch, card="H100").ms("it"))
    assert "Estimated for the Slow" in slow.label and "on the H100 and H200" in slow.label


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "format version 2"),
        ({"format": "other"}, "not a card's calibration"),
        ({"extra": 1}, "missing or unknown: extra"),
        ({"mhz": "fast"}, "mhz must hold a number"),
        ({"mhz": 0}, "mhz must hold a number above zero"),
        ({"sms": 1.5}, "sms must hold a whole number"),
        ({"atomic": [1]}, "atomic must hold a number"),
        ({"name": None}, "name must hold text"),
        ({"barrier": [[1, float("nan")]]}, "barrier must hold pairs"),
        ({"barrier": []}, "barrier must hold pairs"),
        ({"link": {"read_line": 1}}, "link must hold .* each of read_line, read_sector"),
    ],
)
def test_a_damaged_file_is_named(folder, change, words):
    (folder / "H100.json").write_text(json.dumps(json.loads(H100.to_json()) | change))
    with pytest.raises(ValueError, match=f"cards/H100.json cannot be used: .*{words}"):
        cards.find("H100")


@pytest.mark.parametrize("name", ["H100", "H200"])
def test_a_shipped_file_is_as_the_command_wrote_it(name):
    text = (cards.SHIPPED / f"{name}.json").read_text()
    card = Card.from_json(text)
    assert card.to_json() == text and cards.short_name(card.device) == card.name == name


def test_the_command_writes_into_the_course_and_overwrites_only_if_told(
    folder, monkeypatch, capsys
):
    monkeypatch.setattr(devices, "require_gpu", lambda _: None)
    monkeypatch.setattr(devices, "card_name", lambda: "NVIDIA GeForce RTX 4090")
    monkeypatch.setattr(calibration, "calibrate", lambda name: replace(H100, name=name))
    assert main(["calibrate"]) == 0
    assert cards.find("RTX-4090").name == "RTX-4090"
    assert main(["calibrate"]) == 1 and "--force" in capsys.readouterr().err
    assert main(["calibrate", "--force"]) == 0
    assert main(["calibrate", "--name", "../up"]) == 1 and "letters" in capsys.readouterr().err


def test_the_command_needs_a_gpu(folder, monkeypatch, capsys):
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    assert main(["calibrate"]) == 1 and "needs an NVIDIA GPU" in capsys.readouterr().err


@pytest.mark.heavy
@pytest.mark.parametrize("arch", ["sm_75", "sm_89", "sm_120"])
def test_the_probes_compile_for_other_cards(arch):
    probes = load(Path(calibration.__file__).with_name("probes.cu"), arch=arch)
    assert "HMMA" in probes["pipe<tensor, 8>"].sass


@pytest.mark.gpu
def test_a_calibration_is_whole():
    card = calibration.calibrate("here")
    assert Card.from_json(card.to_json()) == card
    assert card.shared_latency < card.l2_latency < card.dram_latency[0][1]
