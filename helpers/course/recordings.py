"""The files in recordings/. Their format is in docs/recordings.md."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from helpers import paths
from helpers.errors import PlainError

FORMAT = "warplab-recording"
VERSION = 1
_OPTIONAL = ("launchers", "outside")


class RecordingError(PlainError, ValueError):
    """A file of recordings cannot be read. It is left as it is."""


@dataclass(frozen=True)
class Recording:
    params: dict[str, Any]
    source: str  # the kernels' fingerprint
    card: str
    driver: str
    versions: dict[str, str]
    date: str
    value: Any
    # The fingerprint of each Python file that launched them, by its path in kernels/.
    launchers: dict[str, str] | None = None
    outside: str | None = None  # the fingerprint of the globals that DSL kernels read


def file_in(folder: Path, name: str) -> Path:
    return folder / f"{name}.json"


def read(path: Path) -> list[Recording]:
    """Every recording in a file; none if there is no such file."""
    try:
        return list(_parse(path, path.read_bytes()))
    except FileNotFoundError:
        return []


@lru_cache(maxsize=32)
def _parse(path: Path, content: bytes) -> tuple[Recording, ...]:
    mend = "Restore it, or delete it and run `warplab record` on a GPU."
    try:
        document = json.loads(content)
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["version"] > VERSION:
            mend = "Upgrade Warplab."
            raise ValueError(f"it has version {document['version']}, and this reads {VERSION}")
        names = [field.name for field in fields(Recording)]
        entries = (dict.fromkeys(_OPTIONAL) | entry for entry in document["recordings"])
        return tuple(Recording(*(entry[name] for name in names)) for entry in entries)
    except (ValueError, TypeError, KeyError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise RecordingError(f"{path} cannot be read as recordings: {cause}. {mend}") from None


def update(path: Path, keep: Callable[[Recording], bool], *new: Recording) -> None:
    """Drop the recordings that `keep` refuses and add `new`, safely beside another writer."""
    lock = paths.cache_folder() / "recordings.lock"
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        kept = [*filter(keep, read(path)), *new]
        entries = ({k: v for k, v in asdict(r).items() if v or k not in _OPTIONAL} for r in kept)
        lines = sorted(json.dumps(entry, ensure_ascii=False) for entry in entries)
        head = f'{{"format": "{FORMAT}", "version": {VERSION}, "recordings": [\n'
        paths.write_whole(path, (head + ",\n".join(lines) + "\n]}\n").encode())
