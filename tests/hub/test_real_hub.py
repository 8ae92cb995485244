"""The shipped configuration on a real JupyterHub, with two real Unix users."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import websocket
from jupyter_client.session import Session

from tests.hub import machine
from tests.tools import chromium
from warplab import hub as shipped

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can make users"),
]
START = "notebooks/00_start.ipynb"


@pytest.fixture(scope="module")
def hub():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        stack.callback(os.umask, os.umask(0o022))
        python, variables = machine.shared_python(folder)
        group, (ada, bo) = stack.enter_context(machine.accounts(folder, 2))
        (state := folder / "hub").mkdir(0o700)
        config = Path(shipped.__file__).with_name("jupyterhub_config.py").read_text()
        config = config.replace('group="warplab"', f'group="{group}"')
        # An instructor's mistake: one cache for the whole class.
        config += f'c.Spawner.environment["TRITON_CACHE_DIR"] = "{folder}"\n'
        (state / "jupyterhub_config.py").write_text(config)
        variables |= {"WARPLAB_DEVICE": "cpu", "WARPLAB_CACHE": str(folder)}
        url = stack.enter_context(machine.running_hub(python, variables, state))
        yield SimpleNamespace(url=url, group=group, ada=ada, bo=bo, state=state)


@pytest.fixture(autouse=True)
def log_if_it_fails(hub):
    yield
    print(hub.state.with_suffix(".log").read_text()[-8000:])


class Learner:
    def __init__(self, hub, account):
        self.hub, self.name, self.url = hub.url, account.name, f"{hub.url}/user/{account.name}"
        self.session, answer = machine.log_in(hub.url, account.name, account.password)
        assert answer.status_code == 302
        self.start()

    def _until(self, running):
        deadline = time.monotonic() + machine.PATIENCE
        while True:
            model = self.ask("GET", f"{self.hub}/hub/api/user").json()
            if not model["pending"] and bool(model["server"]) == running:
                return
            assert model["pending"] and time.monotonic() < deadline, model
            time.sleep(0.3)

    def start(self):
        self.session.get(f"{self.hub}/hub/spawn")
        self._until(running=True)
        assert self.session.get(f"{self.url}/").url == f"{self.url}/lab/tree/{START}"

    def stop(self):
        assert self.ask("DELETE", f"{self.hub}/hub/api/users/{self.name}/server").ok
        self._until(running=False)

    def ask(self, method, url, **options):
        path = "/hub/" if url.startswith(f"{self.hub}/hub/") else f"/user/{self.name}/"
        headers = {"X-XSRFToken": self.session.cookies.get("_xsrf", path=path)}
        return self.session.request(method, url, headers=headers, **options)

    def run(self, code):
        """What `code` prints in a new kernel, through the proxy."""
        kernel = self.ask("POST", f"{self.url}/api/kernels", json={"path": "notebooks"}).json()
        address = f"{self.url}/api/kernels/{kernel['id']}/channels".replace("http", "ws", 1)
        mine = [c for c in self.session.cookies if c.path == f"/user/{self.name}/"]
        cookie = "; ".join(f"{c.name}={c.value}" for c in mine)
        request = Session().msg("execute_request", {"code": code, "silent": False})
        printed = ""
        with closing(websocket.create_connection(address, machine.PATIENCE, cookie=cookie)) as link:
            link.send(json.dumps(request | {"channel": "shell"}, default=str))
            while True:
                message = json.loads(link.recv())
                content = message["content"]
                if message["parent_header"].get("msg_id") == request["msg_id"]:
                    assert message["msg_type"] != "error", content
                    printed += content["text"] if content.get("name") == "stdout" else ""
                    if content.get("execution_state") == "idle":
                        return printed


@pytest.fixture(scope="module")
def ada(hub):
    return Learner(hub, hub.ada)


def test_only_the_class_gets_in_and_only_with_its_passwords(hub, ada):
    assert machine.log_in(hub.url, hub.ada.name, hub.bo.password)[1].status_code == 403
    machine.call("gpasswd", "--delete", hub.ada.name, hub.group)
    try:
        assert machine.log_in(hub.url, hub.ada.name, hub.ada.password)[1].status_code == 403
    finally:
        machine.call("gpasswd", "--add", hub.ada.name, hub.group)


def test_a_learner_with_no_home_is_told_so(hub):
    session, _ = machine.log_in(hub.url, hub.bo.name, hub.bo.password)
    away = hub.bo.home.rename(hub.bo.home.with_suffix(".away"))
    try:
        assert "no home folder" in session.get(f"{hub.url}/hub/spawn").text
    finally:
        away.rename(hub.bo.home)


def test_a_browser_is_all_that_a_learner_needs(hub):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(1000 * machine.PATIENCE)
        refused = []
        page.on("websocket", lambda link: link.on("socketerror", lambda why: refused.append(why)))
        page.goto(f"{hub.url}/hub/login?next=/hub/spawn")
        page.fill("#username_input", hub.bo.name)
        page.fill("#password_input", hub.bo.password)
        page.click("#login_submit")
        page.locator("#jp-main-statusbar", has_text="| Idle").wait_for()
        assert page.url.endswith(f"/user/{hub.bo.name}/lab/tree/{START}")
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text("import os; print(os.environ['USER'])")
        page.keyboard.press("Control+Enter")
        page.locator(".jp-OutputArea-output", has_text=hub.bo.name).wait_for()
        assert not refused


PLACES = """
import json, os, tempfile, torch, matplotlib, triton, ipykernel.connect
from tilelang import env
from torch.utils.cpp_extension import _get_build_directory
from helpers import load, paths

