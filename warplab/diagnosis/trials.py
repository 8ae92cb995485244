"""The smallest kernels that show a language to work."""

import sys
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).with_name("samples")
SIZE = 128


def cuda_kernel() -> Any:
    from helpers.loading import load

    return load("__global__ void count(int* out) { out[threadIdx.x] = threadIdx.x; }").count


def cuda_kernel_is_right(place: str) -> bool:
    import torch

    kernel = cuda_kernel()  # first, so that "cuda" is the chosen GPU
    out = torch.zeros(SIZE, dtype=torch.int32, device=place)
    kernel[1, SIZE](out)
    return out.tolist() == list(range(SIZE))


def main(language: str) -> None:
    """Run that DSL's sample on the device in use. On failure, the last line is the cause."""
    try:
        import torch

        from helpers import device, load
        from helpers.dsl import triton_fallback

        x = torch.arange(SIZE, dtype=torch.float32, device=device)
        y = torch.zeros_like(x)
        load(SAMPLES / f"in_{language}.py").double(x, y)
        triton_fallback.require_launcher()  # or the emulator's result would pass for the GPU's
        right = torch.equal(y, 2 * x)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    if not right:
        sys.exit("it gave a wrong result.")
