"""What a learner sees under a cell after an edit, a failure or an interruption."""

import json
import warnings

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from helpers.course import typed
from helpers.errors import CompileError, KernelWarning
from helpers.lab import keep_pictures

SETUP = """%load_ext helpers
import torch
from helpers import experiment, load, trace
from helpers.course.exercises import exercise
from helpers.pictures.style import Picture

check = exercise("test/any")(lambda answer: "Fine.")
drawn = []

def draw(n=1, rule="i"):
    y = torch.zeros(1)
    lib.fill[1, 1](y)
    drawn.append(y.item())
    return Picture(0.5)
"""
FILL = "__global__ void fill(float* y) { *y = 1; }"
PANEL = 'made = experiment(draw, n=[1, 2], rule="i")\nmade'
UNSET = "%%cuda lib\n__global__ void fill(float* y) { float sum; *y = sum + 1; }"


class Notebook:
    def __init__(self, shell):
        self.shell, self.names = shell, shell.user_ns

    def __call__(self, text, cell=None):
        """Run a cell. `said` is all that it printed, and `outputs` what it displayed."""
        with capture_output() as captured:
            result = self.shell.run_cell(text, store_history=True, cell_id=cell)
        self.said, self.outputs = captured.stdout + captured.stderr, captured.outputs
        return result

    def value(self, text):
        self(f"value = {text}").raise_error()
        return self.names["value"]

    @property
    def panel(self):
        return self.names["made"].panel


@pytest.fixture
def run(course, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(course))
    monkeypatch.delenv("WARPLAB_MODE", raising=False)
    monkeypatch.setattr(typed, "_typed", {})
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    notebook = Notebook(shell)
    notebook(SETUP).raise_error()
    notebook(f"%%cuda lib\n{FILL}").raise_error()
    yield notebook
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.mark.parametrize("cell", ["%%cuda lib\noops", "// mine\n%%cuda lib", "# mine\n%%cuda lib"])
def test_a_cell_that_did_not_compile_leaves_no_kernel(run, cell):
    assert not run(f"{cell}\n{FILL}").success
    error = run("lib.fill").error_in_exec
    assert isinstance(error, CompileError) and "`lib` did not compile" in str(error)
    verdict = run.value("check(lib)")
    assert verdict.status == "failed" and "did not compile" in verdict.message
    run(f"%%cuda lib\n{FILL}")
    assert run.value("check(lib)").ok


@pytest.mark.parametrize("broken", ["def answer(:", "1 / 0\ndef answer(): pass"])
def test_a_check_refuses_what_a_failed_python_cell_left_behind(run, broken):
    run("def answer(): pass")
    run(broken)
    assert "an earlier version" in run.value("check(answer)").message
    run("def answer(): pass")
    assert run.value("check(answer)").ok


def test_a_number_can_be_left_behind_too_and_what_did_run_is_not(run):
    run("a = 4\nb = 5")
    run("a = 4\nprint(typo)\nb = 6")
    assert run.value("check(a)").ok and run.value("check(5)").ok
    assert not run.value("check(b)").ok and not run.value("check([b])").ok
    run("a = 8 +")
    assert not run.value("check(a)").ok


def test_a_panel_follows_a_function_that_was_taken_from_a_file(run, course):
    (file := course / "kernels/m.py").write_text("def f():\n    return 1")
    run('f = load("m.py").f\ndef draw(n, rule):\n    drawn.append(f())\n    return Picture(1)')
    run(PANEL)
    run.panel.controls["n"].value = 2
    file.write_text("def f():\n    return 2")
    run.panel._review()  # as the idle kernel does
    assert "m.py</code> has changed" in run.panel.message.value
    run.panel.controls["n"].value = 1
    assert run.names["drawn"] == [1, 1, 2] and run.panel.message.value == ""


def test_a_check_refuses_a_name_that_its_cell_no_longer_defines(run):
    run(f"%%cuda lib\n{FILL}", cell="a")
    run(f"%%cuda lob\n{FILL}", cell="a")
    assert "no longer defines `lib`" in run.value("check(lib)").message
    run(f"%%cuda lib\n{FILL}", cell="a")
    assert run.value("check(lib)").ok


def test_a_panels_error_goes_out_of_date_when_its_kernel_is_mended(run):
    run(PANEL)
    run("%%cuda lib\noops")
    with pytest.raises(CompileError):
        run.panel.refresh()
    run(f"%%cuda lib\n{FILL}")
    assert "Out of date" in run.panel.message.value


