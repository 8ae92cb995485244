"""`warplab stubs` stores an exercise as it stands, and never an answer."""

import nbformat
import pytest

from tests.export.samples import code, notebook
from warplab import stubs
from warplab.cli import main

CHECK = """
import pathlib
from warplab import checking, stubs
stubs.FOLDER = pathlib.Path("../stubs").resolve()

@checking.exercise("01_small/double")
def check(double):
    checking.require(double(2) == 4, "No.")
    return "Yes."
"""


@pytest.fixture
def store(course, monkeypatch):
    monkeypatch.setattr(stubs, "FOLDER", course / "stubs")

    def store(body):
        stub = code(f"def double(x):\n    {body}", tags=["exercise:double"])
        lesson = notebook(code(CHECK), stub, code("check(double)"))
        nbformat.write(lesson, course / "notebooks/01_small.ipynb")
        return main(["stubs", "1"])

    return store


@pytest.mark.heavy
def test_stubs_are_appended_once_each_and_an_answer_is_refused(store, capsys):
    assert [store(body) for body in ("return x", "return 0", "return x")] == [0, 0, 0]
    assert store("return 2 * x") == 1 and "is solved" in capsys.readouterr().err
    stored = stubs.versions("01_small/double")
    assert [stub.source[-8:] for stub in stored] == ["return x", "return 0"]
    assert len({stub.fingerprint for stub in stored} - {None}) == 2


def test_a_file_of_a_later_version_is_named_and_kept(store, course):
    later = course / "stubs/01_small.json"
    later.parent.mkdir()
    later.write_text(text := '{"format": "warplab-stubs", "version": 2, "stubs": []}')
    with pytest.raises(stubs.StubError, match=r"01_small.json .* version 1"):
        stubs.append(stubs.Stub("01_small/double", "", "", None, ""))
    assert later.read_text() == text
