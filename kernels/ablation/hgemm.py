"""Launchers for lesson 3. Each takes (a, b, c), writes c = a @ b, and returns c.

a is [M, K], b is [K, N] (or [N, K] for the `_bt` forms), and c is [M, N]: all float16 or all
bfloat16, contiguous, with N and K multiples of 8.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from helpers import LimitError, device, devices, hardware, load

gemm_shape = load("common/gemm_shapes.py").gemm_shape
_switches = load("ablation/config.py")
Config = _switches.Config
TENSOR_CORES = load("ablation/hgemm.cuh")
CUDA_CORES = load("ablation/cuda_cores.cuh")
READ_PATH = load("ablation/read_path.cuh")

# The 2 x 2 ablation: how fragments are read, against how B is stored.
ABLATION = {
    "A1": Config(read="ld_shared", b="kn"),
    "A2": Config(read="ld_shared", b="nk"),
    "A2L": Config(read="ldmatrix", b="nk"),
    "A3": Config(read="ldmatrix", b="kn"),
}

# The ladder above the two CUDA-core rungs. Each rung keeps the changes of those below it.
CHANGES: dict[str, dict[str, Any]] = {
    "mma": {"read": "ld_shared", "layout": "plain", "copy": "st_shared", "stages": 1},
    "swizzle": {"layout": "swizzled"},
    "ldmatrix": {"read": "ldmatrix"},
    "cp_async": {"copy": "cp_async"},
    "stages": {"stages": 3},
    "big_tiles": {"bn": 256, "bk": 64, "wn": 64},
    "write_back": {"write": "coalesced"},
    "prefetch": {"prefetch": True},
    "grouped": {"group": 8},
}
RUNGS: dict[str, Any] = {}
for _name, _change in CHANGES.items():
    RUNGS[_name] = [Config(), *RUNGS.values()][-1].but(**_change)
BEST = RUNGS["grouped"]
SMALL = BEST.but(bm=64, bn=64, wm=32, wn=32)  # more blocks, for a C that would leave SMs idle


@cache
def _sm(place: torch.device) -> int:
    """The emulator takes whatever fits on any card."""
    return devices.sm_of(place) if place.type == "cuda" else hardware.ROOMIEST.sm


@cache
def fitted(config: Any, place: torch.device = device) -> Any:
    """`config`, or if the card cannot run it, the nearest variant that it can."""
    return config.fitted(_sm(place))


@cache
def kernel(config: Any, dtype: torch.dtype = torch.float16, place: torch.device = device) -> Any:
    """The compiled kernel of a Config."""
    config.check_card(dtype, _sm(place))
    return TENSOR_CORES[f"hgemm<{config.in_cpp(dtype)}>"]


def hgemm(a: Tensor, b: Tensor, c: Tensor, config: Any) -> Tensor:
    """Any variant, exactly as asked."""
    m, n, k = gemm_shape(a, b, c, b_transposed=config.b == "nk")
    launch = kernel(config, a.dtype, a.device)
    if tiles := _tiles(m, config.bm) * _tiles(n, config.bn):
        launch[tiles, config.threads, config.shared_bytes](a, b, c, m, n, k)
    return c


def _tiles(size: int, tile: int) -> int:
    return (size + tile - 1) // tile


def on_any_card(config: Any, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return hgemm(a, b, c, fitted(config, getattr(a, "device", device)))


def _on_cuda_cores(name: str, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    m, n, k = gemm_shape(a, b, c)
    launch = CUDA_CORES[f"{name}<{_switches.C_TYPES[a.dtype]}>"]
    if m and n:
        launch[(_tiles(m, 32), _tiles(n, 32)), (32, 32)](a, b, c, m, n, k)
    return c


def abl_A1_ld_shared(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return on_any_card(ABLATION["A1"], a, b, c)


def abl_A2_ld_shared_bt(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return on_any_card(ABLATION["A2"], a, b, c)


def abl_A2L_ldmatrix_bt(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return on_any_card(ABLATION["A2L"], a, b, c)


def abl_A3_ldmatrix(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return on_any_card(ABLATION["A3"], a, b, c)


def hgemm_best(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    m, n, _ = gemm_shape(a, b, c)
    few_tiles = _tiles(m, BEST.bm) * _tiles(n, BEST.bn) < 100
    return on_any_card(SMALL if few_tiles else BEST, a, b, c)


LADDER: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    **{name: partial(_on_cuda_cores, name) for name in ("naive", "tiled")},
    **{name: partial(on_any_card, config) for name, config in RUNGS.items()},
}


@cache
def read_path_kernel(config: Any, mma: bool, dtype: torch.dtype = torch.float16) -> Any:
    if config.stages < 2:
        raise LimitError("The read path needs 2 stages, or the compiler could skip its reads.")
    config.check_card(dtype, _sm(device))
    instance = f"read_path<{config.in_cpp(dtype)}, {str(mma).lower()}>"
    return READ_PATH[instance]


def read_path(a: Tensor, b: Tensor, out: Tensor, config: Any, steps: int, mma: bool) -> Tensor:
    """The micro-benchmark. a and b are one block's operands for K = stages * bk, and `out` is
    int32, [blocks, threads]: see read_path.cuh for what it receives."""
    k = config.stages * config.bk
    wanted = [(config.bm, k), (k, config.bn) if config.b == "kn" else (config.bn, k)]
    if [a.shape, b.shape] != wanted or out.shape[1:] != (config.threads,):
        raise ValueError(f"a and b must be {wanted}, and out [blocks, {config.threads}].")
    launch = read_path_kernel(config, mma, a.dtype)
    launch[len(out), config.threads, config.shared_bytes](a, b, out, steps)
    return out
