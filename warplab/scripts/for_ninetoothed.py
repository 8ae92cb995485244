"""NineToothed, under the pretence. Its kernels are Triton's, but for those built ahead of time."""

import atexit
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from helpers.errors import NeedsGPU


def install() -> None:
    aot, build = (vars(sys.modules[f"ninetoothed.{name}"]) for name in ("aot", "build"))
    aot["_aot"] = build["_load_launch_func"] = build["_generate_launch_func"] = _refuse
    # Its tuner stores times on disk, where a GPU's later run would take estimates for its own.
    tuner: Any = sys.modules["ninetoothed.auto_tuner"]
    tuner._AUTO_TUNING_CACHE_DIR = folder = Path(tempfile.mkdtemp(prefix="warplab-tuning-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise NeedsGPU(
        'A kernel that NineToothed builds ahead of time, with caller="cuda" or ninetoothed.build, '
        "is a C++ library, which needs an NVIDIA GPU. Use ninetoothed.make with its default caller."
    )
