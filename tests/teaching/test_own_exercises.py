"""What students get of an instructor's own exercises, and where their stubs are kept."""

import nbformat
import numpy as np
import pytest
import torch

from helpers import diff, paths
from tests.export import samples
from tests.export.samples import code, notebook, printed, prose, verdict
from tests.teaching.samples import ANSWER, CHECK, HIDDEN, STUB, own, released
from warplab import checking, running, stubs
from warplab.cli import main
from warplab.export import ExportError
from warplab.export.editions import Edition
from warplab.export.exercises import exercises

each_format = pytest.mark.parametrize("kind", ["pdf", "html", "ipynb"])


def store(source=STUB, fingerprint=None, check="judge(triple)"):
    stubs.append(stubs.Stub("mine/triple", "", check, fingerprint, source), stubs.own_folder())


@each_format
def test_a_solution_cell_and_a_hidden_check_are_for_the_instructor_only(export, kind):
    mine = own(code(HIDDEN, printed("hidden77003"), tags=["hidden"]))
    student = export.text(mine, kind)
    assert "return 0" in student and "7700" not in student
    assert ("visible88001" in student) == (kind == "ipynb")  # which has to run it
    instructor = export.text(mine, kind, "--solutions")
    assert "77001" in instructor and "hidden77002" in instructor
    assert "no answer" not in export.said


@pytest.mark.parametrize(
    "cells",
    [
        [code(HIDDEN, tags=["Hidden-Tests"])],
        [prose("It is 77004.", "Solutions")],
        [code(f"n = 1\n### BEGIN HIDDEN TESTS\n{HIDDEN}\n### END HIDDEN TESTS", printed("77005"))],
        [code(f"# BEGIN HIDDEN TESTS\n{HIDDEN}")],
        [code("%%cuda k\n/* BEGIN SOLUTION */\nint a = 77006;\n/* END SOLUTION */")],
        [prose("Why?\n\n=== BEGIN MARK SCHEME ===\n77007\n=== END MARK SCHEME ===")],
        [code("def secret(f): ...", tags=["hidden"]), code("secret(77008)")],
        [code("triple??", printed(ANSWER[-9:]))],
        [code("%history", printed(f"1: {ANSWER}"))],
        [code(HIDDEN, tags=["hidden"]), code("!cat mine.ipynb", printed(HIDDEN))],
        [code("out = []\ntriple(out)"), code("print(out)", printed("77009"))],
        [code("1 / triple(0)", samples.v4.new_output("error", ename="E", evalue="77001"))],
    ],
    ids=range(12),
)
@pytest.mark.parametrize("kind", ["html", "ipynb"])
def test_other_places_for_a_secret(export, cells, kind):
    assert "7700" not in export.text(own(*cells), kind)


def test_a_function_above_the_answer_may_show_it(export):
    mine = own(code("show()", printed("77001")), code("print(1)", printed("innocent")))
    mine.cells.insert(1, code("def show():\n    print(inspect.getsource(triple))"))
    text = export.text(mine, "html")
    assert "7700" not in text and "innocent" in text


def test_a_hidden_cells_variable_hides_no_other_cell(export):
    mine = own(code("x = 77002", tags=["hidden"]), code("def kept(x):\n    return x"))
    assert "kept" in export.text(mine, "html")


def test_metadata_carries_nothing(export):
    mine = own()
    mine.metadata["notes"] = mine.cells[2].metadata["warplab"] = {"typed": ANSWER}
    assert "7700" not in export.text(mine, "ipynb")


@pytest.mark.parametrize(
    ("check", "call"),
    [
        ("def judge(f):\n    assert f(2) == 6, 'visible88001'", "judge(triple)"),
        (f"class mine:\n    {CHECK.replace(chr(10), chr(10) + '    ')}", "mine.judge(triple)"),
        (f"{CHECK}\njudge(triple)", "pass"),
    ],
    ids=["plain", "in-a-class", "with-its-call"],
)
def test_a_check_of_any_form_is_not_printed(export, check, call):
    mine = own()
    mine.cells[4:] = [code(check), code(call)]
    text = export.text(mine, "html")
    assert "88001" not in text and "judge" not in text and "return 0" in text


REFERENCE = ANSWER.replace("triple", "reference")
REFERRING = CHECK.replace("== 6", "== reference(2)")


