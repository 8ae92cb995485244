"""What the commands that run notebooks share."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from helpers.modes import CELL_SECONDS


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"takes a number of seconds above 0, not {text!r}")


def add_time_limit(parser: argparse.ArgumentParser, default: float = CELL_SECONDS) -> None:
    parser.add_argument(
        "--cell-timeout",
        type=_seconds,
        default=default,
        metavar="SECONDS",
        help=f"stop at a cell that runs for longer; default: {default:g}",
    )


def name_courses(notebooks: Sequence[Path]) -> None:
    """Say whose lessons, kernels and solutions are used, since it may not be the folder meant."""
    from warplab import running

    for course in dict.fromkeys(map(running.course_of, notebooks)):
        print(running.describe_course(course), file=sys.stderr)
