"""What the tests of every generation share."""

import os

import pytest

from helpers import hardware, load
from helpers.course.solutions import solution
from warplab.running import find_lesson, read_notebook

each_card = pytest.mark.parametrize("sm", hardware.GENERATIONS, ids=lambda sm: f"sm_{sm}")


def turn_of(sm, settings, every):
    """One in `every` of these settings of a kernel, and others for the next card. With
    WARPLAB_SETTINGS=all, each card takes them all."""
    if os.environ.get("WARPLAB_SETTINGS") == "all":
        return [*settings]
    return [*settings][[*hardware.GENERATIONS].index(sm) % every :: every]


def cells_and_answers(lesson):
    """(the exercise that it answers, or None; its text) for each code cell and each answer."""
    path = find_lesson(str(lesson))
    for cell in read_notebook(path).cells:
        if cell.cell_type == "code":
            yield None, cell.source
            for tag in cell.metadata.get("tags", []):
                if tag.startswith("exercise:"):
                    name = tag.removeprefix("exercise:")
                    yield name, solution(f"{path.stem}/{name}").code


def cell_with(lesson, words):
    (text,) = [text for name, text in cells_and_answers(lesson) if words in text and not name]
    return text


def lesson_3_variants():
    names = {"gemm": load("ablation/hgemm.py")}
    exec(cell_with(3, '"no swizzle"').partition("\n}\n")[0] + "\n}", names)
    return names["variants"]


def assert_fits(sm, name, threads, registers, shared):
    """An SM of that card holds at least one such block."""
    assert threads <= hardware.MAX_THREADS, name
    assert shared <= hardware.generation(sm).shared_per_block, f"{name} takes {shared:,} bytes"
    fit = hardware.occupancy(sm, threads, max(registers, 1), shared)
    assert fit.blocks, f"{name} is stopped by its {' and '.join(fit.limited_by)}"
