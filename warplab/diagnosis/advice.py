"""The mend for a driver or a build of torch, which depends on the kind of machine."""

import os
import platform

REINSTALL = "Install Warplab again: in a checkout, delete .venv and call ./run."
NEW_DRIVER = "Install NVIDIA's driver, release 525 or later."
USE_EMULATOR = "Until then, WARPLAB_DEVICE=cpu runs every lesson on the emulator."

_TORCH_INDEX = "--index-url https://download.pytorch.org/whl"


def on_colab() -> bool:
    return "COLAB_RELEASE_TAG" in os.environ


def on_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def on_arm() -> bool:
    return platform.machine() == "aarch64"


def for_driver() -> str:
    if on_colab():
        return "On Colab, choose Runtime > Change runtime type > T4 GPU."
    if on_wsl():
        return (
            "Install NVIDIA's newest driver in Windows, and none inside Linux. "
            "`wsl -l -v` must show version 2."
        )
    return f"{NEW_DRIVER} A container needs `--gpus all` instead."


def for_torch(driver_major: int) -> str:
    """How to get the build of torch that a driver for this CUDA runs."""
    if on_colab():
        return (
            "Colab's own torch suits its driver. Choose Runtime > Disconnect and delete runtime, "
            "and install Warplab with the cell in docs/installing.md, which keeps that torch."
        )
    if driver_major >= 13:
        build, wanted = "cuda13", "torch"
    else:  # on Arm, PyPI has no torch for CUDA 12
        build, wanted = (
            "cuda12",
            f"torch==2.10.0 {_TORCH_INDEX}/cu128" if on_arm() else "torch==2.10.0",
        )
    return (
        f"In a checkout: WARPLAB_TORCH={build} ./run doctor. "
        f"Elsewhere: pip uninstall torch, and then pip install {wanted}"
    )


def for_counters() -> str:
    return "On WSL2, allow them in NVIDIA's Control Panel, under Developer." if on_wsl() else ""
