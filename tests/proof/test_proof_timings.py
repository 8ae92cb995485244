import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from warplab import proof
from warplab.proof import family as family_module
from warplab.proof import timings

FAMILIES = proof.families()


@pytest.mark.parametrize("card", ["H100", "H200"])
def test_the_stored_timings_are_fresh(card):
    stored = timings.read(card)
    assert {(t.split, t.family, t.fingerprint) for t in stored} == {
        (family.split, family.name, family.fingerprint) for family in FAMILIES
    }, f"On an {card}, run: python -m warplab.benches.proof warplab/proof/timings/{card}.json"
    assert set(Counter(t.family for t in stored).values()) <= {3, 4, 5, 6}


def test_a_fingerprint_follows_the_code_the_launches_and_the_size(tmp_path, monkeypatch):
    axpy = next(family for family in FAMILIES if family.name == "axpy")
    before, text = axpy.fingerprint, axpy.path.read_text()

    def other_launches(lib, draw, n): ...

    other_launches.__name__ = "axpy"
    assert replace(axpy, make=other_launches).fingerprint != before
    assert replace(axpy, size=axpy.size // 2).fingerprint != before
    monkeypatch.setattr(family_module, "KERNELS", tmp_path)
    axpy.path.write_text(f"// A comment.\n{text}")
    assert axpy.fingerprint == before
    axpy.path.write_text(text.replace("i < n", "i != n"))
    assert axpy.fingerprint != before


def test_the_halves_alternate_by_name_within_each_bound():
    for bound in {family.bound for family in FAMILIES}:
        splits = [family.split for family in FAMILIES if family.bound == bound]
        assert splits == [*proof.SPLITS] * (len(splits) // 2), bound


@pytest.mark.heavy
def test_asking_for_the_tuning_half_imports_none_of_the_other():
    program = "import sys, warplab.proof as p; p.families('tuning'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "warplab.proof.tuning.memory" in imported
    assert "held_out" not in imported


def test_timings_are_read_as_written_and_by_half(tmp_path):
    written = [timings.Timing(split, "f", "v", "0", 1.5, 0.01) for split in proof.SPLITS]
    path = tmp_path / "T4.json"
    timings.write(path, written, card="Tesla T4")
    assert timings.read("T4", folder=tmp_path) == written
    assert timings.read("T4", "tuning", tmp_path) == written[:1]
    with pytest.raises(ValueError, match="not 'held out'"):
        timings.read("T4", "held out", tmp_path)
    with pytest.raises(ValueError, match=r"'A100', only for \['T4'\]"):
        timings.read("A100", folder=tmp_path)
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(ValueError, match="not version 1"):
        timings.read("T4", folder=tmp_path)
