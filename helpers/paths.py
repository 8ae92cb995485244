"""Where the course's files and the cache are, and how a file is written safely."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_other_kernels: ContextVar[Path | None] = ContextVar("other_kernels", default=None)


def installed_course() -> Path:
    """The course as shipped: package data in a wheel, the repository in a checkout."""
    packaged = _PACKAGE / "data"
    return packaged if packaged.is_dir() else _PACKAGE.parent


def course_folder() -> Path:
    """The learner's copy, found at or above the working folder; else the installed one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "kernels").is_dir() and (folder / "notebooks").is_dir():
            return folder
    return installed_course()


def search_path(subfolder: str) -> list[Path]:
    """`subfolder` of the learner's copy, then of the installed course."""
    if subfolder == "kernels" and (other := _other_kernels.get()):
        return [other]
    return list(dict.fromkeys([course_folder() / subfolder, installed_course() / subfolder]))


@contextmanager
def kernels_from(folder: Path) -> Iterator[None]:
    """Within this block, `folder` stands for kernels/."""
    token = _other_kernels.set(folder)
    try:
        yield
    finally:
        _other_kernels.reset(token)


def find(subfolder: str, path: str | os.PathLike[str]) -> Path:
    """Resolve a path that is absolute, or relative to a folder of the course such as kernels/."""
    places = list(dict.fromkeys(root / Path(path).expanduser() for root in search_path(subfolder)))
    for place in places:
        if place.is_file():
            return place.resolve()
    tried = ", ".join(map(str, places))
    raise FileNotFoundError(
        f"There is no file {os.fspath(path)!r}. A relative path starts in {subfolder}/. "
        f"Tried: {tried}"
    )


def read_source(path: Path) -> str:
    """A source file's text. Bytes that are not UTF-8, as in a GBK comment, do no harm."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def unchanged(files: Mapping[str, str]) -> bool:
    """Whether each of these files still holds the text that was read from it."""
    return all(Path(f).is_file() and read_source(Path(f)) == text for f, text in files.items())


def cache_folder() -> Path:
    """Where compiled kernels are kept. It is safe to delete at any time."""
    if chosen := os.environ.get("WARPLAB_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warplab"


def write_whole(path: Path, content: bytes, durable: bool = False) -> None:
    """Write a file so that a reader, or a crash, finds the old one or the new one, never half.

    With `durable`, that holds after a power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        if durable:
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:  # a full disk's own error names no file, and others name `partial`
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
