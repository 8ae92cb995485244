"""The checks of lesson 2's exercises."""

import re
from collections.abc import Callable, Mapping
from numbers import Integral
from random import randrange
from typing import Any

import numpy as np
import torch
from torch import Tensor

from helpers.tracing import Request, Trace
from warplab.checking import (
    EXACTLY,
    SECTOR,
    WAVEFRONT,
    Wrong,
    clash,
    exercise,
    kernel_of,
    launch_for,
    one_place_each,
    quarters,
    require,
    require_no_conflicts,
    require_sectors,
    require_shared_bytes,
    require_through_shared,
    require_wavefronts,
)
from warplab.lessons.banks.layouts import worst_load

LESSON = "02_smem_banks_swizzle"
_LANE = np.arange(32)
_LOADS = {
    "words[6 * lane]": (4, 6 * _LANE),
    "words[31 * lane]": (4, 31 * _LANE),
    "words[lane / 4]": (4, _LANE // 4),
    "words[32 * (lane % 4)]": (4, 32 * (_LANE % 4)),
    "quads[2 * lane]": (16, 2 * _LANE),
}
_DETOURS = {"atom": "an atomic", "red": "an atomic", "shfl": "a shuffle"}
_TREE_ADDS = 12  # by four warps, then two, and then one for six steps


def _sizes(*awkward: int, whole: int) -> list[int]:
    """Awkward sizes, a random one, and last the one of whole tiles on which costs are judged."""
    return [*awkward, randrange(2, 2 * whole), whole]


def _why(request: Request, guess: Any) -> str:
    """A conflict explains a count that is higher than the guess, and never a lower one."""
    if not isinstance(guess, Integral) or int(guess) < request.cost:
        return clash(request)
    return "lanes that want one word share it, and different banks work at the same time"


@exercise(f"{LESSON}/by_hand")
def by_hand(answers: Mapping[str, Any]) -> str:
    require(
        isinstance(answers, Mapping) and set(answers) == set(_LOADS),
        f"Keep the five loads as they are: {', '.join(f'`{load}`' for load in _LOADS)}.",
    )
    if all(answer is ... for answer in answers.values()):
        raise NotImplementedError
    for load, (size, places) in _LOADS.items():
        answer, request = answers[load], worst_load(places, size)
        require(isinstance(answer, Integral), f"`{load}` still needs a whole number.")
        require(
            answer == request.cost,
            f"`{load}` takes {'more' if request.cost > answer else 'fewer'} than {answer}: in the "
            f"trace, {_why(request, answer)}.",
        )
    return "All five agree with the trace."


@exercise(f"{LESSON}/row_sums")
def row_sums(library: Any) -> str:
    kernel = kernel_of(library, "row_sums")
    for rows in _sizes(1, 65, whole=128):
        matrix, grid, case = quarters(rows, 32, most=256), -(-rows // 64), f"With {rows} rows"
        t = launch_for(matrix.sum(1), kernel, grid, 64, matrix, rows, case=case, **EXACTLY)
        require_no_conflicts(t)
    require_shared_bytes(kernel, 64 * 33 * 4)
    require_sectors(t, (matrix.nbytes + 4 * rows) // SECTOR)
    require_through_shared(t, matrix.nbytes)
    require_wavefronts(t, 2 * matrix.nbytes // WAVEFRONT)
    return f"Right, coalesced, and {t.shared_wavefronts} wavefronts for {rows} rows: no conflict."


@exercise(f"{LESSON}/missing_barrier")
def missing_barrier(library: Any) -> str:
    kernel = kernel_of(library, "transpose_each")
    for count in _sizes(1, 5, whole=4):
        stack, case = torch.randn(count, 32, 32), f"With {count} matrices"
        t = launch_for(stack.mT, kernel, 2, (32, 8), stack, count, case=case, **EXACTLY)
    _require_ideal_transpose(t, stack)
    launch_for(stack.mT, kernel, 1, (32, 8), stack, count, case=f"{case} and one block", **EXACTLY)
    require_shared_bytes(kernel, 32 * 33 * 4)
    return "No race: every warp has finished with the tile before any warp fills it again."


@exercise(f"{LESSON}/off_by_one")
def off_by_one(library: Any) -> str:
    kernel = kernel_of(library, "neighbours")
    for n in _sizes(1, 127, 128, 129, whole=384):
        x, case = quarters(n, most=256), f"With n = {n}"
        padded = torch.nn.functional.pad(x, (1, 1))
        expected = padded[:-2] + x + padded[2:]
        t = launch_for(expected, kernel, -(-n // 128), 128, x, n, case=case, **EXACTLY)
    require_through_shared(t, x.nbytes)
    loads = t.where(space="global", kind="load")
    fetched = sum(site.lanes * site.width for site in loads) // 4
    require(
        fetched <= 130 * n // 128,
        f"The result is right, but {fetched:,} floats are read from global memory for {n} "
        "results. Each block should read its 130 once, and share them.",
    )
    return "Right at both ends of every block, and each block reads its window once."


@exercise(f"{LESSON}/tree_sum")
def tree_sum(library: Any) -> str:
    kernel = kernel_of(library, "block_sums")
    for n in _sizes(1, 257, whole=512):
        x, case = quarters(n, most=256), f"With n = {n}"
        expected = torch.stack([part.sum() for part in x.split(256)])
        t = launch_for(expected, kernel, len(expected), 256, x, n, case=case, **EXACTLY)
        require_no_conflicts(t)
    blocks = len(expected)
    require_shared_bytes(kernel, 256 * 4)
    require_sectors(t, x.nbytes // SECTOR + blocks)
    require_through_shared(t, x.nbytes)
    require_wavefronts(t, 50, blocks)
    _require_tree(t, blocks)
    return f"Right, with no conflict: {t.shared_wavefronts // blocks} wavefronts a block."


def _require_tree(t: Trace, blocks: int) -> None:
    """Atomics and shuffles escape the count of wavefronts, and so does a long sum in a register."""
    for one in t.executed:
        way = _DETOURS.get(one.opcode.partition(".")[0])
        require(
            not way,
            f"The result is right, but line {one.line} uses {way}. Keep the tree in shared memory: "
            "at each step, threads load pairs and store their sums.",
        )
    sums = [one for one in t.executed if re.match(r"(add|fma)\..*f(32|64)", one.opcode)]
    adds = sum(one.warps for one in sums) // blocks
    if adds > 2 * _TREE_ADDS:
        raise Wrong(
            f"The result is right, but it is no tree: a block's warps issue {adds} additions, "
            f"most of them on line {max(sums, key=lambda one: one.warps).line}, where a tree needs "
            f"{_TREE_ADDS}. Let each step halve the numbers that are left."
        )


@exercise(f"{LESSON}/the_rule")
def the_rule(wavefronts: Callable[[list[int], int], int]) -> str:
    random = np.random.default_rng(randrange(2**32))
    cases = 0
    for size in (4, 8, 16):
        plain = [_LANE, 2 * _LANE, _LANE % 4 * 8 + _LANE // 4, _LANE % 5, _LANE % 5 * 32]
        plain += [32 * _LANE + 31, np.where(_LANE < 31, _LANE, 62)]  # the last bank, and last lane
        for places in plain + [random.integers(0, top, 32) for top in (24, 70, 300) * 3]:
            request = worst_load(places, size)
            if request.ideal < size // 4:  # a merged load, by chance
                continue
            addresses = (size * places).tolist()
            answer = wavefronts(list(addresses), size)
            require(
                isinstance(answer, Integral) and answer == request.cost,
                f"For {size}-byte loads at these addresses you gave {answer!r}, and the traced "
                f"kernel took {request.cost}: {_why(request, answer)}.\n{addresses}",
            )
            cases += 1
    return f"Your rule agrees with the traced kernel on {cases} requests, most of them random."


@exercise(f"{LESSON}/narrow_tile")
def narrow_tile(library: Any) -> str:
    kernel = kernel_of(library, "narrow")
    for rows in _sizes(1, 33, whole=96):
        matrix, grid, case = torch.randn(rows, 16), -(-rows // 32), f"With {rows} rows"
        with one_place_each():
            t = launch_for(matrix.T, kernel, grid, 128, matrix, rows, case=case, **EXACTLY)
    _require_ideal_transpose(t, matrix)
    require_shared_bytes(kernel, 32 * 16 * 4)
    return "Right, coalesced, no conflict either way, and not a byte of padding."


@exercise(f"{LESSON}/six_chunks")
def six_chunks(library: Any) -> str:
    kernel = kernel_of(library, "fragments")
    for tiles in _sizes(1, whole=3):
        words = torch.randint(2**31 - 1, (tiles, 16, 24), dtype=torch.int32)
        # Rows are (down, lane / 4), and words of a row are (square, across, lane % 4).
        split = words.view(tiles, 2, 8, 3, 2, 4)
        expected = split.permute(0, 3, 2, 5, 4, 1).reshape(tiles, 3, 32, 4)
        with one_place_each():
            t = launch_for(expected, kernel, tiles, 32, words, case=f"With {tiles} tiles")
    loads = t.where(space="shared", kind="load")
    require(
        loads and all(site.opcode.startswith("ldmatrix") for site in loads),
        "The result is right, but the tile must be read with `ldmatrix`, and only with it.",
    )
    _require_ideal_transpose(t, words)
    require_shared_bytes(kernel, 16 * 96)
    return "Every store and every `ldmatrix` takes four wavefronts, with no padding."


def _require_ideal_transpose(t: Trace, data: Tensor) -> None:
    """`data` went in and out once, through shared memory, with nothing wasted."""
    require_sectors(t, 2 * data.nbytes // SECTOR)
    require_through_shared(t, data.nbytes)
    require_no_conflicts(t)
    require_wavefronts(t, 2 * data.nbytes // WAVEFRONT)
