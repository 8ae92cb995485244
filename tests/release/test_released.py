"""What was released keeps working: its names, and a learner's untouched copy of its course."""

import inspect
import json
import subprocess
import sys
import tarfile
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

from helpers.modes import Mode
from warplab import stubs
from warplab.export.exercises import exercises
from warplab.running import read_notebook, run_notebook

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/names.json"))


def notebooks_of(release):
    with tarfile.open(release / "course.tar.xz") as archive:
        return [name for name in archive.getnames() if name.endswith(".ipynb")]


def still_takes(function, released):
    """Whether every call of the released form is still a call of `function`."""
    positional, _, named = (part.split() for part in released.partition("*"))
    now = inspect.signature(function).parameters
    if inspect.ismethod(function):  # a class method, whose first parameter is bound
        positional = positional[1:]
    added = [now[name] for name in now.keys() - {*positional, *named}]
    optional = all(p.default is not p.empty or p.kind.name.startswith("VAR") for p in added)
    return list(now)[: len(positional)] == positional and now.keys() >= set(named) and optional


@pytest.mark.parametrize("release", RELEASES, ids=attrgetter("name"))
def test_every_name_imports_and_takes_its_arguments(release):
    broken = []
    for module, names in json.loads((release / "names.json").read_text()).items():
        for name, parameters in names.items():
            try:
                found = attrgetter(name)(import_module(module))
            except AttributeError:
                broken.append(f"{module}.{name} is gone")
                continue
            if parameters and inspect.isroutine(found) and callable(found):
                broken += [f"{module}.{name} changed"] * (not still_takes(found, parameters))
        import_module(module)
    assert not broken


def test_a_moved_module_is_one_object_under_both_names():
    from helpers.lessons.banks import checks, goals

    from helpers import diagnosis

    assert checks is import_module("warplab.lessons.banks.checks")
    assert (diagnosis.__name__, goals.__name__) == ("warplab.diagnosis", "warplab.checking")
    with pytest.raises(ModuleNotFoundError, match="nosuch"):
        import_module("helpers.lessons.nosuch")


def test_the_command_runs_under_its_first_name():
    done = subprocess.run([sys.executable, "-m", "helpers.cli"], capture_output=True, text=True)
    assert done.returncode == 0 and "usage: warplab" in done.stdout


@pytest.mark.parametrize("release", RELEASES, ids=attrgetter("name"))
def test_no_released_stub_was_changed_or_dropped(release, tmp_path):
    with tarfile.open(release / "course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    released = {
        (f"{path.stem}/{exercise.name}", exercise.cell.source)
        for path in tmp_path.glob("notebooks/*.ipynb")
        for exercise in exercises(read_notebook(path))
    }
    assert released and released <= {(stub.exercise, stub.source) for stub in stubs.everything()}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("release", "name"),
    [
        pytest.param(release, name, id=f"{release.name}-{Path(name).stem}")
        for release in RELEASES
        for name in notebooks_of(release)
    ],
)
def test_an_untouched_copy_runs_with_its_recordings(release, name, tmp_path):
    with tarfile.open(release / "course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path, log = tmp_path / name, tmp_path / "measured.jsonl"
    log.touch()
    environment = {"WARPLAB_DEVICE": "cpu", "WARPLAB_MEASURE_LOG": str(log)}
    done = run_notebook(read_notebook(path), path, Mode.STATIC, environment)

    verdicts = {exercise.name: exercise.verdict["status"] for exercise in exercises(done)}
    answers = (tmp_path / "solutions" / path.stem).glob("*.md")
    assert verdicts == {answer.stem: "not attempted" for answer in answers}
    assert {json.loads(line)["status"] for line in log.read_text().splitlines()} <= {"fresh"}