out = torch.zeros(2, dtype=torch.int32)
load("__global__ void f(int* out) { out[threadIdx.x] = 7; }").f[1, 2](out)
link = ipykernel.connect.get_connection_info(unpack=True)
places = [
    paths.course_folder(), next(paths.cache_folder().glob("nvrtc")), triton.knobs.cache.dir,
    env.TILELANG_CACHE_DIR, _get_build_directory("mine", False), matplotlib.get_cachedir(),
    tempfile.gettempdir(), os.path.dirname(link["ip"]),
]
for place in places:
    os.makedirs(place, exist_ok=True)
print(json.dumps([out.tolist(), link["transport"], places], default=str))
"""


def test_work_and_caches_are_closed_to_the_other_learner(hub, ada):
    result, transport, places = json.loads(ada.run(PLACES).splitlines()[-1])
    assert result == [7, 7] and transport == "ipc" and places[0] == f"{hub.ada.home}/warplab"

    def may(account, place):
        test = ["test", "-r", place, "-o", "-w", place, "-o", "-x", place]
        return not subprocess.run(["runuser", "-u", account.name, "--", *test]).returncode

    for place in places:
        assert may(hub.ada, place) and not may(hub.bo, place), place
    assert not may(hub.bo, hub.ada.home) and not may(hub.bo, hub.state)
    assert ada.session.get(f"{ada.url}/files/{START}").status_code == 200
    bo, _ = machine.log_in(hub.url, hub.bo.name, hub.bo.password)
    assert bo.get(f"{ada.url}/files/{START}").status_code == 403


def test_the_next_start_keeps_her_work_and_completes_the_copy(hub, ada):
    work = {"type": "file", "format": "text", "content": "// 我的 kernel"}
    header = "kernels/common/tensor_core.cuh"
    assert ada.ask("PUT", f"{ada.url}/api/contents/{header}", json=work).ok
    ada.stop()
    course = hub.ada.home / "warplab"
    shutil.rmtree(course / "solutions")
    ada.start()
    assert (course / header).read_text() == work["content"]
    assert list(course.glob("solutions/02_*/*.md"))
    assert {path.owner() for path in course.rglob("*")} == {hub.ada.name}
