"""A server for a class, as an instructor would set it up. All of it is removed afterwards."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

ROOT = Path(__file__).parents[2]
PATIENCE = 240


@dataclass(frozen=True)
class Account:
    name: str
    password: str
    home: Path


def call(*command, **options):
    subprocess.run(command, check=True, text=True, **options)


@contextmanager
def accounts(folder, count):
    """A new Unix group and its members, with homes that are open to all, as on many systems."""
    group = f"wl{secrets.token_hex(4)}"
    with ExitStack() as undo:
        call("groupadd", group)
        undo.callback(call, "groupdel", group)
        members = []
        for number in range(count):
            one = Account(f"{group}-{number}", secrets.token_urlsafe(), folder / f"home{number}")
            call("useradd", "--no-log-init", "-m", "-d", one.home, "-G", group, one.name)
            undo.callback(call, "userdel", "--force", one.name)
            call("chpasswd", input=f"{one.name}:{one.password}")
            one.home.chmod(0o755)
            members.append(one)
        yield group, members


def _open_to_all(path):
    path = path.resolve()
    return all(folder.stat().st_mode & 0o001 for folder in (path, *path.parents))


def _within_reach(path, copy, *left_out):
    """`path`, or a copy of it if it lies under a folder that other users cannot enter."""
    if _open_to_all(path):
        return path
    ignore = shutil.ignore_patterns(*left_out)
    one_disk = path.stat().st_dev == copy.parent.stat().st_dev
    put = os.link if one_disk else shutil.copy2
    return shutil.copytree(path, copy, symlinks=True, ignore=ignore, copy_function=put)


def shared_python(folder):
    """This environment, in a form that every user can run: its Python, and variables for it."""
    base = _within_reach(Path(sys.base_prefix), folder / "python", "site-packages", "test", "*.a")
    environment = _within_reach(Path(sys.prefix), folder / "environment")
    checkout = _within_reach(ROOT, folder / "checkout", ".*")
    prefix = folder / "prefix"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "pyvenv.cfg").write_text(f"home = {base / 'bin'}\n")
    (prefix / "bin/python").symlink_to(base / f"bin/python{sysconfig.get_python_version()}")
    for name in ("lib", "etc", "share"):
        (prefix / name).symlink_to(environment / name)
    return prefix / "bin/python", {"PYTHONPATH": str(checkout), "LD_LIBRARY_PATH": f"{base}/lib"}


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def running_hub(python, variables, folder):
    """Yields the address of `warplab hub folder`, whose three ports are all on loopback."""
    public, hub, api = (f"http://127.0.0.1:{port}" for port in free_ports(3))
    command = [python, "-P", "-m", "warplab.cli", "hub", folder, f"--JupyterHub.bind_url={public}"]
    command += [f"--JupyterHub.hub_bind_url={hub}", f"--ConfigurableHTTPProxy.api_url={api}"]
    log = folder.with_suffix(".log")
    with log.open("w") as output:
        process = psutil.Popen(command, env=os.environ | variables, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "JupyterHub is now running" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield public
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            psutil.wait_procs([process], timeout=60)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def log_in(url, name, password):
    """A browser's session without the browser, and the answer to its login."""
    session = requests.Session()
    session.trust_env = False
    session.get(f"{url}/hub/login")
    form = {"username": name, "password": password, "_xsrf": session.cookies["_xsrf"]}
    return session, session.post(f"{url}/hub/login", data=form, allow_redirects=False)
