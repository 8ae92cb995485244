"""The answers that each exercise's check is tried on."""

import re
from pathlib import Path

from helpers.course.solutions import solution

FOLDER = Path(__file__).parent


def attempts(lesson, name):
    """(code, the status that it should get, what the verdict should say)"""
    wrong = _sections(FOLDER / lesson / "wrong_answers" / f"{name}.md")
    yield from ((code, "failed", words.strip()) for words, code in wrong)
    if (right := FOLDER / lesson / "right_answers" / f"{name}.md").exists():
        yield from ((code, "passed", "") for _, code in _sections(right))
    yield solution(f"{lesson}/{name}").code, "passed", ""


def _sections(path):
    found = re.findall(r"^## ([^\n]+)\n.*?^```\S*\n(.*?)\n```$", path.read_text(), re.M | re.S)
    assert found, f"{path} has no answer"
    return found
