import json

import pytest
import torch
from nbformat.v4 import new_code_cell, new_notebook

from helpers import devices
from helpers.course import recordings, running
from helpers.course.fingerprints import fingerprint
from warplab.cli import main

KERNEL = "__global__ void f() {}"
EXPERIMENT = f"""
from helpers import experiment, measure
from helpers.pictures.style import Picture

def draw(n):
    measure("test", {KERNEL!r}, {{"n": n}}, lambda: n)
    return Picture()

experiment(draw, n=[1, 2, 3], record="all")
"""


def lesson(course, *cells):
    path = course / "notebooks/01_test.ipynb"
    running.write_notebook(new_notebook(cells=[*map(new_code_cell, cells)]), path)
    return path


def test_record_check_lists_what_is_missing_or_stale(course, capsys):
    lesson(course, EXPERIMENT)
    stored = [
        recordings.Recording({"n": n}, source, "card", "580", {}, "2026-01-02", n)
        for n, source in [(1, fingerprint(KERNEL)), (2, "another kernel")]
    ]
    recordings.update(course / "recordings/test.json", bool, *stored)
    assert main(["record", "--check"]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "01_test.ipynb: 1 fresh, 1 stale, 1 missing.",
        '  stale: test {"n": 2}',
        '  missing: test {"n": 3}',
    ]


@pytest.mark.gpu
def test_record_stores_what_is_asked_for_and_drops_the_rest(course):
    lesson(course, EXPERIMENT)
    file = course / "recordings/test.json"
    recordings.update(file, bool, recordings.Recording({"n": 2}, "old", "", "", {}, "", 0))
    assert main(["record", "1"]) == 0
    assert [entry["value"] for entry in json.loads(file.read_text())["recordings"]] == [1, 2, 3]


def test_run_saves_outputs_or_names_the_failing_cell(course, capsys):
    path = lesson(course, "6 * 7")
    assert main(["run", "1", "--save"]) == 0
    assert running.read_notebook(path).cells[0].outputs[0].data["text/plain"] == "42"
    before = lesson(course, "x = 0", "1 / x").read_bytes()
    assert main(["run", str(path), "--save"]) == 1
    assert "01_test.ipynb, cell 2 (`1 / x`) failed. ZeroDivisionError" in capsys.readouterr().err
    assert path.read_bytes() == before


def test_a_number_that_two_lessons_have_chooses_neither(course, capsys):
    path = lesson(course, "6 * 7")
    path.with_stem("01_mine").write_bytes(path.read_bytes())
    assert main(["run", "1"]) == 1
    assert "01_mine and 01_test have the same number" in capsys.readouterr().err
    assert running.find_lesson("01_test") == path


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "99"], "The lessons are"),
        (["run", __file__], "is not a notebook"),
        (["record"], "needs an NVIDIA GPU"),
        (["bench", "nothing"], "hgemm"),
        (["bench", "hgemm"], "needs an NVIDIA GPU"),
        (["profile", "nothing"], "swizzle"),
        (["profile", "A3", "--size", "7"], "multiple of 8"),
        (["profile", "A3"], "needs an NVIDIA GPU"),
    ],
)
def test_a_command_that_cannot_run_says_why(monkeypatch, capsys, arguments, words):
    monkeypatch.setattr(devices, "device", torch.device("cpu"))
    assert main(arguments) == 1
    assert words in capsys.readouterr().err