@pytest.mark.parametrize(
    "cells",
    [[f"import math\n{REFERENCE}\n{REFERRING}"], [f"import math\n{REFERENCE}", REFERRING]],
    ids=["in-its-cell", "in-another"],
)
def test_a_check_that_holds_the_answer_is_hidden_and_still_marks(export, cells):
    mine = own(code("print(math.pi)"))
    mine.cells[4:5] = map(code, cells)
    assert "7700" not in export.text(mine, "html")
    student = nbformat.reads(export.text(mine, "ipynb"), 4)
    assert [cell.source for cell in student.cells[2:]] == [STUB, "import math", "print(math.pi)"]
    assert "cell 5 holds the answer" in export.said and "`hidden`" in export.said
    source = running.read_notebook(export(export.save(mine), "--no-run", "--format=nbgrader")[0])
    [test] = [cell.source for cell in source.cells if cell.source.startswith("%%points 1")]
    assert all(part in test for part in ("def reference", "def judge", "judge(triple)"))
    assert "7700" not in str(released(source))


@pytest.mark.parametrize("secret", ["%%cuda reference\nint a;", "reference = lambda x: 3 * x"])
def test_a_check_that_could_not_run_without_a_hidden_cell_is_hidden(export, secret):
    mine = own()
    mine.cells[4:5] = [code(secret, tags=["hidden"]), code(REFERRING)]
    assert "judge" not in export.text(mine, "ipynb")


@pytest.mark.parametrize("kind", ["html", "ipynb"])
def test_a_copy_of_the_answer_is_left_out_with_what_it_computed(export, kind):
    mine = own(prose(f"For instance:\n\n```python\n{ANSWER}\n```"), prose("Kept."))
    mine.cells[2:2] = [code(f"{ANSWER}\nn = triple(1)"), code("print(n)", printed("77004"))]
    text = export.text(mine, kind)
    assert "7700" not in text and "Kept." in text
    assert all(f"cell {number} holds the answer" in export.said for number in (3, 9))


@pytest.mark.parametrize(
    ("written", "handed_out"),
    [
        (
            "def f(x):\n    ### BEGIN SOLUTION\n    return 77001\n    ### END SOLUTION",
            "def f(x):\n    raise NotImplementedError",
        ),
        ("# BEGIN SOLUTION\nf = 77001\n# END SOLUTION", "f = ..."),
        ("a = 1\nf = 77001  # BEGIN SOLUTION\nf += 1  # END SOLUTION", "a = 1\nf = ..."),
        (
            "%%cuda f\nvoid g() {\n  // BEGIN SOLUTION\n  77001;\n  // END SOLUTION\n}",
            "%%cuda f\nvoid g() {\n  // Your code goes here.\n}",
        ),
    ],
)
def test_an_answer_between_markers_becomes_a_stub(export, written, handed_out):
    mine = notebook(code(written, tags=["exercise:f"]), code("check(f)", verdict("passed", "a/f")))
    assert nbformat.reads(export.text(mine, "ipynb"), 4).cells[0].source == handed_out
    assert "77001" in export.page(mine, "--solutions").select_one(".answer").text


def test_an_answer_under_another_name_gets_its_stub_and_its_check_back(export):
    solved = samples.lesson(samples.ANSWER.replace("double", "twice"), "passed")
    solved.cells[3].source = "checks.double(twice)"
    student = nbformat.reads(export.text(solved, "ipynb"), 4)
    assert [cell.source for cell in student.cells[2:]] == [samples.STUB, "checks.double(double)"]


def test_the_solutions_print_the_stub_as_the_question(export):
    page = export.page(
        samples.lesson("double = lambda x: x * 2 + 0 * 77004", "passed"), "--solutions"
    )
    assert "NotImplementedError" in page.pre.text and "7700" not in page.pre.text
    assert all(secret in page.select_one(".answer").text for secret in ("77001", "77004"))


@pytest.fixture
def copy(export, monkeypatch):
    """The working folder is an instructor's copy, and Warplab is installed elsewhere."""
    monkeypatch.setattr(paths, "installed_course", lambda: export.folder / "site-packages")
    monkeypatch.setattr(stubs, "FOLDER", export.folder / "site-packages/stubs")
    monkeypatch.setattr(stubs, "_handed_out", {})
    return export


def test_an_own_exercise_that_was_left_solved_goes_back_to_its_stub(copy):
    store()
    solved = own(stub="def triple(x):\n    return 3 * x + 0 * 77004")
    assert "7700" not in copy.text(solved, "html") and "put back" in copy.said


def test_only_a_stored_stub_may_start_from_an_earlier_answer(copy):
    faster = f"{ANSWER}\nfast = ..."
    path = copy.save(own(code(faster, tags=["exercise:faster"])), "week 1.ipynb")
    assert f"warplab stubs '{path}'" in copy.refusal(path, "--no-run").splitlines()[-1]
    stubs.append(stubs.Stub("week 1/faster", "", "", None, faster), stubs.own_folder())
    [file] = copy(path, "--no-run", "--format=html")
    assert "fast = ..." in copy.read(file) and "students get that answer" in copy.said


