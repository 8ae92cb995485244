"""`measure`: the one way to ask what only a GPU can tell. Without one, it gives a recording."""

import datetime
import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from helpers import devices, edits, paths
from helpers.course import recordings
from helpers.course.fingerprints import (
    fingerprint,
    launcher_fingerprint,
    launcher_fingerprints,
    outside_fingerprint,
)
from helpers.course.recordings import Recording
from helpers.course.tracebacks import is_ours, shorten
from helpers.cuda import driver
from helpers.cuda.toolkit import find_program, nvrtc_version
from helpers.errors import NeedsGPU
from helpers.modes import Mode, mode
from helpers.timing.measurement import Measurement, report
from helpers.timing.measurement import watching as watching
from helpers.timing.results import Benchmark

_BENCHMARK_TAG = "$benchmark"
_NO_RECORDING = "No recording for this setting"
_PACKAGES = ("torch", "triton", "tilelang", "ninetoothed")


def measure(
    name: str,
    kernels: Any,
    params: Mapping[str, Any],
    fn: Callable[[], Any],
    estimated: Callable[[], Any] | None = None,
) -> Measurement:
    """Call `fn` on a GPU. Elsewhere, find what `warplab record` stored for these very kernels.

    `name` is the recording's file name. `kernels` is what `fn` runs (see `fingerprint`), and
    `params` is all else that the result depends on. `fn` returns JSON-like data, which may hold
    Benchmarks; tuples, arrays and tensors come back as lists. If it raises NeedsGPU, because
    this card lacks something, the recording stands in. If there is none either, as after an edit,
    `estimated` is called: it returns what `estimate` does, which becomes the result's `estimate`.

    The result follows the kernels' files, as what `load` gives does.
    """
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"A measurement's name has letters, digits, '-' and '_', not {name!r}.")
    if estimated is not None and not callable(estimated):
        raise TypeError("`estimated` must be a function, as in lambda: estimate({...}).")
    plain_params = json.loads(json.dumps(dict(params), default=_param, sort_keys=True))
    measurement = _Following(
        partial(_or_estimate, partial(_take, name, kernels, plain_params, fn), estimated)
    )
    report(measurement)
    return measurement


class _Following(Measurement):
    """A measurement that is taken again when it is read after one of its files was saved."""

    def __init__(self, take: Callable[[], Measurement]) -> None:
        with edits.one_text(), edits.using() as used:
            try:
                taken = take()
            except AssertionError as error:
                if error.args and is_ours(error):  # a check, which has said what is wrong
                    shorten(error, f"Nothing was timed, since a check failed. {error}")
                raise
        watch = edits.Watch({file: text for one in used for file, text in one.files.items()})
        vars(self).update(vars(taken), _take=take, _watch=watch)

    def __getattribute__(self, name: str) -> Any:
        if name in ("value", "label", "live", "estimate") and self._watch.edited(hurried=True):
            _Following.__init__(self, self._take)
        return super().__getattribute__(name)


def _or_estimate(
    take: Callable[[], Measurement], estimated: Callable[[], Any] | None
) -> Measurement:
    taken = take()
    if taken or mode().visits_recordings:
        return taken
    if estimated is None:
        return replace(taken, label=f"{taken.label} Measuring it needs a GPU.")
    lacking, estimate = taken.label.partition(_NO_RECORDING)[0], estimated()  # what this card lacks
    return Measurement(None, lacking + estimate.label, estimate=estimate)


def _take(name: str, kernels: Any, params: dict[str, Any], fn: Callable[[], Any]) -> Measurement:
    source, outside = fingerprint(kernels), outside_fingerprint(kernels)
    if not devices.has_gpu() or mode() is Mode.CHECK:
        return _recorded(name, source, outside, params)
    if mode() is Mode.RECORD and _find(name, source, outside, params)[0] == "fresh":
        return _recorded(name, source, outside, params)
    try:
        value = json.loads(json.dumps(fn(), default=_encode))
    except NeedsGPU as reason:
        recorded = _recorded(name, source, outside, params)
        return Measurement(recorded.value, f"{reason} {recorded.label}")
    driver.check_for_fault()
    if mode().visits_recordings:
        today = datetime.date.today().isoformat()
        launchers = launcher_fingerprints(kernels)
        recordings.update(
            recordings.file_in(paths.course_folder() / "recordings", name),
            lambda old: (old.source, old.params) != (source, params),
            Recording(
                params, source, devices.card_name(), *_software(), today, value, launchers, outside
            ),
        )
        _log(name, source, params, "recorded")
    return Measurement(_decode(value), f"Measured live on {devices.card_name()}.", live=True)


def _find(
    name: str, source: str, outside: str | None, params: dict[str, Any]
) -> tuple[str, Recording | None]:
    """("fresh", the recording), or why there is none: "stale" or "missing"."""
    alike = [
        recording
        for folder in paths.search_path("recordings")
        for recording in recordings.read(recordings.file_in(folder, name))
        if recording.params == params
    ]
    for recording in alike:
        # A copy that was stored without its launchers is known by the course's own.
        twins = [one for one in alike if replace(one, launchers=None) == recording] or [recording]
        same = recording.source == source and recording.outside in (None, outside)
        if same and not any(map(_launcher_was_edited, twins)):
            return "fresh", recording
    return "stale" if alike else "missing", None


def _launcher_was_edited(recording: Recording) -> bool:
    try:
        recorded = (recording.launchers or {}).items()
        return any(launcher_fingerprint(file) != old for file, old in recorded)
    except FileNotFoundError:
        return True


def _recorded(name: str, source: str, outside: str | None, params: dict[str, Any]) -> Measurement:
    status, found = _find(name, source, outside, params)
    _log(name, source, params, status)
    if found:
        label = f"Not measured here: recorded on {found.card}, {found.date}."
        return Measurement(_decode(found.value), label)
    edited = "the kernel differs from the recorded one, or its launcher does"
    cause = edited if status == "stale" else "none was made"
    return Measurement(None, f"{_NO_RECORDING}: {cause}.")


def _log(name: str, source: str, params: dict[str, Any], status: str) -> None:
    """Tell `warplab record`, which runs the notebook in another process, what was asked for."""
    if path := os.environ.get("WARPLAB_MEASURE_LOG"):
        with Path(path).open("a") as log:
            entry = {"name": name, "source": source, "params": params, "status": status}
            print(json.dumps(entry), file=log)


def _param(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value).__name__ == "dtype":
        return str(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"params holds numbers, text, lists and dtypes, not a {type(value).__name__}.")


def _encode(value: Any) -> Any:
    if isinstance(value, Benchmark):
        return {_BENCHMARK_TAG: asdict(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A measurement cannot hold a {type(value).__name__}.")


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _BENCHMARK_TAG in value:
        return Benchmark(**value[_BENCHMARK_TAG])
    return {key: _decode(item) for key, item in value.items()}


@cache
def _software() -> tuple[str, dict[str, str]]:
    """The driver's release, and the versions of the libraries that compile kernels."""
    release = f"for CUDA {devices.driver_version() // 1000}.{devices.driver_version() % 1000 // 10}"
    if smi := find_program("nvidia-smi"):
        query = [smi, "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"]
        answer = subprocess.run(query, capture_output=True, text=True)
        release = release if answer.returncode else answer.stdout.strip()
    versions = {"nvidia-cuda-nvrtc": "{}.{}".format(*nvrtc_version())}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return release, versions
