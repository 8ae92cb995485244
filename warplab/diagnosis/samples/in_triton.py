import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x: tl.tensor, y: tl.tensor, SIZE: tl.constexpr) -> None:
    at = tl.arange(0, SIZE)
    tl.store(y + at, 2 * tl.load(x + at))


def double(x: torch.Tensor, y: torch.Tensor) -> None:
    kernel[(1,)](x, y, len(x))
