"""Store the lessons' GPU timings in recordings/, for machines without a GPU.

Only what is missing or stale is measured. Recordings that a lesson no longer asks for are dropped.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path
from typing import Any

from helpers import paths
from helpers.course import recordings
from helpers.modes import Mode
from warplab.cli._notebooks import add_time_limit, name_courses

Request = dict[str, Any]  # name, source, params, status and course of one call of `measure`


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="number or path; default: all")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--check", action="store_true", help="list what is missing or stale; needs no GPU"
    )
    choice.add_argument("--again", action="store_true", help="measure everything anew")
    add_time_limit(parser, default=1800)  # one cell may compile and time hundreds of settings


def run(arguments: argparse.Namespace) -> int:
    from helpers import devices, limits
    from warplab import running

    lessons = [*map(running.find_lesson, arguments.lessons)] or running.lessons()
    if not arguments.check:
        devices.require_gpu("Recording")
        limits.refuse("Recording")
    mode = Mode.CHECK if arguments.check else Mode.RERECORD if arguments.again else Mode.RECORD
    name_courses(lessons)
    requests: list[Request] = []
    for path in lessons:
        requests += (asked := _requests(path, mode, arguments.cell_timeout))
        counts = Counter(request["status"] for request in asked)
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        print(f"{path.name}: {summary or 'it measures nothing'}.", flush=True)
        for request in filter(_is_lacking, asked):
            print(f"  {request['status']}: {request['name']} {json.dumps(request['params'])}")
    if not arguments.check:
        _drop_unused(requests)
    return int(any(map(_is_lacking, requests)))


def _is_lacking(request: Request) -> bool:
    return request["status"] in ("missing", "stale")


def _key(source: str, params: dict[str, Any]) -> str:
    return json.dumps([source, params], sort_keys=True)


def _requests(path: Path, mode: Mode, cell_seconds: float) -> list[Request]:
    """Run a lesson, and return the first request for each measurement."""
    from warplab import running

    with tempfile.NamedTemporaryFile("r", suffix=".jsonl") as log:
        environment = {"WARPLAB_MEASURE_LOG": log.name}
        running.run_notebook(running.read_notebook(path), path, mode, environment, cell_seconds)
        first: dict[tuple[str, str], Request] = {}
        for request in map(json.loads, log):
            first.setdefault((request["name"], _key(request["source"], request["params"])), request)
    with chdir(path.parent):  # as the kernel does, whatever the working folder
        course = paths.course_folder()
    return [request | {"course": course} for request in first.values()]


def _drop_unused(requests: list[Request]) -> None:
    """A file of recordings belongs to one lesson, so what that run did not ask for is unused."""
    wanted = defaultdict(set)
    for request in requests:
        wanted[request["course"], request["name"]].add(_key(request["source"], request["params"]))
    for (course, name), keys in wanted.items():
        file = recordings.file_in(course / "recordings", name)
        unused = [old for old in recordings.read(file) if _key(old.source, old.params) not in keys]
        if unused:
            recordings.update(file, lambda old: old not in unused)  # noqa: B023
