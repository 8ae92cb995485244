"""`--format nbgrader`, short of running nbgrader's own commands."""

import pytest

from helpers import load
from helpers.course.fingerprints import fingerprint
from tests.export.samples import code, notebook, prose
from tests.teaching.samples import ANSWER, HIDDEN, STUB, own, released
from warplab import running
from warplab.cli import main
from warplab.export.exercises import exercises, find_solution
from warplab.grading import placeholders

FLAGS = ("--format=nbgrader", "--no-run")


def source_of(export, mine):
    return running.read_notebook(export(export.save(mine), *FLAGS)[0])


def points(source):
    marked = (cell.metadata.get("nbgrader", {}) for cell in source.cells)
    return {about["grade_id"]: about["points"] for about in marked if about.get("grade")}


def test_points_come_from_tags_and_the_release_has_no_secret(export):
    mine = own(
        code("%%cuda reference\nint a = 77003;", tags=["hidden"]),
        code("essay = ...", tags=["exercise:说明", "points:4"]),
        code(HIDDEN, tags=["hidden"]),
        code(HIDDEN.replace("77002", "77004"), tags=["hidden", "points:0.5"]),
        tags=["points:2"],
    )
    source = source_of(export, mine)
    assert list(points(source).values()) == [2, 4, 0.5] and "by hand" in export.said
    test = next(cell.source for cell in source.cells if cell.source.startswith("%%points 2"))
    assert all(part in test for part in ("judge(triple)", "77002", "77003"))
    assert "77001" in str(source) and "7700" not in str(released(source))


def test_further_checks_under_the_first_count_and_one_never_called_is_named(export):
    idle = code("@exercise('mine/triple')\ndef idle(f): ...", tags=["hidden"])
    source = source_of(export, own(code("assert triple(9) == 27"), idle, code("print(triple(1))")))
    assert [cell.source for cell in source.cells[-2:]] == [
        "%%points 1\njudge(triple)\nassert triple(9) == 27",
        "print(triple(1))",
    ]
    assert "`idle` is never called" in export.said


def test_a_check_cannot_be_edited_by_a_student(export):
    cells = source_of(export, own()).cells
    locked = [cell.source for cell in cells if cell.metadata.get("nbgrader", {}).get("locked")]
    assert any("visible88001" in source for source in locked) and len(locked) == 4


def test_every_lesson_becomes_an_assignment_whose_release_is_its_stubs(tmp_path):
    assert main(["export", *FLAGS, "--out", str(tmp_path)]) == 0
    for path in running.lessons():
        source = running.read_notebook(tmp_path / "source" / path.stem / path.name)
        lesson = exercises(running.read_notebook(path))
        assert points(source) == {f"{exercise.name}-check": 1 for exercise in lesson}
        written = {cell.id: cell.source for cell in source.cells}
        handed_out = {cell.id: placeholders.cleared(cell.source) for cell in released(source).cells}
        for exercise in lesson:
            answer = find_solution(f"{path.stem}/{exercise.name}").code
            assert answer.partition("\n")[2] in written[exercise.cell.id]
            assert handed_out[exercise.cell.id] == exercise.cell.source


def test_a_cuda_cell_is_its_answer_and_then_its_stub_with_no_configuration(export):
    stub, answer = (f"\n__global__ void k(int* y) {{ *y = {n}; /* one */ }}" for n in (0, 77001))
    mine = notebook(
        code(f"%%cuda lib{stub}", tags=["exercise:k"]),
        code(f"%%cuda lib{answer}", tags=["solution"]),
    )
    source = source_of(export, mine)
    assert "77001" in load(source.cells[1].source.removeprefix("%%cuda lib")).k.ptx
    handed_out = released(source).cells[1].source.removeprefix("%%cuda lib")
    assert "YOUR CODE HERE" in handed_out and fingerprint(load(handed_out)) == fingerprint(
        load(stub)
    )


@pytest.mark.parametrize(
    ("mine", "said"),
    [
        (notebook(code("1")), "exercise:NAME"),
        (own(tags=["points:many"]), "cell 3 has the tag 'points:many'"),
        (own(tags=["points:-1"]), "points:2"),
        (own(tags=["exercise:other"]), "several"),
        (own(code("a = ...", tags=["exercise:triple"])), "2 exercises named triple"),
        (own(prose("Write BEGIN SOLUTION there.")), "cell 7 says BEGIN SOLUTION"),
        (notebook(code(HIDDEN, tags=["hidden"]), *own().cells), "above every exercise"),
        (own(code("import secret", tags=["hidden"])), "a hidden check needs"),
        (own(code("assert (", tags=["hidden"])), "cell 7 is hidden, and is not valid"),
        (own(code("import secret")), "holds an answer"),
        (notebook(own().cells[2], code("triple = 'END SOLUTION'", tags=["solution"])), "says END"),
    ],
    ids=range(11),
)
def test_what_cannot_be_marked_is_refused_by_name(export, mine, said):
    (export.folder / "secret.py").write_text(ANSWER)
    assert said in export.refusal(export.save(mine), *FLAGS)
    assert not export.out.exists()


def test_only_the_files_that_students_need_are_copied(export):
    files = {"tools.py": "import more", "more.py": "open('data.txt')", "data.txt": "", "key.py": ""}
    for name, text in files.items():
        (export.folder / name).write_text(text)
    source_of(export, own(code("import tools"), code("import key", tags=["solution"])))
    folder = export.out / "source/mine"
    assert {file.name for file in folder.iterdir()} == {"mine.ipynb", *files} - {"key.py"}
    source_of(export, own())
    assert [file.name for file in folder.iterdir()] == ["mine.ipynb"]


def test_an_edited_source_and_a_configuration_are_kept(export):
    source, config = export(export.save(own()), *FLAGS)
    config.write_text("# Mine")
    assert export(export.save(own()), *FLAGS) == [source]
    assert config.read_text() == "# Mine" and "configure(get_config())" in export.said
    written = source.read_text()
    for before, after in {"Triple it.": "Edited.", '"points": 1.0': '"points": 5'}.items():
        source.write_text(written.replace(before, after))
        assert "someone's work" in export.refusal(export.save(own()), *FLAGS)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("mine", "said"),
    [
        (own(code("assert triple(0) == 0", tags=["hidden", "points:1"])), "as it is handed out"),
        (own(code("assert triple(1) == 4, 'Oh.'", tags=["hidden"])), "AssertionError: Oh."),
    ],
    ids=["stub-earns", "answer-does-not"],
)
def test_marks_are_tried_before_anything_is_written(export, mine, said):
    assert STUB in mine.cells[2].source
    assert said in export.refusal(export.save(mine), "--format=nbgrader")
    assert not export.out.exists()
