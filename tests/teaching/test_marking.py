"""Under the real nbgrader, no exercise costs another its points, and marks are repeatable."""

import csv
import re
import subprocess
import sys

import pytest

from tests.export.samples import code, notebook
from tests.teaching.steps import Terminal
from warplab import running

CHECK = """\
import random, numpy, torch
from helpers import NeedsGPU, device
from warplab.checking import exercise, require

@exercise("mine/any")
def judge(answer):
    require(answer() == 1 and device.type == "cpu", "No.")
    return f"Drew {random.random()} {numpy.random.rand()} {torch.rand(1).item()} {hash('a')}."
"""
# Each exercise's attempt, and what its test must say.
ATTEMPTS = {
    "first": ("return 1", "Passed"),
    "loops": ("while True: print('more')", "stopped after 2 CPU seconds"),
    "deaf": ("sum(__import__('itertools').count())", "stopped after 2 CPU seconds"),
    "crashes": ("__import__('ctypes').string_at(0)", "Segmentation fault"),
    "exits": ("raise SystemExit", "SystemExit"),
    "greedy": ("bytearray(2**34)", "MemoryError"),
    "skipped": ("raise NeedsGPU('No card.')", "Skipped"),
    "unfinished": ("return 1\nwhile True: pass", "Passed"),
    "warns": ("print('Mind!', file=__import__('sys').stderr); return 1", "Passed"),
    "last": ("return 1\nrandom.seed(); torch.seed(); numpy.random.seed()", "Passed"),
}


@pytest.mark.heavy
def test_one_bad_exercise_costs_only_its_own_points(export):
    cells = [code(CHECK)]
    for name in ATTEMPTS:
        cells += [code(f"{name} = ...", tags=[f"exercise:{name}"]), code(f"judge({name})")]
    export(export.save(notebook(*cells)), "--format=nbgrader", "--no-run")
    with (export.out / "nbgrader_config.py").open("a") as config:
        config.write("c.Execute.timeout = 300")  # for a busy machine
    terminal = Terminal(export.out, WARPLAB_GRADING_SECONDS="2", WARPLAB_DEVICE="cuda")
    terminal("nbgrader generate_assignment mine")

    work = running.read_notebook(export.out / "release/mine/mine.ipynb")
    for cell in work.cells:
        name = cell.metadata.nbgrader.grade_id
        if name in ATTEMPTS:
            cell.source = f"def {name}():\n    {ATTEMPTS[name][0]}"
        elif name == "loops-check":
            cell.source = "pass"  # nbgrader puts it back
    running.write_notebook(work, export.out / "submitted/one/mine/mine.ipynb")
    terminal("nbgrader autograde mine\nnbgrader export")

    graded = running.read_notebook(export.out / "autograded/one/mine/mine.ipynb")
    said = {cell.metadata.nbgrader.grade_id: str(cell.outputs) for cell in graded.cells}
    for name, (_, words) in ATTEMPTS.items():
        assert words in said[f"{name}-check"]
    assert "stopped after 2 CPU seconds" in said["unfinished"]
    [drawn] = set(re.findall(r"Drew [\d. e-]+", str(said)))
    seeded = ["env", "PYTHONHASHSEED=0", sys.executable, "-c", "print(hash('a'))"]
    assert subprocess.check_output(seeded, text=True).strip() in drawn
    [row] = csv.DictReader((export.out / "grades.csv").read_text().splitlines())
    assert (float(row["score"]), float(row["max_score"])) == (4, 10)
