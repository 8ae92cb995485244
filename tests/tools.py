"""Programs and fonts that some tests need. Without one a test is skipped, except in CI."""

import os
import shutil
from contextlib import contextmanager

import pytest

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def require(found, what):
    if not found:
        stop = pytest.fail if os.environ.get("WARPLAB_REQUIRE_TOOLS") else pytest.skip
        stop(f"needs {what}")
    return found


def program(*names, package):
    found = next(filter(None, map(shutil.which, names)), None)
    return require(found, f"{names[0]} (on Debian: apt install {package})")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome", package="chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def fake_program(path, script):
    """A shell script that stands in for a tool."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)
