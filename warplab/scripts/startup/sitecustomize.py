"""Python runs this first of all, since `warplab exec` has put its folder on PYTHONPATH.

So the script is started by Python itself, and the processes that it starts pretend too.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

_HERE = Path(__file__).resolve().parent


def _import(name: str, folders: list[str]) -> None:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if os.environ.get("WARPLAB_PRETENDS_IN") == sys.prefix:  # another Python may lack what we need
    for _package in ("ptxemu", "helpers", "warplab"):  # ours, whatever else PYTHONPATH has
        _import(_package, [str(_HERE.parents[2])])
    __import__("warplab.scripts").scripts.pretend()

# The one that this file hides, if there is one.
_import("sitecustomize", [folder for folder in sys.path if Path(folder).resolve() != _HERE])
