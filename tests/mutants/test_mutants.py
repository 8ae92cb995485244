"""Only a mutant that is still a right answer may pass a check.

WARPLAB_MUTANTS=all judges every mutant, and WARPLAB_MUTANT_SEED draws another sample and inputs.
"""

import os
from collections import Counter

import pytest

from tests.mutants.classroom import in_own_process
from tests.mutants.judging import FAULTS, equivalents, fates, mutants_of
from tests.mutants.mutator import mutants
from warplab.running import lessons

SAMPLE = 8  # of each answer's mutants

each_lesson = pytest.mark.parametrize("path", lessons(), ids=lambda path: path.stem)


@pytest.mark.heavy
@each_lesson
def test_only_the_listed_mutants_pass(path, monkeypatch):
    monkeypatch.setenv("WARPLAB_EMULATOR_PATIENCE", "2")  # seconds lost to each endless loop
    most = None if os.environ.get("WARPLAB_MUTANTS") == "all" else SAMPLE
    found = in_own_process(fates, path, int(os.environ.get("WARPLAB_MUTANT_SEED", 0)), most)
    counts = Counter(fate.outcome for fate in found)
    print(f"\n{path.stem}: {len(found)} mutants, {dict(counts.most_common())}")
    faults = [" | ".join(fate) for fate in found if fate.outcome in FAULTS]
    assert not faults, "\n".join(faults)
    assert counts["killed"]


@each_lesson
def test_each_listed_mutant_exists_and_has_a_reason(path):
    for exercise, listed in equivalents(path.stem).items():
        assert listed.keys() <= {mutant.name for mutant in mutants_of(path.stem, exercise)}
        assert all(listed.values())


def test_cuda_is_mutated_outside_its_comments_and_types():
    code = "%%cuda k\n// 1 + 1\nvoid f(float* x) {\n    wait<0>();\n    if (i < n) x[i] += y;\n}"
    assert {mutant.name for mutant in mutants(code)} == {
        "4: wait<1>();",
        "4: wait<-1>();",
        "4: without wait<0>();",
        "5: if (i <= n) x[i] += y;",
        "5: if (i < n) x[i] = y;",
    }


def test_python_is_mutated_outside_its_strings_and_defaults():
    code = 'def f(x, n=4):\n    """1 + 1"""\n    fill(x, float("-inf"))\n    return max(x) // 0.5'
    assert {mutant.name for mutant in mutants(code)} == {
        "3: fill(x, 0.0)",
        "3: fill(x, -1e30)",
        '3: without fill(x, float("-inf"))',
        "4: return min(x) // 0.5",
        "4: return max(x) / 0.5",
        "4: return max(x) // 1.0",
        "4: return max(x) // 0.25",
    }
