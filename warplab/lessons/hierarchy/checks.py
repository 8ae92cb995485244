"""The checks of lesson 1's exercises. Each draws fresh inputs, and runs them on the emulator."""

import random
from collections.abc import Callable
from itertools import product
from typing import Any

import torch

from helpers import hardware
from helpers.hardware import WARP
from warplab.checking import (
    Wrong,
    describe_mixed_warp,
    describe_spread,
    exercise,
    kernel_of,
    launch_for,
    output_name,
    require,
    require_shared_out,
    whole_number,
)

LESSON = "01_gpu_hierarchy"


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _awkward(low: int, high: int) -> int:
    """A random odd size, which no warp, block or vector divides."""
    return random.randrange(low, high) | 1


@exercise(f"{LESSON}/blocks_needed")
def blocks_needed(answer: Callable[[int, int], int]) -> str:
    edges = [(n + more, 128) for n in (1024, 128, 384) for more in (0, 1, -1)]
    large = [(_awkward(10**6, 10**9), 96), (2**30 + 1, 128)]  # too large for a float32
    for n, threads in [(1000, 128), *edges, (1, 256), (7, 1), *large]:
        call = f"blocks_needed({n}, {threads})"
        blocks = whole_number(answer(n, threads), call)
        gave = f"`{call}` gave {blocks}"
        require(
            blocks * threads >= n, f"{gave}, so elements {blocks * threads} and up get no thread."
        )
        require((blocks - 1) * threads < n, f"{gave}, and the last block has nothing to do.")
    return "Every element gets a thread, and no block is idle."


@exercise(f"{LESSON}/differences")
def differences(lib: Any) -> str:
    kernel = kernel_of(lib, "differences")
    for n, threads in ((10, 64), (129, 64), (128, 64), (2, 32), (_awkward(300, 700), 96)):
        x = torch.randn(n)
        launch_for(x.diff(), kernel, _ceil_div(n, threads), threads, x, n, case=f"With n = {n}")
    return "All n − 1 differences are right, and no thread steps outside a tensor."


@exercise(f"{LESSON}/add_row")
def add_row(lib: Any) -> str:
    kernel = kernel_of(lib, "add_row")
    name = output_name(kernel)
    shapes = [(5, 7, (8, 4)), (8, 64, (32, 8)), (1, 1, (16, 16))]
    for rows, columns, block in [*shapes, (_awkward(20, 40), _awkward(41, 90), (16, 4))]:
        a, row = torch.randn(rows, columns), torch.randn(columns)
        grid = (_ceil_div(columns, block[0]), _ceil_div(rows, block[1]))
        case = f"With {rows} rows, {columns} columns and blocks of {block}"
        t = launch_for(a + row, kernel, grid, block, a, row, rows, columns, case=case)
        require_shared_out(t, name, a, 1, case)
    return "Right at every shape, with one thread for each element."


@exercise(f"{LESSON}/alternate")
def alternate(lib: Any) -> str:
    kernel, threads = kernel_of(lib, "alternate"), 128
    for n, steps in ((256, 5), (1, 1), (130, 0), (_awkward(300, 600), 8)):
        # Each step shrinks what is left of x, so x starts large enough to be seen at the end.
        x, case = 4**steps * torch.randn(n), f"With n = {n} and steps = {steps}"
        even, odd = x, x
        for _ in range(steps):
            even, odd = even * 0.5 + 1, odd * 0.25 - 1
        expected = even.where(torch.arange(n) % 2 == 0, odd)
        grid = _ceil_div(n, threads)
        t = launch_for(expected, kernel, grid, threads, x, n, steps, case=case, atol=1e-4)
        if n % threads == 0:
            _require_full_warps(t, output_name(kernel), n * steps, case)
    return "The same result, and in whole blocks every multiply-add has all 32 lanes at work."


def _require_full_warps(t: Any, name: str, needed: int, case: str) -> None:
    sums = [one for one in t.executed if one.opcode.startswith("fma")]
    if (issued := sum(one.warps for one in sums)) > needed // WARP:
        worst = min(sums, key=lambda one: one.lanes / one.warps)
        raise Wrong(
            f"{case}, the result is right, but the warps issue {issued} multiply-adds where "
            f"{needed // WARP} would do. On line {worst.line}, {worst.lanes / worst.warps:.0f} of "
            f"32 lanes are active. {describe_mixed_warp(t, name)}"
        )
    for one in t.executed:  # the arithmetic need not have become multiply-adds
        if one.opcode.endswith(("f32", "f64")) and one.lanes < WARP * one.warps:
            raise Wrong(
                f"{case}, the result is right, but warps diverge: on line {one.line}, "
                f"{one.lanes / one.warps:.0f} of 32 lanes are active. "
                f"{describe_mixed_warp(t, name)}"
            )


