"""The checks of exercises that only earlier copies of the lesson have."""

from collections.abc import Callable

from helpers import NeedsGPU
from helpers.timing.measurement import Measurement
from warplab.checking import exercise, require
from warplab.lessons.hopper.barriers import Rule, run_ring
from warplab.lessons.hopper.layouts import MATRIX_COLUMNS

LESSON = "06_hopper_pipeline"


@exercise(f"{LESSON}/swizzle")
def swizzle(byte_of: Callable[[int, int, int], int], copy: Callable[[int], Measurement]) -> str:
    for width in (128, 64, 32):
        byte_of(0, 0, width)  # an untouched answer says so, whether or not there is a recording
        landed = copy(width)
        if landed.value is None:
            raise NeedsGPU(landed.label)
        for index, value in enumerate(landed.value):
            row, col = divmod(value, MATRIX_COLUMNS)
            answer = byte_of(row, col, width)
            require(
                answer == 2 * index,
                f"With the {width}-byte swizzle, TMA put row {row}, column {col} at byte "
                f"{2 * index}, and you say {answer}.",
            )
    return "That is where the hardware put every element, with all three swizzles."


@exercise(f"{LESSON}/phases")
def phases(producer: Rule, consumer: Rule) -> str:
    for stages in (2, 3, 4, 1):
        leads = [run_ring(producer, consumer, stages, 7 * stages, p) for p in (1, 0.5, 0)]
        require(
            leads[0] == stages,
            f"It is safe, but with {stages} stages the producer gets only {leads[0]} ahead.",
        )
    return "No deadlock and no lost step, whichever side is faster."
