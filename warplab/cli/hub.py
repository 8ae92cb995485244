"""Serve the course to a class, with JupyterHub. Run it as root.

Flags that are not listed here, such as --port=8080, go to JupyterHub.
"""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

from helpers import paths
from warplab import hub
from warplab.cli import CommandError

PASSES_ON_FLAGS = True
CONFIG = "jupyterhub_config.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "warplab hub DIR [JUPYTERHUB FLAGS]"
    parser.epilog = f"DIR holds the hub's database and your {CONFIG}, and is made if it is new."


def _enter(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise CommandError(
            f"Other users can open {folder}, and it would hold the hub's secrets. Name a new "
            "folder, or give this one to root with the mode 700."
        )
    config = folder / CONFIG
    if not os.path.lexists(config):
        paths.write_whole(config, Path(hub.__file__).with_name(CONFIG).read_bytes())
        print(f"Wrote {config}, which is yours to edit.", flush=True)
    os.chdir(folder)
    return config


def run(arguments: argparse.Namespace) -> int:
    flags = list(arguments.unknown)
    if not flags or flags[0].startswith("-"):
        raise CommandError("Name a folder for the hub's own files: warplab hub /srv/warplab")
    if not (find_spec("jupyterhub") and find_spec("configurable_http_proxy")):
        raise CommandError('JupyterHub is not installed. In the checkout: pip install ".[hub]"')
    if os.geteuid() != 0:
        raise CommandError(
            "The hub starts each learner's server as that learner, so it needs root."
        )
    config = _enter(Path(flags.pop(0)).absolute())

    from jupyterhub.app import JupyterHub
    from traitlets.config.loader import PyFileConfigLoader

    # JupyterHub would bury a mistake in the file under a traceback.
    PyFileConfigLoader(str(config)).load_config()
    JupyterHub.launch_instance([f"--config={config}", *flags])
    return 0
