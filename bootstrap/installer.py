"""Installs packages from where the user's pip would, but with uv, which is many times faster."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from bootstrap import CannotInstall

# A setting of pip -> uv's variable for it, and what separates several values there.
_SAME_IN_UV = {
    "index-url": ("UV_DEFAULT_INDEX", None),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", None),
    "client-cert": ("SSL_CLIENT_CERT", None),
    "timeout": ("UV_HTTP_TIMEOUT", None),
    "default-timeout": ("UV_HTTP_TIMEOUT", None),
    "retries": ("UV_HTTP_RETRIES", None),
    "no-cache-dir": ("UV_NO_CACHE", None),
}
_NOTHING_TO_UV = {
    *("break-system-packages", "config-file", "disable-pip-version-check", "no-color", "no-input"),
    *("no-warn-script-location", "prefer-binary", "progress-bar", "quiet", "require-virtualenv"),
    *("root-user-action", "user", "verbose"),
}


def pip_settings(python: Path) -> dict[str, str]:
    """What `pip install` takes from its files and variables. It can hold passwords."""
    command = [str(python), "-I", "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")  # a later one wins
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)", listing, re.MULTILINE)
    }


def uv_options(settings: Mapping[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """uv's flags and variables for pip's settings; None if one has no counterpart."""
    flags = []
    variables = {"UV_INDEX_STRATEGY": "unsafe-best-match"}  # pip's rule: the best of all indexes
    for name, value in settings.items():
        if name in _SAME_IN_UV:
            variable, separator = _SAME_IN_UV[name]
            variables[variable] = separator.join(value.split()) if separator else value
        elif name == "constraint":
            flags += [f"--constraint={file}" for file in value.split()]
        elif name == "no-index":
            flags += ["--no-index"] * _is_on(value)
        elif name == "proxy":
            variables |= {"HTTP_PROXY": value, "HTTPS_PROXY": value}
        elif name == "cache-dir":
            variables["UV_CACHE_DIR"] = str(Path(value, "uv").expanduser())
        elif name not in _NOTHING_TO_UV:
            return None
    return flags, variables


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on", "y", "t")


class Installer:
    """For one environment. What the tools print goes to `log`."""

    def __init__(self, python: Path, log: Path, has_pip: bool = True) -> None:
        self._python, self._log = python, log
        self._pip = [str(python), "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]
        self._uv: tuple[list[str], dict[str, str]] | None = None
        self._last_output = ""
        log.write_bytes(b"")
        if not has_pip and not self._run([str(python), "-Im", "ensurepip", "--default-pip"]):
            mend = "On Debian or Ubuntu: sudo apt install python3-venv"
            raise self.failure(f"Python could not make an environment. {mend}")
        self._settings = pip_settings(python)

    def speed_up(self, uv_version: str) -> None:
        """Use uv from now on, if it can be had and can follow pip's settings."""
        options = uv_options(self._settings)
        fetch = [*self._pip, "install", "--no-user", "--retries=1", f"uv=={uv_version}"]
        if options and self._run(fetch):
            self._uv = options

    def offered(self, package: str, index: str | None = None) -> list[str]:
        """Its versions for this Python, in the user's indexes or else in `index`."""
        variables = {f"PIP_{k.upper().replace('-', '_')}": v for k, v in self._settings.items()}
        command = [*self._pip, "index", "versions", package]
        if index:
            if _is_on(self._settings.get("no-index", "")):
                return []
            command += [f"--index-url={index}", "--retries=1", "--timeout=8"]
        self._run(command, variables)
        found = re.search(r"^Available versions: (.*)", self._last_output, re.MULTILINE)
        return found[1].split(", ") if found else []

    def install(self, *arguments: str) -> None:
        if self._uv:
            flags, variables = self._uv
            uv = [str(self._python.with_name("uv")), "pip", "install", f"--python={self._python}"]
            own = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
            if self._run([*uv, *flags, *arguments], variables | own):
                return
            if "No space left on device" in self._last_output:
                raise self.failure()
            print("      uv failed, so pip takes over. It is slower.", file=sys.stderr)
            self._uv = None
        self._must([*self._pip, "install", "--no-user", "--no-compile", *arguments])

    def uninstall(self, *packages: str) -> None:
        self._must([*self._pip, "uninstall", "--yes", *packages])

    def failure(self, cause: str = "The install failed.") -> CannotInstall:
        last = "".join(f"  {line[:300]}\n" for line in self._last_output.splitlines()[-12:])
        return CannotInstall(
            f"{cause}\nThe installer's last words:\n{last}All of them: {self._log}"
        )

    def _must(self, command: list[str]) -> None:
        if not self._run(command):
            raise self.failure()

    def _run(self, command: list[str], variables: Mapping[str, str] | None = None) -> bool:
        with self._log.open("a+", encoding="utf-8", errors="replace") as log:
            print("$", re.sub(r"//[^/ ]*@", "//****@", shlex.join(command)), file=log, flush=True)
            start = log.tell()
            environment = {**os.environ, **(variables or {})}
            with subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            ) as process:
                try:
                    self._wait(process)
                finally:
                    process.kill()  # on an interruption, or it would go on behind the next call
            log.seek(start)
            self._last_output = log.read().strip()
        return process.returncode == 0

    def _wait(self, process: subprocess.Popen[bytes]) -> None:
        """On a terminal, one line shows that a long download is going on."""
        began = time.monotonic()
        while process.poll() is None:
            try:
                process.wait(1)
            except subprocess.TimeoutExpired:
                if sys.stderr.isatty():
                    latest = self._log.read_text("utf-8", "replace").splitlines()[-1].strip()
                    doing = "" if latest.startswith("$") else latest
                    line = f"      {time.monotonic() - began:.0f} s  {doing}"
                    width = shutil.get_terminal_size().columns - 1
                    print(f"\x1b[K{line[:width]}", end="\r", file=sys.stderr, flush=True)
        if sys.stderr.isatty():
            print("\x1b[K", end="", file=sys.stderr, flush=True)