def test_next_weeks_copy_of_a_notebook_does_not_get_this_weeks_stub(copy):
    this_week = code("n = ...", tags=["exercise:q1"])
    stubs.append(stubs.Stub("hw1/q1", this_week.id, "", None, "n = ..."), stubs.own_folder())
    this_week.source = "other = 77004"
    for name, is_put_back in {"hw1": True, "hw1-Copy1": True, "hw10": False}.items():
        [file] = copy(copy.save(notebook(this_week), f"{name}.ipynb"), "--no-run", "--format=html")
        assert ("77004" not in copy.read(file)) == is_put_back


def test_an_exercise_that_only_a_hidden_check_shows_to_be_solved_stops_the_export(export):
    hidden = code("judge(triple)", verdict("passed", "mine/triple"), tags=["hidden"])
    mine = notebook(code(ANSWER, tags=["exercise:triple"]), hidden)
    assert "triple is solved" in export.refusal(export.save(mine), "--no-run")
    mine.cells[:1] = [code(STUB, tags=["exercise:triple"]), code(ANSWER, tags=["solution"])]
    assert "7700" not in export.text(mine, "html")


def test_answers_may_stand_together_at_the_end(export):
    mine = own(code("def other(): ...", tags=["exercise:other"]))
    mine.cells.append(mine.cells.pop(3))
    mine.cells[-1].source += "\nother = 77004"
    assert "7700" not in export.text(mine, "html")
    assert "77004" in export.text(mine, "html", "--solutions") and "no answer" not in export.said


def test_assertions_that_fail_on_the_stub_do_not_stop_a_handout(export):
    failed = samples.v4.new_output("error", ename="AssertionError", evalue="")
    mine = notebook(code(STUB, tags=["exercise:triple"]), code("assert triple(1) == 3", failed))
    text = export.text(mine, "html")
    assert "assert triple" in text and "AssertionError" not in text


def test_a_students_notebook_knows_the_stubs_that_stay_with_the_instructor(
    copy, tmp_path_factory, monkeypatch
):
    def triple(x):
        return 0

    judge = checking.exercise("mine/triple")(lambda answer: checking.require(False, "No."))
    store(fingerprint=judge(triple).fingerprint)
    assert judge(triple).status == "not attempted"
    student = nbformat.reads(copy.text(own(), "ipynb"), 4)
    monkeypatch.chdir(tmp_path_factory.mktemp("student"))
    assert judge(triple).status == "failed"
    exec(student.cells[1].source, {})
    assert judge(triple).status == "not attempted"


def test_stubs_need_a_course_folder_and_an_exercise(copy, capsys, tmp_path_factory, monkeypatch):
    assert main(["stubs", str(copy.save(notebook(code("1"))))]) == 1
    assert "exercise:NAME" in capsys.readouterr().err
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    nbformat.write(own(), "mine.ipynb")
    assert main(["stubs", "mine.ipynb"]) == 1 and "warplab init" in capsys.readouterr().err


@pytest.mark.parametrize(
    "check",
    [
        lambda n: n == 3,
        lambda n: np.array([n]).sum() == 3,
        lambda n: (torch.tensor([n]) == 3).all(),
        lambda n: torch.tensor([n, 3]) == 3,
        lambda n: diff(torch.tensor([n]), torch.tensor([3])),
        checking.exercise("mine/inner")(lambda n: checking.require(n == 3, "No.")),
    ],
    ids=["bool", "numpy", "torch", "elements", "diff", "verdict"],
)
def test_a_check_that_returns_a_no_has_failed(check):
    judge = checking.exercise("mine/triple")(check)
    assert [judge(n).status for n in (3, 4)] == ["passed", "failed"]


def test_no_shipped_lesson_is_taken_for_a_leak():
    for path in running.lessons():
        edition = Edition(running.read_notebook(path), path, False, pytest.fail)
        edition.refuse_solved()
        assert all(exercise.is_checked for exercise in exercises(edition.as_notebook()))


@pytest.mark.parametrize(
    ("stub_tags", "last_tags", "words"),
    [
        ([], [], "Tag the stub `exercise:triple`"),
        (["exercise"], [], "Tag the stub `exercise:triple`"),
        (["excercise:triple"], [], "Write `exercise:`"),
        (["exercise:triple", "point:3"], [], "Write `points:`"),
        (["exercise:triple"], ["points:2"], "cell 4 has points"),
    ],
)
def test_a_slip_in_a_tag_stops_the_students_edition(tmp_path, stub_tags, last_tags, words):
    mine = notebook(
        code(ANSWER, tags=stub_tags),
        code(CHECK),
        code("judge(triple)", verdict("passed", "mine/triple")),
        code(HIDDEN, tags=last_tags),
    )
    Edition(mine, tmp_path / "mine.ipynb", True, print).refuse_solved()
    with pytest.raises(ExportError, match=words):
        Edition(mine, tmp_path / "mine.ipynb", False, print).refuse_solved()
