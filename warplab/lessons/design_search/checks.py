"""The checks of lesson 7's exercises."""

import math
import random
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

import chipmodel
from chipmodel import Chip, Design, Instruction, Ledger, Program, costs
from warplab.checking import exercise, number, require

LESSON = "07_design_search"


@exercise(f"{LESSON}/missing_wait")
def missing_wait(flag: str, line: int, broken: Program, group: int) -> str:
    code = broken.code[group]
    require(isinstance(flag, str), f"The flag is a string, such as 'W1.0@0:64', not {flag!r}.")
    require(line in range(len(code)), f"The lines are 0 to {len(code) - 1}, not {line!r}.")

    def mended(at: int) -> chipmodel.Checked:
        return chipmodel.check(broken.edited(group, at, Instruction("wait", flag=flag), code[at]))

    result = mended(line)
    advice = ""
    if not any(each.flag == flag for listing in broken.code for each in listing):
        advice = " A flag names a phase, not a tensor, and all 64 rows: `Wqkv.0@0:64` is one."
    require(result.ok, f"With your wait in place: {result.reason}{advice}")
    require(
        not mended(line + 1).ok,
        f"The program is right, but the wait could come later: line {line} does not need it.",
    )
    return "The program is right, and all that could travel during the wait is already on its way."


@exercise(f"{LESSON}/fewest_cycles")
def fewest_cycles(answer: Callable[[int, int, Chip], float]) -> str:
    for heavy in ("arithmetic", "HBM") * 4:
        chip = Chip(sms=random.randint(3, 16), lanes=random.choice([32, 64, 128]))
        short, long = random.randint(500, 900), random.randint(2000, 9000)
        computing, loading = (long, short) if heavy == "arithmetic" else (short, long)
        macs, nbytes = computing * chip.sms * chip.lanes, loading * costs.HBM_BANDWIDTH
        call = f"fewest_cycles({macs}, {nbytes}, Chip(sms={chip.sms}, lanes={chip.lanes}))"
        got = number(answer(macs, nbytes, chip), call)
        require(
            abs(got - short - long) > 1,
            f"`{call}` gave {got:,.0f}, the sum of the two times. Loading and computing can "
            "overlap, so a program could beat that.",
        )
        require(abs(got - long) <= 1, f"`{call}` gave {got:,.0f}, but the {heavy} takes {long:,}.")
    return "No program can beat this, so a plan whose bound is too slow needs no simulation."


@exercise(f"{LESSON}/groups_needed")
def groups_needed(answer: Callable[[int, int, int], int]) -> str:
    cases = [(56, 32, 24), (128, 8, 16), (7, 16, 16), (1, 48, 16)]
    cases += product((1, 12, 13, random.randint(14, 200)), (4, 12, 20), (0, 4, 5, 24))
    for panels, kib, reserve in cases:
        call = f"groups_needed({panels}, {kib}, {reserve})"
        got, room = number(answer(panels, kib, reserve), call), costs.RF_KIB - reserve
        right = math.ceil(panels / (room // kib))
        require(
            got == right,
            f"`{call}` gave {got:g}, which is too {'few' if got < right else 'many'}: {room} KiB "
            f"of room holds {room // kib} of these panels, and no part of another.",
        )
    return "With 40 KiB of room, 1,792 KiB in pieces of 32 take 56 work groups. We had 48."


@exercise(f"{LESSON}/best_tile")
def best_tile(answer: Callable[[int], tuple[int, int]]) -> str:
    def size(down: int, across: int) -> int:
        return down * across + 2 * down + 2 * across

    def reuse(down: int, across: int) -> float:
        return down * across / (down + across)

    for partitions in (16, *range(5, 50), 99):
        call, tile = f"best_tile({partitions})", answer(partitions)
        pair = isinstance(tile, tuple | list) and len(tile) == 2
        require(
            pair and all(n in range(1, 1000) for n in tile),
            f"`{call}` gave {tile!r}, not a pair of whole numbers from 1 up.",
        )
        require(
            size(*tile) <= partitions,
            f"`{call}` gave {tile}, which needs {size(*tile)} partitions with A and B doubled.",
        )
        sides = range(1, partitions)
        most = max(reuse(d, a) for d in sides for a in sides if size(d, a) <= partitions)
        require(
            math.isclose(reuse(*tile), most),
            f"`{call}` gave {tile}, with {reuse(*tile):.2f} products a load. A tile with "
            f"{most:.2f} fits.",
        )
    return "The best tile is as large and as nearly square as fits, as it is on a GPU."


@exercise(f"{LESSON}/hottest")
def hottest(answer: Callable[[Sequence[float], int], float]) -> str:
    rng = np.random.default_rng(random.randrange(2**32))
    for cycles, window in [(4321, costs.POWER_WINDOW), (50, 7), (9, 1), (6, 6)]:
        last, inside = cycles - window, min(window * 3 // 2, cycles - window)
        bursts = {f"from cycle {inside:,}": inside, "at the very end": last, "at the start": 0}
        for where, start in bursts.items():
            watts = rng.integers(16, 32, cycles) / 4  # whose sums even float32 holds exactly
            watts[start : start + window] += 15
            right = watts[start : start + window].mean()
            got = number(answer(watts.tolist(), window), f"hottest(watts, {window})")
            require(
                math.isclose(got, right, rel_tol=1e-4),
                f"With a burst of {window:,} cycles {where}, you gave {got:.3f} W, which is too "
                f"{'low' if got < right else 'high'}: the hottest window has a mean of "
                f"{right:.3f}.",
            )
    return "That is the figure that `grade` holds against the limit."


@exercise(f"{LESSON}/beat_the_best")
def beat_the_best(design: Design) -> str:
    best = Ledger.shipped().best()
    assert best and best.score
    result = chipmodel.grade(design, seed=random.randrange(1000))
    require(result.score, f"It has no score. {result.reason}")
    score = round(result.score or 0, 4)  # as a ledger keeps it
    cycles = ", and ".join(
        f"{task} takes {run.cycles:,} cycles against our {best.metrics[f'{task} cycles']:,}"
        for task, run in result.estimates.items()
    )
    require(
        score > best.score,
        f"It is right and inside both limits, but its {score:.2f} does not beat {best.score:.2f}. "
        f"{cycles}.",
    )
    return f"A verified {score:.2f}, which beats {best.score:.2f} by {score / best.score - 1:.1%}."
