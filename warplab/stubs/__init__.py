"""Every form in which each exercise was ever handed out: LESSON.json, beside this file.

A check says "Not attempted" to any of them, so an old copy of the course keeps working, and a
handout goes back to one of them. The format is in docs/contributing.md.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from helpers import paths
from helpers.errors import PlainError

FORMAT = "warplab-stubs"
VERSION = 1
FOLDER = Path(__file__).parent


class StubError(PlainError, ValueError):
    """A file of stubs cannot be read or added to. It is left as it is."""


@dataclass(frozen=True)
class Stub:
    exercise: str  # LESSON/NAME, as in solutions/
    cell_id: str
    check: str  # the text of the cell that checks it
    fingerprint: str | None  # of what the check is given; None if the stub itself gives up
    source: str


def everything() -> list[Stub]:
    return [stub for file in sorted(FOLDER.glob("*.json")) for stub in _read(file)]


def versions(exercise: str) -> list[Stub]:
    """The stubs of LESSON/NAME, oldest first."""
    return [stub for stub in _read(_file_of(exercise)) if stub.exercise == exercise]


def append(stub: Stub) -> None:
    file = _file_of(stub.exercise)
    paths.write_whole(file, _text([*_read(file), stub]).encode())


def _file_of(exercise: str) -> Path:
    return FOLDER / f"{exercise.partition('/')[0]}.json"


def _text(stubs: Sequence[Stub]) -> str:
    entries = [asdict(stub) | {"source": stub.source.split("\n")} for stub in stubs]
    document = {"format": FORMAT, "version": VERSION, "stubs": entries}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _read(file: Path) -> list[Stub]:
    if not file.exists():
        return []
    try:
        document = json.loads(file.read_bytes())
        if (document["format"], document["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is not version {VERSION} of {FORMAT}")
        return [Stub(**one | {"source": "\n".join(one["source"])}) for one in document["stubs"]]
    except (ValueError, TypeError, KeyError) as error:
        raise StubError(f"{file} cannot be read as stubs: {error}. Restore it.") from None
