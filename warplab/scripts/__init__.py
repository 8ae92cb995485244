"""The GPU that `warplab exec` pretends to have, for Python that was written for a real one.

The script and its libraries see one card. torch and Warplab themselves see the truth, so a
"cuda" tensor is a CPU tensor to them, and its kernels go to the emulator like any other's.
"""

import functools
from importlib import import_module

from helpers import dsl
from helpers.dsl.importing import after_import

# A library, and the modules of this package that act once the script has imported it.
_PARTS = {
    "torch": ["tensors", "card", "torch_features"],
    "torch.utils.cpp_extension": ["extensions"],
    "helpers.emulation": ["launches"],
    "triton": ["for_triton"],
    "helpers.dsl.triton_adapter": ["for_triton_driver"],
    "tilelang": ["for_tilelang"],
    "ninetoothed": ["for_ninetoothed"],
}


@functools.cache
def pretend() -> None:
    """Begin the pretence, for the rest of this process. torch must not have been imported yet."""
    for part in ("callers", "clocks", "namesakes"):
        _install(part)
    dsl.install_on_import()
    for library, parts in _PARTS.items():
        for part in parts:
            after_import(library, functools.partial(_install, part))


def _install(part: str) -> None:
    import_module(f"{__name__}.{part}").install()
