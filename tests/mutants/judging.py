"""What a lesson's checks make of the mutants of its answers, and of other draws of their inputs."""

import random
import re
import tomllib
from typing import NamedTuple

from helpers.course.solutions import solution
from tests.lessons.answers import FOLDER, attempts
from tests.mutants.classroom import Classroom
from tests.mutants.mutator import is_cuda, mutants

# It passes and is not listed; it is listed and fails; or a kernel, which cannot raise one of
# Python's errors, made the check or the emulator raise one.
FAULTS = ("survived", "refused", "crashed")


class Fate(NamedTuple):
    exercise: str
    mutant: str
    outcome: str  # "invalid", "same PTX", "killed", "equivalent", or one of FAULTS
    words: str = ""


def mutants_of(lesson, exercise):
    return mutants(solution(f"{lesson}/{exercise}").code)


def equivalents(lesson):
    """exercise -> mutant -> why it is still a right answer"""
    return tomllib.loads((FOLDER / lesson / "equivalent_mutants.toml").read_text())


def fates(path, seed, most=None):
    """Judge `most` mutants of each answer, or all. `seed` draws them, and the checks' inputs."""
    classroom, found = Classroom(path), []
    for exercise in classroom.checks:
        chosen = mutants_of(path.stem, exercise)
        random.Random(f"{seed} {exercise}").shuffle(chosen)
        found += judge(classroom, path.stem, exercise, chosen[:most], seed)
    return found


def judge(classroom, lesson, exercise, chosen, seed):
    answer, listed = solution(f"{lesson}/{exercise}").code, equivalents(lesson).get(exercise, {})
    if error := classroom.answer(exercise, answer):
        raise error
    original, verdicts = _ptx(classroom, answer), {}
    # Or a check that refused everything would kill every mutant.
    assert (verdict := classroom.verdict(exercise, seed)), f"{exercise}'s own answer: {verdict}"
    for mutant in chosen:
        if error := classroom.answer(exercise, mutant.code):
            yield Fate(exercise, mutant.name, "invalid", str(error))
        elif (code := _ptx(classroom, mutant.code)) == original:
            yield Fate(exercise, mutant.name, "same PTX")
        else:
            if code not in verdicts:
                verdicts[code] = classroom.verdict(exercise, seed)
            verdict = verdicts[code]
            yield Fate(exercise, mutant.name, _outcome(mutant, verdict, listed), verdict.message)


def _outcome(mutant, verdict, listed):
    if is_cuda(mutant.code) and re.match(r"\w+Error: ", verdict.message):
        return "crashed"
    if mutant.name in listed:
        return "equivalent" if verdict else "refused"
    return "survived" if verdict else "killed"


def _ptx(classroom, code):
    """What a CUDA cell has compiled to, less its line numbers. Python stands for itself."""
    if not is_cuda(code):
        return code
    library = classroom.shell.user_ns[code.split()[1]]
    return re.sub(r"(?m)^\s*\.(loc|file)\b.*\n", "", library[dir(library)[0]].ptx)


def unsteady_verdicts(path, seeds):
    """Each right or wrong answer that gets the other verdict with one of the seeds."""
    classroom, found = Classroom(path), []
    for exercise in classroom.checks:
        for code, status, _ in attempts(path.stem, exercise):
            if error := classroom.answer(exercise, code):
                raise error
            for seed in seeds:
                if (verdict := classroom.verdict(exercise, seed)).status != status:
                    found.append(f"{exercise}, with seed {seed}: {verdict}\n{code}")
    return found
