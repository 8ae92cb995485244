"""ncu is optional: however it fails, a lesson goes on."""

import pytest

from helpers import NeedsGPU, devices, measure
from helpers.timing import turns
from tests.tools import fake_program
from warplab import profiling


@pytest.fixture
def ncu(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(turns, "card_in_use", lambda: "card")
    monkeypatch.setenv("WARPLAB_TURNS", str(tmp_path))
    monkeypatch.setattr(profiling, "find_program", lambda _: str(tmp_path / "ncu"))
    return tmp_path / "ncu"


def profile():
    return profiling.profile("", [], "f", ["a"])


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo '==ERROR== ERR_NVGPUCTRPERM'; exit 1", "no permission"),
        ("echo '==ERROR== Not supported on device 0.'; exit 1", "counters: Not supported on"),
        ("echo '==WARNING== No kernels were profiled.'", "No kernels were profiled."),
        ("printf 'first\\nbad \\377 bytes\\n' >&2; exit 127", "counters: bad � bytes."),
        ("kill -9 $$", "it gave no reason"),
    ],
)
def test_when_ncu_fails_a_measurement_says_why_on_one_line(ncu, script, words):
    fake_program(ncu, script)
    taken = measure("counters", "__global__ void f() {}", {}, profile)
    assert not taken.live and words in taken.label and "\n" not in taken.label


def test_an_ncu_for_another_machine_or_one_that_hangs(ncu, monkeypatch):
    fake_program(ncu, "sleep 500")
    monkeypatch.setattr(profiling, "LONGEST_SECONDS", 0.1)
    with pytest.raises(NeedsGPU, match="was stopped after"):
        profile()
    ncu.write_bytes(b"\x7fELF for another machine")
    with pytest.raises(NeedsGPU, match="does not run: Exec format error"):
        profile()
    assert [path.name for path in ncu.parent.iterdir()] == ["ncu"]  # no turn is held


def test_ncus_report_is_read():
    text = '==PROF== Connected\n"ID","a","b","c"\n"","byte","%",""\n"0","1,024","7.5","n/a"\n'
    assert profiling.read_report(text, ["a", "b", "c", "d"]) == [{"a": 1024, "b": 7.5}]
