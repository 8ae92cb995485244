"""Starts `warplab lab`, and works its page as a learner would."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect

PATIENCE_MS = 180_000
WIDGET = "jupyterapp.shell.currentWidget"

expect.set_options(timeout=PATIENCE_MS)


def _once_listening(log, file):
    """The server writes the file, then names its address, and only then listens."""
    if "To access the server" in log.read_text():
        about = json.loads(file.read_text())
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", about["port"])) == 0:
                return about
    return None


@contextmanager
def lab_server(course, home):
    """Yields what the server says of itself: its url, token and hostname."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    variables = os.environ | dict.fromkeys(folders, str(home)) | {"WARPLAB_DEVICE": "cpu"}
    command = [sys.executable, "-m", "warplab.cli", "lab", str(course), "--no-browser"]
    command += ["--port", "0", "--LabApp.expose_app_in_browser=True"]
    command += ["--LabApp.extension_manager=readonly"]  # the usual one calls PyPI
    log = home / "lab.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=variables, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not (about := _once_listening(log, home / f"jpserver-{server.pid}.json")):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield about
    finally:
        server.terminate()
        server.wait(60)


class Lab:
    def __init__(self, browser, server):
        self.page = browser.new_page(viewport={"width": 1400, "height": 1100})
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.goto(f"{server['url']}?token={server['token']}")
        self._wait_for_kernel()

    def _wait_for_kernel(self):
        status = f"window.{WIDGET}".replace(".", "?.") + "?.sessionContext?.kernelDisplayStatus"
        self.page.wait_for_function(f"{status} === 'idle'")

    @property
    def path(self):
        return self.page.evaluate(f"{WIDGET}.context.path")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def wait_for(self, path):
        self.page.wait_for_function(f"path => {WIDGET}?.context?.path === path", arg=path)
        self._wait_for_kernel()

    def open(self, path):
        self.command("docmanager:open", path=path)
        self.wait_for(path)

    def cells(self):
        return self.page.evaluate(f"{WIDGET}.content.model.toJSON().cells")

    def cell(self, index):
        """Scroll to a cell, since Lab draws only those in view, and make it the active one."""
        script = f"""async index => {{
            const notebook = {WIDGET}.content;
            notebook.activeCellIndex = index;
            await notebook.scrollToItem(index, 'start');
        }}"""
        self.page.evaluate(script, index)
        return self.page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]:visible')

    def run(self, index):
        self.cell(index)
        self.command("notebook:run-cell")

    def save_and_reopen(self):
        """As on the next day: the kernel is gone."""
        path = self.path
        self.command("docmanager:save")
        self.page.evaluate(f"{WIDGET}.sessionContext.shutdown()")
        self.page.evaluate(f"{WIDGET}.dispose()")
        self.open(path)
