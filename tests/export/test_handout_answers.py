"""Hints and answers appear with --solutions, and never without."""

import nbformat
import pytest

from tests.export.samples import (
    ANSWER,
    STUB,
    code,
    lesson,
    notebook,
    png,
    printed,
    prose,
    verdict,
)
from warplab import stubs
from warplab.cli import main

each_format = pytest.mark.parametrize("kind", ["pdf", "html", "ipynb"])
OWN_ANSWER = "def double(x):\n    return 2 * x  # own77004"


@each_format
def test_an_untouched_lesson_has_answers_only_with_the_flag(export, kind):
    student = export.text(lesson(), kind)
    assert "NotImplementedError" in student and "7700" not in student
    instructor = export.text(lesson(), kind, "--solutions")
    assert all(secret in instructor for secret in ("77001", "hint77002", "why77003"))
    names = {file.name for file in export.out.iterdir()}
    assert names == {f"mine.{kind}", f"mine-solutions.{kind}"}


@each_format
@pytest.mark.parametrize(
    ("attempt", "status"),
    [
        (ANSWER, "passed"),
        (OWN_ANSWER, "not attempted"),  # typed, and saved without running
        (STUB + "\n    # return x + x + 0 * 77001", "not attempted"),
    ],
    ids=["solved", "not-run", "in-a-comment"],
)
def test_a_solved_exercise_prints_as_its_stub(export, kind, attempt, status):
    text = export.text(lesson(attempt, status), kind)
    assert "NotImplementedError" in text and "7700" not in text
    assert "its stub is put back" in export.said


def test_saved_outputs_that_came_from_an_answer_are_dropped(export):
    solved = lesson(
        ANSWER,
        "passed",
        code("four = double(2)"),
        code("print(four)", printed("derived77005")),
        code("four = 4"),
        code("print(four)", printed("innocent")),
    )
    text = export.text(solved, "html")
    assert "77005" not in text and "innocent" in text


def test_a_solved_exercise_is_known_without_its_tag_and_verdict(export):
    solved = lesson(OWN_ANSWER)
    solved.cells[2].metadata.tags, solved.cells[3].outputs = [], []
    assert "7700" not in export.text(solved, "html")


def test_an_answer_in_a_new_cell_under_the_stub_is_left_out(export):
    solved = lesson(STUB, "passed")
    solved.cells[3:3] = [code(OWN_ANSWER), code("scratch = 1")]
    text = export.text(solved, "html")
    assert "7700" not in text and "scratch" in text and "checks." not in text


def test_the_cell_before_a_deleted_exercise_is_not_taken_for_it(export):
    assert "kept" in export.text(notebook(code("kept = 1"), code("checks.double(double)")), "html")


def test_translated_comments_of_a_stub_are_kept(export):
    assert "两倍" in export.text(lesson(STUB.replace("Twice x.", "两倍")), "html")


def test_a_lesson_solved_in_the_checkout_and_saved_unrun_gets_its_stub(export, shipped):
    nbformat.write(lesson(OWN_ANSWER, "not attempted"), shipped / "notebooks/01_small.ipynb")
    [file] = export("1", "--format=html", "--no-run")
    assert "NotImplementedError" in export.read(file) and "7700" not in export.read(file)


def test_an_old_copy_goes_back_to_the_stub_that_it_came_from(export):
    newer = "def double(number, *, later_release=True):\n    raise NotImplementedError"
    stubs.append(stubs.Stub("01_small/double", "", "checks.double(double)", None, newer))
    assert "later_release" not in export.text(lesson(), "html") and "put back" not in export.said
    solved = export.text(lesson(newer.replace("raise NotImplementedError", "return 77004")), "html")
    assert "later_release" in solved and "7700" not in solved


def test_an_own_exercise_without_a_check_is_pointed_out_until_its_stub_is_stored(export):
    stub, answered = (notebook(code(f"n = {n}", tags=["exercise:own"])) for n in ("...", 77004))
    assert "77004" in export.text(answered, "html") and "no stored stub" in export.said
    (export.folder / "pyproject.toml").touch()  # as in a checkout
    assert main(["stubs", str(export.save(stub))]) == 0
    export._capsys.readouterr()
    assert "77004" not in export.text(answered, "html") and "put back" in export.said


def test_a_solved_exercise_with_no_stub_anywhere_stops_the_export(export):
    own = notebook(code("n = 3", tags=["exercise:own"]), code("f(n)", verdict("passed", "a/own")))
    assert "exercise own is solved" in export.refusal(export.save(own), "--no-run")
    assert not export.out.exists()


@each_format
def test_an_instructors_own_answers_are_left_out(export, kind):
    fold = "<details><summary>Answer</summary>\n\n<details>a</details>folded77006\n\n"
    own = notebook(
        prose(
            f"Question. <!-- note77007 -->\n\n{fold}![](attachment:77008.png)</details>\n\nAfter.",
            attachments={"77008.png": png()},
        ),
        prose("<details><summary>Background</summary>Shown.</details>\n\n`<!-- code -->`"),
        prose("tagged77009", "solution"),
        code("print(77010)", printed("77010"), tags=["solution"]),
    )
    student = export.text(own, kind)
    assert "7700" not in student and "77010" not in student
    assert all(kept in student for kept in ("Question.", "After.", "Shown.", "<!-- code -->"))
    instructor = export.text(own, kind, "--solutions")
    assert all(secret in instructor for secret in ("folded77006", "tagged77009", "77010"))


def test_students_get_room_to_answer(export):
    asking = lesson(STUB, "not attempted", prose("> **Predict.** How many?"))
    assert len(export.page(asking).select(".room")) == 2
    assert not export.page(asking, "--solutions").select(".room")


def test_the_student_notebook_is_valid_and_has_no_outputs(export):
    [file] = export("1", "--format=ipynb", "--no-run")
    student = nbformat.read(file, as_version=4)
    nbformat.validate(student)
    assert [cell.source for cell in student.cells] == [cell.source for cell in lesson().cells]
    assert not any(cell.get("outputs") for cell in student.cells)
    assert student.cells[2].metadata.tags == ["exercise:double"]


def test_a_site_says_that_its_folder_holds_answers(export):
    export("--format=html", "--no-run")
    export("--format=html", "--no-run", "--solutions")
    assert "holds answers" not in export.said
    export("--format=html", "--no-run")
    assert "01_small-solutions.html holds answers" in export.said
