"""The checks that every GEMM launcher makes before it touches C."""

import torch

LARGEST_SIDE = 2**31 - 1024  # indices are 32-bit, and a tile may reach past the edge


def gemm_shape(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, b_transposed: bool = False
) -> tuple[int, int, int]:
    """(M, N, K) of c = a @ b, or an error that says why the kernels cannot compute it."""
    for name, tensor in (("a", a), ("b", b), ("c", c)):
        _check_matrix(name, tensor)
    if not a.dtype == b.dtype == c.dtype:
        raise ValueError(f"a, b and c need one dtype, and have {a.dtype}, {b.dtype}, {c.dtype}.")
    if not a.device == b.device == c.device:
        raise ValueError(
            f"a, b and c need one device, and are on {a.device}, {b.device}, {c.device}."
        )
    m, k = a.shape
    b_k, n = reversed(b.shape) if b_transposed else b.shape
    if b_k != k:
        form = "[N, K]" if b_transposed else "[K, N]"
        raise ValueError(f"K differs: a is [M, K] = {[m, k]}, and b is {form} = {list(b.shape)}.")
    if c.shape != (m, n):
        raise ValueError(f"c must have the shape [M, N] = {[m, n]}, not {list(c.shape)}.")
    if n % 8 or k % 8:
        raise ValueError(f"N and K must be multiples of 8, for 16-byte copies: N = {n}, K = {k}.")
    if max(m, n, k) > LARGEST_SIDE:
        raise ValueError(f"M, N and K may be at most {LARGEST_SIDE:,}.")
    if _overlap(c, a) or _overlap(c, b):
        raise ValueError("c overlaps a or b in memory, so the kernel would overwrite its input.")
    return m, n, k


def _check_matrix(name: str, tensor: torch.Tensor) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}.")
    if tensor.dim() != 2:
        raise ValueError(f"{name} must have 2 dimensions, not the shape {list(tensor.shape)}.")
    if tensor.dtype not in (torch.float16, torch.bfloat16):
        raise ValueError(
            f"{name} has dtype {tensor.dtype}; these kernels take float16 or bfloat16."
        )
    if not tensor.is_contiguous():
        raise ValueError(
            f"{name} is not contiguous. Pass a contiguous tensor: .contiguous() makes one of an "
            "input, but a result would go into that copy."
        )
    if tensor.data_ptr() % 16:
        raise ValueError(
            f"{name} is misaligned: it must start at a multiple of 16 bytes. Give it a "
            "tensor of its own, and read any result from that one."
        )


def _overlap(x: torch.Tensor, y: torch.Tensor) -> bool:
    starts, ends = (x.data_ptr(), y.data_ptr()), (x.data_ptr() + x.nbytes, y.data_ptr() + y.nbytes)
    return max(starts) < min(ends)
