"""Brings a clone's .venv up to date, or finds at once that it is."""

import contextlib
import fcntl
import hashlib
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bootstrap import CannotInstall, builds, packages
from bootstrap.builds import BUILDS, CPU, CUDA13, Build
from bootstrap.installer import Installer

OLDEST_GLIBC = {"x86_64": 28, "aarch64": 34}  # 2.N, for the wheels of torch and of TileLang
PENDING = "pending"


@dataclass
class State:
    """The file .venv/.installed."""

    version: int = 1
    root: str = ""
    build: str = ""  # the one that was wanted, which an index may not have had
    torch: str = ""  # the version that we chose; PENDING until it is in place
    extras: list[str] = field(default_factory=list)
    stamp: str = ""  # written last, so that an interrupted install is taken up again


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Environment:
    def __init__(self, root: Path) -> None:
        self.root, self.venv = root, root / ".venv"
        self.python = self.venv / "bin/python"
        self.site = self.venv / "lib/python{}.{}/site-packages".format(*sys.version_info)
        self.pins = builds.read_pins(root / "constraints.txt")
        recipe = [root / "constraints.txt", root / "pyproject.toml", Path(builds.__file__)]
        texts = [os.fsencode(self.site), *(file.read_bytes() for file in recipe)]
        self.stamp = hashlib.sha256(b"".join(texts)).hexdigest()
        self.state = State()

    def prepare(self, extras: Sequence[str]) -> None:
        asked = builds.asked_for()
        if self._is_ready(extras, asked):
            return
        _check_system()
        with _alone_in(self.root):
            if not self._is_ready(extras, asked):
                self._install(extras, asked)

    def _is_ready(self, extras: Sequence[str], asked: tuple[Build, str] | None) -> bool:
        with contextlib.suppress(OSError, ValueError, TypeError):  # release 0.1.0 wrote no JSON
            self.state = State(**json.loads((self.venv / ".installed").read_bytes()))
        return (
            self.state.stamp == self.stamp
            and set(extras) <= set(self.state.extras)
            and (not asked or asked[0].name == self.state.build)
            and self.python.exists()
        )

    def _save(self) -> None:
        (draft := self.venv / ".installed.new").write_text(json.dumps(asdict(self.state)))
        draft.replace(self.venv / ".installed")

    def _install(self, extras: Sequence[str], asked: tuple[Build, str] | None) -> None:
        began, state = time.monotonic(), self.state
        say(f"[1/3] Preparing {self.venv}")
        if Path(sys.prefix).resolve() != self.venv.resolve():  # ./run prefers its Python
            self._create()
        moved = state.root not in ("", str(self.root))
        packages.forget_broken(self.site, {*self.pins, "pip", "warplab"}, moved)
        replacement = self._torch_to_install(asked)
        if replacement:
            state.build, state.torch = replacement[0].name, PENDING
        state.extras = sorted({*extras, *(state.extras if state.stamp == self.stamp else ())})
        state.root, state.stamp = str(self.root), ""
        self._save()
        has_pip = any(self.site.glob("pip-*.dist-info"))
        installer = Installer(self.python, self.venv / "install.log", has_pip)
        installer.speed_up(self.pins["uv"])

        replaced = replacement and self._install_torch(installer, *replacement)
        torch, build = packages.installed_torch(self.site) or sys.exit("torch went missing.")
        if not replaced:
            self._keep_torch(torch, build, asked)

        tools = ", with the development tools" if "dev" in state.extras else ""
        say(f"[3/3] Installing the other packages{tools}")
        pins = builds.pins_beside(torch, build, self.pins)
        (file := self.venv / "constraints.txt").write_text(
            "".join(f"{name}=={pin}\n" for name, pin in pins.items())
        )
        project = f"{self.root}[{','.join(state.extras)}]" if state.extras else str(self.root)
        installer.install(f"--constraint={file.as_uri()}", "--editable", project)
        state.stamp = self.stamp
        self._save()
        say(f"Ready after {time.monotonic() - began:.0f} s.")

    def _create(self) -> None:
        if not (self.venv / ".installed").exists() and packages.any_in(self.venv):
            raise CannotInstall(
                f"{self.venv} holds packages that ./run did not install, for a Python that it "
                "will not use. Move that folder away or delete it, and call ./run again."
            )
        command = [sys.executable, "-m", "venv", "--clear", "--without-pip", str(self.venv)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise CannotInstall(f"Python could not make an environment. {done.stderr.strip()}")

    def _torch_to_install(self, asked: tuple[Build, str] | None) -> tuple[Build, str] | None:
        """The build and the reason for it; None if the torch that is here stays."""
        state, here = self.state, packages.installed_torch(self.site)
        before = (BUILDS[state.build], "it was chosen before") if state.build in BUILDS else None
        if not here or state.torch == PENDING:
            return asked or before or builds.for_this_machine()
        version, build = here
        if asked and asked[0].name not in (state.build, build.name):
            return asked
        if version == state.torch and version not in build.versions(self.pins):
            return asked or before  # the pin has moved
        return None

    def _install_torch(self, installer: Installer, build: Build, reason: str) -> bool:
        """False if that build cannot be had, and the torch that is here stays."""
        say(f"[2/3] Installing the {build.title} build of torch, since {reason}")
        say("      To choose another: WARPLAB_TORCH=cpu, cuda12 or cuda13")
        source = self._find_torch(installer, build)
        if not source and build is not CUDA13 and (source := self._find_torch(installer, CUDA13)):
            if packages.installed_torch(self.site):
                say("      PyTorch's index is out of reach, so the torch that is here stays.")
                self.state.torch = ""
                return False
            say("      PyTorch's index is out of reach, so it is PyPI's CUDA 13 build instead.")
            say("      That is 3 GB larger, and runs every lesson without a GPU too.")
        if not source:
            cause = f"No index that pip can reach has torch {build.versions(self.pins)[-1]}."
            raise installer.failure(f"{cause} Check the network, and `pip config list`.")
        if old := packages.torch_and_its_libraries(self.site):
            installer.uninstall(*old)
        version, index = source
        more = [f"--extra-index-url={index}"] if index else []
        installer.install("--no-deps", f"torch==={version}", *more)
        self.state.torch = version
        self._save()
        return True

    def _find_torch(self, installer: Installer, build: Build) -> tuple[str, str | None] | None:
        """Its version, and the index that has it if the user's own do not."""
        for index in (None, build.index):
            offered = installer.offered("torch", index)
            for version in build.versions(self.pins):
                if version in offered:
                    return version, index
        return None

    def _keep_torch(self, version: str, build: Build, asked: tuple[Build, str] | None) -> None:
        say(f"[2/3] Keeping torch {version}, the {build.title} build")
        self.state.build = asked[0].name if asked else self.state.build or build.name
        if version in build.versions(self.pins):
            self.state.torch = version
        best, reason = asked or builds.for_this_machine()
        uses_the_gpu = 0 < build.oldest_driver <= best.oldest_driver
        if not asked and best is not CPU and not uses_the_gpu:
            say(f"      It cannot use this GPU, where {reason}. WARPLAB_TORCH={best.name} can.")


def _check_system() -> None:
    if not (oldest := OLDEST_GLIBC.get(platform.machine())):
        raise CannotInstall(f"Warplab needs x86-64 or 64-bit Arm, not {platform.machine()}.")
    library, version = platform.libc_ver()
    if library != "glibc" or int(version.split(".")[1]) < oldest:
        found = f"glibc {version}" if library == "glibc" else "another C library"
        raise CannotInstall(
            f"Warplab's packages need glibc 2.{oldest} or later, and this Linux has {found}. "
            "Use the container in docs/installing.md."
        )


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another ./run, which is installing.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:  # a network file system may have no locks
            pass
        yield
    finally:
        os.close(descriptor)
