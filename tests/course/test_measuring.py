import json
from shutil import copytree

import pytest
import torch

from helpers import NeedsGPU, devices, edits, estimate, load, measure, paths
from helpers.course import measuring, recordings
from helpers.course.fingerprints import fingerprint
from helpers.timing.results import Benchmark

KERNEL = "__global__ void f(int* y) { *y = 1; }"
VERSION_1 = """{"format": "warplab-recording", "version": 1, "recordings": [
{"params": {"n": 8}, "source": "%s", "card": "Test card", "driver": "580", "versions": {},
 "date": "2026-01-02", "value": {"$benchmark": {"samples": {"f": [1.5]}, "baseline": "f",
 "card": "Test card", "flops": null, "nbytes": 64}}}
]}"""


def never():
    raise AssertionError("measured without a GPU")


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(devices, "device", torch.device("cpu"))


@pytest.fixture
def record(course, monkeypatch):
    """`measure`, as `warplab record` runs it on a GPU."""

    def recording(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("WARPLAB_MODE", "record")
            patch.setattr(devices, "has_gpu", lambda: True)
            patch.setattr(devices, "card_name", lambda: "Test card")
            patch.setattr(measuring, "_software", lambda: ("580", {"torch": "2"}))
            return measure(*arguments)

    return recording


@pytest.fixture
def file(course):
    (course / "recordings").mkdir()
    return course / "recordings/test.json"


def test_a_recording_is_replayed_with_its_label(record):
    value = {"times": Benchmark({"f": [1.0, 2.0]}, "f", "Test card", 5.0), "cycles": [3, 4]}
    live = record("test", KERNEL, {"n": 8, "dtype": torch.half}, lambda: value)
    replayed = measure("test", KERNEL, {"dtype": torch.half, "n": 8}, never)
    assert live.live and not replayed.live and replayed.value == live.value == value
    assert "recorded on Test card" in replayed.label


def test_stale_and_missing_recordings_are_never_shown(record):
    record("test", KERNEL, {"n": 8}, lambda: 1)
    assert measure("test", f"// a comment\n{KERNEL}\n".replace(" ", "  "), {"n": 8}, never).value
    stale = measure("test", KERNEL.replace("1", "2"), {"n": 8}, never)
    missing = measure("test", KERNEL, {"n": 9}, never)
    assert stale.value is None and "kernel differs" in stale.label
    assert missing.value is None and "none was made" in missing.label


def test_an_edited_launcher_makes_a_recording_stale(record, course, monkeypatch):
    (course / "kernels/f.cu").write_text(KERNEL)
    launcher = course / "kernels/f.py"
    launcher.write_text(text := 'from helpers import load\nLIB = load("f.cu")\nTHREADS = 32\n')
    module = load("f.py")
    record("test", module.LIB, {}, lambda: 1)

    # A learner's copy of that recording, from before recordings named their launchers.
    shipped = course / "shipped"
    copytree(course / "recordings", shipped / "recordings")
    monkeypatch.setattr(paths, "installed_course", lambda: shipped)
    own = course / "recordings/test.json"
    own.write_text(own.read_text().replace('"launchers"', '"unknown"'))

    for saved, value in [(text + "# note", 1), (text.replace("32", "64"), None), (text, 1)]:
        launcher.write_text(saved)
        assert measure("test", module.LIB, {}, never).value == value


def test_a_changed_global_of_a_dsl_kernel_makes_a_recording_stale(record, course):
    (course / "kernels/f.py").write_text(
        "import triton, triton.language as tl\nN = tl.constexpr(1)\n"
        "@triton.jit\ndef f(y):\n    tl.store(y, N)\n"
    )
    module = load("f.py")
    record("test", module.f, {}, lambda: 1)
    assert measure("test", module.f, {}, never).value == 1
    module.N = module.tl.constexpr(2)
    assert measure("test", module.f, {}, never).value is None


def test_a_measurement_that_was_taken_earlier_follows_its_file(record, course):
    (file := course / "kernels/f.cu").write_text(KERNEL)
    record("test", load("f.cu"), {}, lambda: 1)
    held = measure("test", load("f.cu"), {}, never)
    for text, value in [(KERNEL, 1), (KERNEL.replace("1", "2"), None), (KERNEL, 1)]:
        file.write_text(text)
        edits.look()
        assert held.value == value and ("differs" in held.label) == (value is None)


def test_a_card_that_lacks_something_falls_back_on_the_recording(record, monkeypatch):
    def no_permission():
        raise NeedsGPU("No permission.")

    record("test", KERNEL, {}, lambda: 7)
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    result = measure("test", KERNEL, {}, no_permission)
    assert result.value == 7 and result.label.startswith("No permission. Not measured here")


def test_the_fingerprint_sees_headers_defines_and_python(course):
    header, module = course / "kernels/part.h", course / "kernels/launch.py"
    prints = []
    for text, defines in [("// a", {}), ("#define A", {}), ("#define A", {"B": 1})]:
        header.write_text(text)
        prints.append(fingerprint(load(f'#include "part.h"\n{KERNEL}', defines)))
    assert len(set(prints)) == 3
    prints = []
    for text in ["x = 1", '"""Doc."""\nx=1  # comment', "x = 2"]:
        module.write_text(text)
        prints.append(fingerprint("launch.py"))
    assert prints[0] == prints[1] != prints[2]


def test_the_fingerprint_of_version_1_is_fixed():
    assert fingerprint(KERNEL) == "24b2c2b84a331987"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens(file, encoding):
    file.write_text(VERSION_1 % fingerprint(KERNEL), encoding, newline="\r\n")
    assert measure("test", KERNEL, {"n": 8}, never).value.ms("f") == 1.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (VERSION_1[:90], "Restore it"),
        (VERSION_1.replace('"version": 1', '"version": 99'), "Upgrade Warplab"),
        (json.dumps([1]), "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_kept(file, record, text, words):
    file.write_text(text)
    with pytest.raises(recordings.RecordingError, match=words):
        record("test", KERNEL, {}, lambda: 1)
    assert file.read_text() == text


def test_a_name_is_not_a_path():
    with pytest.raises(ValueError, match="name"):
        measure("../test", KERNEL, {}, never)


def test_an_estimate_stands_in_only_where_there_is_no_recording(record):
    def estimated(text):
        return lambda: estimate({"f": lambda: load(text).f[1, 32](torch.zeros(1, dtype=torch.int))})

    record("test", KERNEL, {}, lambda: 1.5)
    assert measure("test", KERNEL, {}, never, never).value == 1.5
    other = KERNEL.replace("1", "2")
    timing = measure("test", other, {}, never, estimated(other))
    assert not timing and timing.estimate.limit("f") == "launch"
    assert timing.label.startswith("Estimated for the H200, not measured")
    assert repr(timing).count("not measured") == 1 and "estimated ms" in timing._repr_html_()


@pytest.mark.parametrize("module", ["__main__", "torch.cuda"])
def test_a_notebooks_failed_check_is_shown_without_the_frames_of_measure(module):
    exec("def wrong(): assert False, '3 of 4 are wrong.'", names := {"__name__": module})
    with pytest.raises(AssertionError) as caught:
        measure("test", load(KERNEL), {}, never, names["wrong"])
    if module == "__main__":
        first, *_ = caught.value._render_traceback_()
        assert first == "Nothing was timed, since a check failed. 3 of 4 are wrong."
    else:
        assert not hasattr(caught.value, "_render_traceback_")
