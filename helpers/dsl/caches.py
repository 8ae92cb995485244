"""Each DSL keeps a cache in the home folder. These move it to ours, if it cannot stay there."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from helpers import paths


def redirect(library: str, variable: str, unless: str = "") -> None:
    """Set the variable that names a library's cache, if the user has set neither of the two."""
    if variable not in os.environ and unless not in os.environ and (folder := _instead(library)):
        os.environ[variable] = str(folder)


@contextmanager
def while_importing(library: str) -> Iterator[None]:
    """Two of them make their folder at once, and NineToothed heeds no variable but HOME."""
    if library == "tilelang":
        redirect(library, "TILELANG_CACHE_DIR")
    if library != "ninetoothed" or (folder := _instead(library)) is None:
        yield
        return
    home = os.environ.get("HOME")
    import_module("triton")  # which must see the real home
    os.environ["HOME"] = str(folder)
    try:
        yield
    finally:
        del os.environ["HOME"]
        if home is not None:
            os.environ["HOME"] = home


def _instead(library: str) -> Path | None:
    if not os.environ.get("WARPLAB_CACHE") and _usable(Path.home() / f".{library}"):
        return None
    if _usable(folder := paths.cache_folder() / "libraries" / library):
        return folder
    folder = Path(tempfile.mkdtemp(prefix=f"warplab-{library}-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _usable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)
