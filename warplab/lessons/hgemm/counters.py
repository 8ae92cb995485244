"""The hardware's counters for the rungs of the HGEMM ladders."""

import functools
from collections.abc import Callable, Sequence

import torch

from helpers import device, devices, load
from warplab import profiling

COUNTERS = {
    "shared wavefronts": profiling.SHARED_WAVEFRONTS,
    "shared wavefronts, ideal": f"{profiling.SHARED_WAVEFRONTS}_ideal",
    "shared load wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "global load sectors": profiling.LOAD_SECTORS,
    "global store sectors": profiling.STORE_SECTORS,
    "warp instructions": "smsp__inst_executed.sum",
    "tensor cores busy, %": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "occupancy, %": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "registers": "launch__registers_per_thread",
    "L2 sectors read": "lts__t_sectors_srcunit_tex_op_read.sum",
    "L2 hit rate, %": "lts__t_sector_hit_rate.pct",
    "DRAM bytes read": "dram__bytes_read.sum",
}
_PROGRAM = f"import sys, {__name__} as m; m.launch_each(sys.argv[2:], int(sys.argv[1]))"


def rungs() -> dict[str, Callable[..., object]]:
    """The ladder, the four cases of the ablation, and the best kernel."""
    gemm = load("ablation/hgemm.py")
    cases = {name: functools.partial(gemm.on_any_card, c) for name, c in gemm.ABLATION.items()}
    return {**gemm.LADDER, **cases, "best": gemm.hgemm_best}


def all_rungs() -> dict[str, Callable[..., object]]:
    """Those of lesson 6 too."""
    return rungs() | load("hopper/hgemm.py").LADDER


def launch_each(names: Sequence[str], size: int) -> None:
    a, b, c = torch.randn(3, size, size, device=device).half()
    for name in names:
        all_rungs()[name](a, b, c)
    torch.cuda.synchronize()


def hardware_counts(names: Sequence[str], size: int) -> dict[str, dict[str, float]]:
    """Launch each of these rungs once under ncu, on matrices of `size` x `size`."""
    if not set(names) <= set(rungs()):
        devices.require_hopper("This rung")
    launches = profiling.profile(
        _PROGRAM, [str(size), *names], "^(.*hgemm|naive|tiled)$", list(COUNTERS.values())
    )
    return {
        name: {title: counts[metric] for title, metric in COUNTERS.items() if metric in counts}
        for name, counts in zip(names, launches, strict=True)
    }
