"""Runs each lesson whole on the GPU: as it is, and with a T4's and an RTX 4060's limits imposed.

Its sliders go to both ends, and its shipped answers are judged. Each executed notebook is left in
pytest's folder (see --basetemp), to be read against its prose.
"""

import json

import pytest
from nbformat.v4 import new_code_cell

from helpers import devices, limits
from helpers.course.solutions import solution
from helpers.modes import Mode
from tests.lessons.test_lessons import STRICT, SWEEP, exercises, verdict_of
from warplab.running import find_lesson, lessons, read_notebook, run_notebook, write_notebook

pytestmark = [pytest.mark.gpu, pytest.mark.heavy]


@pytest.mark.parametrize("card", ["", "T4", "RTX-4060"], ids=lambda card: card or "as-it-is")
@pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)
def test_lesson_runs_whole(path, card, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPLAB_LIMITS", card)
    if card and limits.imposed().sm > devices.sm_of(devices.device):
        pytest.skip(f"this GPU is older than the {card}")
    texts = run_whole(path, tmp_path / f"{path.stem}-{card or 'as-it-is'}.ipynb")
    live = [text for text in texts if "Measured live" in text or "Measured on" in text]
    assert all(("limits imposed" in text) == bool(card) for text in live)


def test_lesson_5_goes_on_without_a_c_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    texts = run_whole(find_lesson("5"), tmp_path / "05-no-compiler.ipynb")
    assert sum("small Triton and NineToothed launches" in text for text in texts) == 1
    assert not [text for text in texts if "Measured live" in text or "Measured on" in text]


def run_whole(path, saved_as):
    """The text of each output."""
    notebook, judged = read_notebook(path), {}
    for name, check in list(exercises(notebook)):
        again = new_code_cell(check.source)
        notebook.cells += [new_code_cell(solution(f"{path.stem}/{name}").code), again]
        judged[again.id] = name
    notebook.cells.insert(0, new_code_cell(STRICT))
    notebook.cells.append(new_code_cell(f"{SWEEP}\n_sweep(None)"))
    for cell in notebook.cells:
        cell.metadata["tags"] = [*{*cell.metadata.get("tags", []), "raises-exception"}]

    (log := saved_as.with_name("recordings.jsonl")).touch()
    done = run_notebook(notebook, path, Mode.HANDOUT, {"WARPLAB_MEASURE_LOG": str(log)})
    write_notebook(done, saved_as)

    outputs = [(n, out) for n, cell in enumerate(done.cells) for out in cell.get("outputs", [])]
    errors = [f"{n}: {out.ename}: {out.evalue}" for n, out in outputs if "ename" in out]
    assert not errors, "\n".join(errors)
    texts = [out.get("data", {}).get("text/plain") or out.get("text", "") for _, out in outputs]
    assert not [text for text in texts if "✗ FAIL" in text]
    stand_ins = map(json.loads, log.read_text().splitlines())
    assert not [asked for asked in stand_ins if asked["status"] != "fresh"]
    for cell in done.cells:
        if cell.id in judged:
            status, message = verdict_of(cell)
            # The pars are an H200's, and a test asserts no speed.
            assert status == "passed" or "It is right, but short" in message, judged[cell.id]
    return texts
