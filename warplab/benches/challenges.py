"""The verdict on each challenge's shipped answer: measured on a GPU, and estimated without."""

from collections.abc import Iterator
from importlib import import_module

from helpers.course.solutions import solution
from helpers.tables import Table
from warplab.unedited import defined_by

NEEDS_GPU = False
LESSONS = ["hierarchy", "banks", "hgemm", "softmax", "nt_gemm", "reduce", "attention"]


def run() -> Iterator[Table]:
    for lesson in LESSONS:
        challenge = import_module(f"warplab.lessons.{lesson}.challenge").CHALLENGE
        answer = defined_by(solution(challenge.name).code, challenge.imports)
        yield Table([challenge.name], [[challenge.judge(answer)]])