@exercise(f"{LESSON}/rotate")
def rotate(lib: Any) -> str:
    kernel = kernel_of(lib, "rotate")
    for threads, turns in ((64, 3), (256, 1), (_awkward(65, 255), random.randrange(2, 7)), (33, 0)):
        x, case = torch.randn(2, threads), f"With {threads} threads and turns = {turns}"
        t = launch_for(x.roll(-turns, dims=1), kernel, 2, threads, x, turns, case=case)
        require(
            t.stores.shared_requests >= 2 * turns * _ceil_div(threads, WARP),
            f"{case}, the result is right, but the values must pass through `ring` on every turn.",
        )
    return "Right, and free of races whichever warp runs first."


@exercise(f"{LESSON}/register_budget")
def register_budget(answer: Callable[[int, int], int]) -> str:
    sizes = (256, 96, 100, 32, 33, 63, 65, 160, 1024, 1)
    for threads, blocks in product(sizes, (4, 3, 1, 2, 5, 7, 9, 13, 16)):
        if hardware.occupancy(90, threads, 1).blocks < blocks:
            continue
        call = f"register_budget({threads}, {blocks})"
        registers = whole_number(answer(threads, blocks), call)
        gave = f"`{call}` gave {registers}"
        require(1 <= registers <= hardware.MAX_REGISTERS, f"{gave}; a thread has 1 to 255.")
        fit = hardware.occupancy(90, threads, registers).blocks
        require(
            fit >= blocks,
            f"{gave}, and with that many the SM holds only {fit} of the {blocks} blocks.",
        )
        if registers < hardware.MAX_REGISTERS:
            roomy = hardware.occupancy(90, threads, registers + 1).blocks >= blocks
            require(not roomy, f"{gave}, but the blocks would still fit with more.")
    return "With that many registers the blocks fit, and no larger budget would do."


@exercise(f"{LESSON}/scale_all")
def scale_all(lib: Any) -> str:
    kernel = kernel_of(lib, "scale_all")
    name = output_name(kernel)
    launches = [(1024, 2, 64), (5, 2, 32), (1, 1, 1), (_awkward(1500, 2500), 3, 96)]
    for n, blocks, threads in launches:
        x, factor = torch.randn(n), random.uniform(2, 3) * (-1) ** n
        case = f"With n = {n} and the launch [{blocks}, {threads}]"
        t = launch_for(factor * x, kernel, blocks, threads, x, factor, n, case=case)
        require_shared_out(t, name, x, _ceil_div(n, blocks * threads) + 4, case)
        # Splitting the work by block or by warp may cut a sector at the end of each request.
        least = 2 * _ceil_div(4 * n, 32)
        if t.global_sectors > least + t.global_requests * (n % threads != 0):
            raise Wrong(
                f"{case}, the result is right, but it moves {t.global_sectors:,} sectors where "
                f"{least:,} would do. {describe_spread(t.where(space='global').worst())}"
            )
    return f"Right, and coalesced: {t.global_sectors:,} sectors for {n:,} elements in and out."


@exercise(f"{LESSON}/scale_by_fours")
def scale_by_fours(lib: Any) -> str:
    kernel = kernel_of(lib, "scale_by_fours")
    for n in (512, 1, 514, 3, 255, 4 * random.randrange(200, 400) + 3):
        x, factor, case = torch.randn(n), random.uniform(2, 3) * (-1) ** n, f"With n = {n}"
        t = launch_for(factor * x, kernel, _ceil_div(n, 4 * 64), 64, x, factor, n, case=case)
        require_shared_out(t, output_name(kernel), x, 4 + n % 4, case)
        for kind in ("load", "store"):
            narrow = [site for site in t.where(space="global", kind=kind) if site.width < 16]
            if sum(site.lanes * site.width for site in narrow) > 4 * (n % 4):
                site = max(narrow, key=lambda site: site.lanes)
                raise Wrong(
                    f"{case}, the result is right, but on line {site.line} lane "
                    f"{site.first.active.argmax()} of warp {site.first.warp} {kind}s {site.width} "
                    "bytes at a time. Only the last n % 4 elements need that."
                )
    return f"Right, in {t.global_requests} requests; `scale` makes {2 * _ceil_div(n, WARP)}."
