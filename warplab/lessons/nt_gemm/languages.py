"""One GEMM in four languages, all with tiles of 128 x 256 x 64, 8 warps and 3 stages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from helpers import NeedsGPU, device, devices, hardware, load, trace
from helpers.dsl.triton_adapter import compiled_by
from helpers.pictures.style import PEER, USEFUL, Picture
from helpers.pictures.timings import draw_bars
from helpers.timing.measurement import Measurement
from helpers.tracing import Trace
from warplab.lessons.nt_gemm import counts, timings
from warplab.unedited import is_edited

TILES = (128, 256, 64)
SHARED_BYTES = 3 * (128 + 256) * 64 * 2


@dataclass(frozen=True)
class Contender:
    """`kernel` is the code that is counted, and `gemm(lhs, rhs)` runs it."""

    kernel: Any
    gemm: timings.Gemm


@dataclass(frozen=True)
class Counted:
    lines: int
    wavefronts: int
    ideal_wavefronts: int


def contenders() -> dict[str, Contender]:
    cuda = load("ablation/hgemm.py")
    triton = load("nt_gemm/triton_gemm.py")
    tilelang = load("nt_gemm/tilelang_gemm.py")
    ninetoothed = load("nt_gemm/ninetoothed_gemm.py").make_kernel(*TILES, warps=8, stages=3)

    def with_output(launch: Any) -> timings.Gemm:
        def gemm(lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
            output = lhs.new_empty(len(lhs), rhs.shape[1])
            launch(lhs, rhs, output)
            return output

        return gemm

    return {
        "CUDA (lesson 3)": Contender(
            cuda.kernel(cuda.BEST, torch.float16, torch.device("cpu")),  # the same on every card
            with_output(lambda *tensors: cuda.hgemm(*tensors, cuda.BEST)),
        ),
        "TileLang": Contender(tilelang.gemm, tilelang.tilelang_gemm),
        "Triton": Contender(triton.gemm, triton.triton_gemm),
        "NineToothed": Contender(ninetoothed, with_output(ninetoothed)),
    }


def count(contender: Contender) -> Counted:
    """Trace a product of the size `counts.TRACED`, and check it."""
    # On the CPU, since the emulator has room for these tiles even if the card has not.
    lhs, rhs, _ = (matrix.cpu() for matrix in counts.matrices(*counts.TRACED))
    with trace() as traced:
        output = contender.gemm(lhs, rhs)
    counts.check_product("The kernel", output, lhs, rhs)
    if is_edited("nt_gemm/", "ablation/", "common/"):
        counts.check_edges("the kernel", counts.into_output(contender.gemm))
    lines = counts.lines_of_code(contender.kernel)
    return Counted(lines, traced.shared_wavefronts, traced.ideal_shared_wavefronts)


def has_room(sm: int) -> bool:
    return hardware.generation(sm).shared_per_block >= SHARED_BYTES


def time_all(four: Mapping[str, Contender]) -> dict[str, Any]:
    """Their speeds, and the instruction that the timed code of each multiplies with."""
    if not has_room(devices.sm_of(device)):
        raise NeedsGPU(f"These tiles need a GPU with {SHARED_BYTES // 1024} KiB of shared memory.")
    times = timings.against_torch({name: one.gemm for name, one in four.items()})
    lhs, rhs, _ = counts.matrices(*[timings.SIDE] * 3)

    def timed_code(one: Contender) -> str:
        if hasattr(one.kernel, "ptx"):
            return one.kernel.ptx
        if hasattr(one.kernel, "get_tir"):
            return one.kernel.compile(lhs, rhs, *TILES).get_kernel_source()
        return compiled_by(lambda: one.gemm(lhs, rhs)).ptx

    used = {name: timings.multiply_instruction(timed_code(one)) for name, one in four.items()}
    return {"times": times, "instructions": used}


def picture(counted: Mapping[str, Counted], timing: Measurement) -> Picture:
    figure = Picture(height=4.6)
    panels = figure.subplot_mosaic("ab;cc", height_ratios=[4, 5])
    names = list(counted)
    for key, title, values in (
        ("a", "Lines of code", [one.lines for one in counted.values()]),
        ("b", "Wavefronts (sm_80, mma.sync)", [c.wavefronts for c in counted.values()]),
    ):
        bars = panels[key].barh(names, values, 0.65, color=USEFUL)
        panels[key].bar_label(bars, [f"{value:,}" for value in values], padding=4)
        panels[key].set(title=title, xticks=[], xlim=(0, 1.2 * max(values)), ylim=(3.6, -0.6))
        panels[key].spines["bottom"].set_visible(False)
        panels[key].tick_params(length=0)
    for row, one in enumerate(counted.values()):
        panels["b"].plot([one.ideal_wavefronts] * 2, [row - 0.42, row + 0.42], color=PEER)
    panels["b"].set_yticks([])
    size = " × ".join(map(str, counts.TRACED))
    figure.caption(
        f"Shared wavefronts are traced at M × N × K = {size}; the grey tick is the count with no "
        "bank conflict. The CUDA lines take in every switch of lesson 3, on or off. "
        "✓ Checked: each product is right."
    )
    named = ", with the instruction of the timed code" if timing else ""
    panels["c"].set_title(f"Speed at {timings.SIDE}³{named}")
    if not timing:
        draw_bars(panels["c"], timing)
        return figure
    times, used = timing.value["times"], timing.value["instructions"]
    order = [*names, timings.PEER]
    draw_bars(panels["c"], Measurement(times, timing.label), order, peers=[timings.PEER])
    labels = [f"{name}: {used[name]}" if name in used else name for name in order]
    panels["c"].set_yticks(range(len(order)), labels)
    figure.caption(timing.label)
    return figure


def instruction_counts(traced: Trace) -> dict[str, int]:
    """How a product was multiplied, and how its operands got there."""
    return {
        "mma": traced.count("mma"),
        "wgmma": traced.count("wgmma.mma_async"),
        "ldmatrix": traced.count("ldmatrix"),
        "cp.async": traced.count("cp.async.cg") + traced.count("cp.async.ca"),
        "TMA copies": traced.count("cp.async.bulk.tensor"),
    }


def instructions_picture(traces: Mapping[tuple[str, str], Trace]) -> Picture:
    """`traces` is by language and target."""
    counted = [instruction_counts(traced) for traced in traces.values()]
    figure = Picture(height=3.4)
    panels = figure.subplots(1, len(counted[0]), sharey=True)
    names = list(dict.fromkeys(name for name, _ in traces))
    rows = [row + names.index(name) / 2 for row, (name, _) in enumerate(traces)]
    colours = [PEER if arch == "sm_80" else USEFUL for _, arch in traces]
    longest = max(max(each.values()) for each in counted)
    for axes, title in zip(panels, counted[0], strict=True):
        values = [each[title] for each in counted]
        bars = axes.barh(rows, values, 0.8, color=colours)
        axes.bar_label(bars, [f"{value:,}" if value else "–" for value in values], padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.8 * longest))
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
    panels[0].set_yticks(rows, [f"{name}, {arch}" for name, arch in traces])
    panels[0].invert_yaxis()
    figure.caption(
        "PTX instructions, counted once for each warp, all to one scale. Grey is the sm_80 code. "
        "✓ Checked: each product is right."
    )
    return figure
