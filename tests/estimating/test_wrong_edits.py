"""Mistakes that kind inputs and round sizes hide. The cell that times one must say it is wrong."""

import pytest

from helpers.modes import Mode
from tests.estimating.test_edited_lessons import LESSONS, edited
from warplab.running import run_notebook

SOFTMAX, NINETOOTHED = "04_tilelang_softmax", "05_ninetoothed_gemm"
HOPPER, REDUCE, ATTENTION = "06_hopper_pipeline", "08_reduce", "09_attention"
FROM_MINUS_INFINITY = "fill(peak, T.min_value(T.float32))", "fill(peak, -T.infinity(T.float32))"
# The lesson, the edit, the cells that set up, the cell that times, and what that must say.
MISTAKES = {
    "a softmax that overflows": (
        SOFTMAX,
        ("cell", "terms = (x - peak).exp()", "terms = x.exp()"),
        ["def stable_softmax("],
        "timings.against_a_copy(",
        "FAIL",
    ),
    "a softmax padded with 0": (
        SOFTMAX,
        ("softmax/solution.py", "{A: -T.infinity(T.float32)}", "{A: 0}"),
        ["def lse_softmax(", "solution = load("],
        "def tile_sizes(",
        "FAIL",
    ),
    "a peak that starts at -inf": (
        SOFTMAX,
        ("softmax/solution.py", *FROM_MINUS_INFINITY),
        ["def lse_softmax(", "solution = load("],
        "def tile_sizes(",
        "start is masked",
    ),
    "a split row's peak that starts at -inf": (
        SOFTMAX,
        ("softmax/tuned.py", *FROM_MINUS_INFINITY),
        [],
        "timings.by_width()",
        "split_rows is wrong",
    ),
    "a peak that starts at 0": (
        SOFTMAX,
        ("softmax/tuned.py", "T.fill(peak, T.min_value(T.float32))", "T.fill(peak, 0)"),
        [],
        "timings.by_width()",
        "tuned is wrong",
    ),
    "a GEMM padded with 1": (
        NINETOOTHED,
        ("nt_gemm/ninetoothed_gemm.py", "other=0", "other=1"),
        [],
        "def tiles(",
        "wrong product",
    ),
    "a GEMM whose sum is rounded at every step": (
        NINETOOTHED,
        (
            "nt_gemm/ninetoothed_gemm.py",
            "accumulator += ntl.dot(lhs[k], rhs[k])",
            "accumulator = (accumulator + ntl.dot(lhs[k], rhs[k])).to(ntl.float16).to(ntl.float32)",
        ),
        [],
        "def tiles(",
        "4096, the kernel gives a wrong product",
    ),
    "a persistent GEMM that forgets its sum": (
        NINETOOTHED,
        ("nt_gemm/tuned.py", "ntl.dot(a, b, accumulator)", "ntl.dot(a, b)"),
        ["tuned = load("],
        '"nt_gemm-sweep"',
        "nt_gemm_tuned gives a wrong product",
    ),
    "a K whose spare steps are dropped": (
        HOPPER,
        ("hopper/fitted_tiles.cuh", "spare = steps % parts", "spare = 0"),
        ["def check(", "def against_cublas(", '"hopper-final"'],
        "def sawtooth(",
        "is wrong on the emulator",
    ),
    "a cluster's softmax padded with 0": (
        HOPPER,
        ("hopper/softmax.cuh", "value = -INFINITY;", "value = 0;"),
        ["def check(", "def check_softmax("],
        "def one_row_many_sms(",
        "is wrong on the emulator",
    ),
    "a cluster's softmax of the first row alone": (
        HOPPER,
        ("hopper/softmax.cuh", "size_t row = ", "size_t row = 0 * "),
        ["def check(", "def check_softmax("],
        "def one_row_many_sms(",
        "is wrong on the emulator",
    ),
    "sums that all go to one place": (
        REDUCE,
        [("cell", "blockIdx.x % ways * apart", "0"), ("cell", "(ways=1,", "(ways=32,")],
        ["%%cuda atomics", "def timed(", "%%cuda spread"],
        "def contention(",
        "FAIL",
    ),
    "a sum in an int": (
        REDUCE,
        ("reduce/total.cu", "float sum = 0", "int sum = 0"),
        ["%%cuda atomics", "%%cuda shuffled", "def timed(", "finished = load("],
        "def time_total(",
        "FAIL",
    ),
    "a histogram that drops lone values": (
        REDUCE,
        ("cell", "ours[t] > 0", "ours[t] > 1"),
        ["%%cuda histograms"],
        "def histogram(",
        "FAIL for privatised",
    ),
    "a peak that forgets the tiles before": (
        ATTENTION,
        ("cell", "float top = peak[r];", "float top = -INFINITY;"),
        ["%%cuda whole"],
        "timings.of_whole(",
        "whole is wrong",
    ),
    "every head with the first one's keys": (
        ATTENTION,
        ("cell", "k += blockIdx.y * keys * D, v += blockIdx.y * keys * D;", ""),
        ["%%cuda whole"],
        "timings.of_whole(",
        "whole is wrong",
    ),
}


@pytest.mark.heavy
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_timing_says_that_its_kernel_is_wrong(mistake, course, monkeypatch):
    lesson, edit, setting_up, timing, words = MISTAKES[mistake]
    edits = edit if isinstance(edit, list) else [edit]
    monkeypatch.setitem(LESSONS, lesson, (edits, setting_up, [timing]))
    notebook, path = edited(lesson, course)
    notebook.cells[-1].metadata["tags"] = ["raises-exception"]
    done = run_notebook(notebook, path, Mode.STATIC, {"WARPLAB_DEVICE": "cpu"})
    last = done.cells[-1].outputs[-1]
    assert words in (last.get("evalue") or last.data["text/plain"])
