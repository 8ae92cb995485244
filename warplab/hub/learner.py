"""Starts one learner's JupyterLab. The hub runs this as that learner, so it needs no privilege."""

import fcntl
import os
import stat
import sys
import tempfile
from pathlib import Path

from helpers import lab
from warplab.copying import CannotCopy, copy_course

COURSE = "warplab"  # in the learner's home

# Compiled code is loaded from these, so nobody else may write them. Some default to /tmp.
CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "WARPLAB_CACHE": ".cache/warplab",
    "TRITON_CACHE_DIR": ".cache/warplab/libraries/triton",
    "TILELANG_CACHE_DIR": ".cache/warplab/libraries/tilelang",
    "TVM_FFI_CACHE_DIR": ".cache/tvm-ffi",
    "TORCH_EXTENSIONS_DIR": ".cache/torch_extensions",
    "TORCHINDUCTOR_CACHE_DIR": ".cache/torchinductor",
    "CUDA_CACHE_PATH": ".cache/cuda",
    "MPLCONFIGDIR": ".config/matplotlib",
}


def own_caches(home: Path) -> dict[str, str]:
    return {name: str(home / place) for name, place in CACHES.items()}


def move_in(home: Path, own_course: Path | None) -> Path:
    """Close the home to others, and copy in what it lacks of the course. Returns what Lab shows."""
    home.chmod(stat.S_IMODE(home.stat().st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO))
    course = home / COURSE
    try:
        copy_course(course, own_course)
    except (CannotCopy, OSError) as error:  # with only a browser, Lab is the way to make room
        print(f"The course was not wholly copied to {course}: {error}", file=sys.stderr)
    return course if course.is_dir() else home


def main() -> None:
    os.umask(0o077)
    home, own_course = Path.home(), os.environ.get("WARPLAB_HUB_COURSE")
    root = move_in(home, Path(own_course) if own_course else None)
    os.chdir(root)
    flags = [
        f"--ServerApp.root_dir={root}",
        # Any user of the machine can listen to a kernel's TCP ports, and so read its cells.
        "--KernelManager.transport=ipc",
        "--LabApp.extension_manager=readonly",
        f"--LabApp.extra_labextensions_path={lab.EXTENSIONS}",
    ]
    start = f"/lab/tree/{lab.START_PAGE}" if (root / lab.START_PAGE).is_file() else "/lab"
    # Not in the home: a socket's path must be short, and its disk local.
    with tempfile.TemporaryDirectory(prefix="warplab-") as private:
        fcntl.flock(os.open(private, os.O_RDONLY), fcntl.LOCK_SH)  # systemd then does not tidy it
        os.environ.update(own_caches(home), TMPDIR=private, JUPYTER_RUNTIME_DIR=private)
        os.environ.update(PYTHONSTARTUP=str(lab.STARTUP), JUPYTER_PREFER_ENV_PATH="1")
        os.environ.setdefault("JUPYTERHUB_DEFAULT_URL", start)
        sys.argv[1:1] = flags

        from jupyterhub.singleuser import main as serve

        serve()


if __name__ == "__main__":
    main()
