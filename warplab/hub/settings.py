"""Warplab's settings of JupyterHub."""

import os
import pwd
import sys
from pathlib import Path
from typing import Any

from jupyterhub.spawner import SpawnException

from warplab.hub import readiness

START_SECONDS = 180  # a whole class logs in within the same minute
IDLE_SECONDS = 2 * 3600

# Of the hub's own variables, a learner gets only these.
_PASSED_ON = [
    *("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH", "CONDA_PREFIX"),
    *("CUDA_HOME", "CUDA_VISIBLE_DEVICES", "CC", "CXX", "WARPLAB_DEVICE", "WARPLAB_TURNS"),
]


def configure(c: Any, group: str = "warplab", course: str | os.PathLike[str] | None = None) -> None:
    """Fill in `c`, JupyterHub's configuration. Raises NotReady if learners could not work here."""
    own_course = None if course is None else Path(course).absolute()
    readiness.check(group, own_course)
    python = [sys.executable, "-P", "-m"]

    c.JupyterHub.bind_url = "http://127.0.0.1:8000"
    c.ConfigurableHTTPProxy.command = [*python, "warplab.hub.proxy"]

    c.JupyterHub.authenticator_class = "pam"
    c.PAMAuthenticator.allowed_groups = {group}
    c.Authenticator.allow_existing_users = False  # so that leaving the group ends a login's right
    c.Authenticator.delete_invalid_users = True  # or a removed account would stop the next start
    c.PAMAuthenticator.pam_normalize_username = True  # or Ada would be looked up as ada

    c.JupyterHub.spawner_class = "localprocess"
    c.Spawner.cmd = [*python, "warplab.hub.learner"]
    c.Spawner.pre_spawn_hook = _require_own_home
    c.Spawner.http_timeout = c.Spawner.start_timeout = START_SECONDS
    c.Spawner.env_keep = _PASSED_ON
    c.Spawner.environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "OMP_NUM_THREADS": "1",  # or each learner's torch and NumPy would spin on every core
        "WARPLAB_HUB_COURSE": str(own_course or ""),
    }
    c.Spawner.args = [f"--MappingKernelManager.cull_idle_timeout={IDLE_SECONDS}"]


def _require_own_home(spawner: Any) -> None:
    """The learner sees this message, where a server that fails to start would show none."""
    account = pwd.getpwnam(spawner.user.name)
    home = Path(account.pw_dir)
    if account.pw_uid == 0:
        message = "The course does not run as root. Log in with a learner's account."
        raise SpawnException(message, reason="root")
    if not home.is_dir() or home.stat().st_uid != account.pw_uid:
        message = f"You have no home folder of your own at {home}. Ask your instructor to make one."
        raise SpawnException(message, reason="home")
