import pytest

from helpers import LimitError, load, trace
from helpers.tracing import wavefronts

stopwatch = load("banks/stopwatch.py")
DEALT = [16 * (lane % 4 * 8 + lane // 4) for lane in range(32)]


# It reads shared memory that it never wrote, on purpose: only the time is used.
@pytest.mark.filterwarnings("ignore:.*shared array `memory`.*no thread has written")
@pytest.mark.parametrize(
    ("op", "size", "offsets"),
    [
        ("load", 4, [8 * lane for lane in range(20)] + [-1] * 12),
        ("load", 16, DEALT),
        ("store", 8, [8 * lane for lane in range(32)]),
        ("ldmatrix", 16, DEALT),
    ],
)
def test_the_stopwatch_repeats_the_very_request_that_it_is_given(op, size, offsets, monkeypatch):
    stopped = load(
        '#define clock64() 0\n#include "banks/stopwatch.cu"'
    )  # the emulator has no clock
    monkeypatch.setattr(stopwatch, "kernel", lambda *_: stopped[f"stopwatch<Op::{op}, {size}>"])
    with trace() as t:
        stopwatch.run(op, size, offsets, warps=1, rounds=2)
    requests = 2 * stopwatch.REPEATS
    assert t.shared_requests == requests
    assert t.shared_wavefronts == requests * wavefronts(offsets, size, op)


@pytest.mark.parametrize(
    ("op", "size", "offsets", "words"),
    [
        ("load", 2, [0] * 32, "not a 2-byte load"),
        ("load", 8, [4] * 32, "multiple of 8"),
        ("load", 4, [-1] * 32, "not all"),
        ("ldmatrix", 16, [0] * 31 + [-1], "for ldmatrix none"),
    ],
)
def test_a_request_that_would_fault_is_refused(op, size, offsets, words):
    with pytest.raises(LimitError, match=words):
        stopwatch.run(op, size, offsets, warps=1, rounds=1)
