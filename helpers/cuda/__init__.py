"""CUDA C++: from source text to a launch."""

import os

if os.environ.get("WARPLAB_LIMITS", "").strip():  # helpers.limits would import torch
    from helpers.cuda import limited

    limited.install()
