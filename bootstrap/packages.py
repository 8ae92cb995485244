"""What an environment holds, read from its files."""

import contextlib
import csv
import runpy
import shutil
from collections.abc import Container
from importlib import metadata
from pathlib import Path

from bootstrap.builds import BUILDS, CPU, Build


def installed_torch(site: Path) -> tuple[str, Build] | None:
    """Its version as pip knows it, and its build. One for another maker's GPU counts as CPU."""
    for found in metadata.distributions(name="torch", path=[str(site)]):
        cuda = runpy.run_path(str(site / "torch/version.py"))["cuda"] or ""
        return found.version, BUILDS.get(f"cuda{cuda.partition('.')[0]}", CPU)
    return None


def _records(site: Path) -> dict[str, Path]:
    """The name of each package -> the folder in which installers record it."""
    return {f.name.split("-")[0].lower().replace("_", "-"): f for f in site.glob("*.dist-info")}


def any_in(venv: Path) -> bool:
    """Whether it holds more than a new environment does, for any Python."""
    names = {name for site in venv.glob("lib/*/site-packages") for name in _records(site)}
    return bool(names - {"pip", "setuptools"})


def torch_and_its_libraries(site: Path) -> list[str]:
    """They go before another build comes: CUDA 12's and 13's cuDNN have the same files."""
    return [n for n in _records(site) if n == "torch" or n.startswith(("nvidia-", "cuda-toolkit"))]


def forget_broken(site: Path, ours: Container[str], moved: bool) -> None:
    """Make installers see as missing each package of `ours` that was left half written.

    If the environment has `moved`, the same for those with scripts, which name its old place.
    """
    for half_removed in site.glob("~*"):  # pip's name for it
        shutil.rmtree(half_removed, ignore_errors=True)
    for name, folder in _records(site).items():
        if name in ours or name.startswith("nvidia-"):
            files = _files_if_whole(folder)
            has_scripts = any(file.startswith("../../../bin/") for file in files)
            if not files or (moved and has_scripts and name not in ("torch", "pip")):
                shutil.rmtree(folder)


def _files_if_whole(folder: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError):
        with (folder / "RECORD").open(encoding="utf-8", newline="") as record:
            sizes = {file: int(size) for file, _, size in csv.reader(record) if size}
        finished = f"{folder.name}/INSTALLER" in sizes  # the wheel's own RECORD lacks it
        if finished and all((folder.parent / f).stat().st_size >= n for f, n in sizes.items()):
            return list(sizes)
    return []