def test_a_panel_says_when_its_kernel_has_changed(run):
    run(PANEL)
    run(f"%%cuda lib\n{FILL}  // the same code")
    assert run.panel.message.value == ""
    run(f"%%cuda lib\n{FILL.replace('1', '2')}")
    assert "<code>lib</code> has changed" in run.panel.message.value
    run.panel.redraw.click()
    assert run.panel.message.value == "" and run.names["drawn"] == [1, 2]


def test_a_slider_uses_a_saved_file_even_at_a_setting_that_it_has_drawn(run, course):
    (file := course / "kernels/fill.cu").write_text(FILL)
    run('lib = load("fill.cu")')
    run(PANEL)
    run.panel.controls["n"].value = 2
    file.write_text(FILL.replace("1", "2"))
    run.panel.controls["n"].value = 1
    assert run.names["drawn"] == [1, 1, 2]
    file.write_text(FILL)
    run("pass")
    assert "fill.cu</code> has changed" in run.panel.message.value
    file.write_text(FILL.replace("1", "2"))
    run("pass")
    assert run.panel.message.value == ""


def test_a_cell_says_when_a_file_was_saved_under_it(run, course):
    (course / "kernels/fill.cu").write_text(FILL)
    run('lib = load("fill.cu")')
    run(f"draw(); open('kernels/fill.cu', 'w').write({FILL + '//'!r}); draw();")
    assert "fill.cu was saved while this cell" in run.said
    run("draw();")
    assert run.said == ""


def test_a_typed_text_survives_a_rerun_and_a_restart(run, course, monkeypatch):
    run(PANEL, cell="a")
    run.panel.controls["rule"].value = "i ^ j"
    run(PANEL, cell="a")
    assert run.panel.controls["rule"].value == "i ^ j"

    run.panel.controls["n"].value = 2
    run(PANEL, cell="a")
    outputs = [{"metadata": run.outputs[-1].metadata}]
    saved = {"cells": [{"id": "a", "source": SETUP, "outputs": outputs}]}
    keep_pictures({"type": "notebook", "content": saved})
    outputs.clear()  # the next day's first run fails, and is saved
    (course / "saved.ipynb").write_text(json.dumps(saved))
    monkeypatch.setenv("JPY_SESSION_NAME", str(course / "saved.ipynb"))
    typed._typed.clear()
    run(PANEL, cell="a")
    assert run.panel.setting == {"n": 2, "rule": "i ^ j"}
    run(PANEL.replace('"i"', '"j"'), cell="a")
    assert run.panel.controls["rule"].value == "j"


def test_a_failing_experiment_shows_its_error_once(run):
    run("def draw(n, rule):\n    raise KeyError('the' + 'cause')")
    run(PANEL)
    assert run.said.count("thecause") == 1 and "xperiment " not in run.said.replace(PANEL, "")
    assert "panels.py" not in run.said and run.panel.message.value == ""


@pytest.mark.parametrize("cell", ["draw(1, 1)", PANEL])
def test_an_interruption_is_a_few_lines(run, cell):
    run("import json\ndef draw(n, rule):\n    json.dumps(json, default=lambda _: stop())")
    run("def stop():\n    raise KeyboardInterrupt")
    run(cell)
    assert "Interrupted." in run.said and len(run.said.splitlines()) < 8


def test_the_first_cell_can_be_run_again_in_silence(run):
    run(SETUP)
    assert run.said == ""


def test_a_warning_comes_once_for_each_cell_is_on_the_trace_and_fails_a_check(run):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("default")
        for cell in (UNSET, "draw(); draw()", "with trace() as t:\n    draw()"):
            heard.clear()
            run(cell).raise_error()
            assert [one.message.kind for one in heard if one.category is KernelWarning] == [
                "compiler"
            ]
    assert "sum" in str(run.names["t"].warnings[0]) and "Warning, line 2" in repr(run.names["t"])
    verdict = run.value('exercise("test/any")(lambda: draw() and "Fine.")()')
    assert verdict.status == "failed" and "sum" in verdict.message
    run(PANEL)
    assert "Warning." in run.panel.message.value


def test_a_learner_who_comes_back_is_told_how_to_resume(run, course, monkeypatch):
    sources = ["%load_ext helpers", "for x in []:\n    a, b = 1, 2", "b", "later = 1"]
    cells = [{"id": str(n), "cell_type": "code", "source": s} for n, s in enumerate(sources)]
    (course / "saved.ipynb").write_text(json.dumps({"cells": cells}))
    monkeypatch.setenv("JPY_SESSION_NAME", str(course / "saved.ipynb"))
    for name, is_told in (("b", True), ("later", False), ("typo", False)):
        run(name, cell="2")
        assert ("Run All Above" in run.said) == is_told
