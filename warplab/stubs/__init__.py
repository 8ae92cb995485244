"""Every form in which each exercise was ever handed out, in files named LESSON.json.

The course's are beside this file, and an instructor's are in stubs/ of their course folder.
A check says "Not attempted" to any of them, so an old copy of the course keeps working, and a
handout goes back to one of them. The format is in docs/contributing.md.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from helpers import paths
from helpers.errors import PlainError

FORMAT = "warplab-stubs"
VERSION = 1
FOLDER = Path(__file__).parent

_handed_out: dict[str, list[str]] = {}


class StubError(PlainError, ValueError):
    """A file of stubs cannot be read or added to. It is left as it is."""


@dataclass(frozen=True)
class Stub:
    exercise: str  # LESSON/NAME, as in solutions/
    cell_id: str
    check: str  # the text of the cell that checks it
    fingerprint: str | None  # of what the check is given; None if the stub itself gives up
    source: str


def own_folder() -> Path:
    return paths.course_folder() / "stubs"


def everything(folder: Path | None = None) -> list[Stub]:
    files = [file for place in _folders(folder) for file in sorted(place.glob("*.json"))]
    return [stub for file in files for stub in _read(file)]


def versions(exercise: str, folder: Path | None = None) -> list[Stub]:
    """The stubs of LESSON/NAME, oldest first: the course's, then the instructor's."""
    files = [_file_of(exercise, place) for place in _folders(folder)]
    return [stub for file in files for stub in _read(file) if stub.exercise == exercise]


def fingerprints(exercise: str) -> list[str]:
    stored = [stub.fingerprint for stub in versions(exercise) if stub.fingerprint]
    return stored + _handed_out.get(exercise, [])


def handed_out(digests: Mapping[str, Iterable[str]]) -> None:
    """A student's notebook calls this, since their instructor's stubs/ does not come with it."""
    _handed_out.update({exercise: list(some) for exercise, some in digests.items()})


def append(stub: Stub, folder: Path | None = None) -> Path:
    file = _file_of(stub.exercise, folder or FOLDER)
    paths.write_whole(file, _text([*_read(file), stub]).encode())
    return file


def _folders(only: Path | None) -> list[Path]:
    return [only] if only else list(dict.fromkeys([FOLDER, own_folder()]))


def _file_of(exercise: str, folder: Path) -> Path:
    return folder / f"{exercise.partition('/')[0]}.json"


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
