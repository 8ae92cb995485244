import pytest

from helpers.course.exercises import exercise, require
from helpers.course.fingerprints import fingerprint


def stub(x):
    return x


def unwritten(x):
    raise NotImplementedError


@exercise("test/double", stub=fingerprint(stub))
def check(double):
    require(double(4) == 8, "<4> does not give 8.")
    return "It doubles."


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (..., "not attempted", "Edit"),
        (stub, "not attempted", "Edit"),
        (unwritten, "not attempted", "Edit"),
        (lambda x: x + 1, "failed", "does not give 8"),
        (lambda x: x / 0, "failed", "ZeroDivisionError"),
        (lambda x: x + x, "passed", "It doubles"),
    ],
)
def test_verdicts(answer, status, words):
    verdict = check(answer)
    assert (verdict.status, verdict.ok) == (status, status == "passed") and words in verdict.message


def test_hints_are_offered_and_the_answer_is_not(course):
    (course / "solutions/test").mkdir(parents=True)
    text = "# Double\n\n## Hint\nAdd it.\n\n## Answer\n```python\nsecret\n```\n"
    (course / "solutions/test/double.md").write_text(text)
    page = check(abs)._repr_mimebundle_()[0]["text/html"]
    assert "Add it." in page and "secret" not in page and "&lt;4&gt;" in page


@pytest.mark.parametrize("heading", ["## Answer ", "## answer:", "##Answer\t", "## Nothing"])
def test_a_verdict_shows_however_the_answer_is_headed(course, heading):
    (course / "solutions/test").mkdir(parents=True)
    text = f"## Hint\nAdd it.\n\n{heading}\n``` python \nsecret\n``` \n".replace("\n", "\r\n")
    (course / "solutions/test/double.md").write_text(text)
    page = check(abs)._repr_mimebundle_()[0]["text/html"]
    assert ("needs a heading" if "Nothing" in heading else "Add it.") in page
    assert "secret" not in page
