"""Make handouts: PDF, HTML with working sliders, or notebooks without outputs.

Each lesson is run first, so that its experiments print at several settings. The notebook itself
is never changed. Answers appear only with --solutions.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from helpers.modes import FRAMES
from warplab.cli._notebooks import add_time_limit, name_courses

MOST_FRAMES = 1000


def _frames(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_FRAMES:
        raise argparse.ArgumentTypeError(f"takes a number from 0 to {MOST_FRAMES}, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "lessons",
        nargs="*",
        metavar="LESSON",
        help="a number, or the path of any notebook; default: all, with --bind",
    )
    add = parser.add_argument
    add("--format", type=str.lower, choices=["pdf", "html", "ipynb", "nbgrader"], default="pdf")
    add("--out", type=Path, default=Path("handouts"), metavar="DIR", help="default: handouts")
    add("--solutions", action="store_true", help="add hints and answers")
    add("--no-run", action="store_true", help="print the outputs that the notebook has saved")
    add("--paper", type=str.lower, choices=["a4", "letter"], default="a4")
    add("--bind", action="store_true", help="also make one PDF of them all; in HTML, a site")
    add(
        "--frames",
        type=_frames,
        default=FRAMES,
        metavar="N",
        help=f"in HTML, the most settings that an experiment's sliders offer; default: {FRAMES}",
    )
    add_time_limit(parser)


def run(arguments: argparse.Namespace) -> int:
    from warplab import running
    from warplab.export.handouts import Options, export, whole_course

    chosen = list(dict.fromkeys(map(running.find_lesson, arguments.lessons)))
    options = Options(
        arguments.format,
        arguments.out.expanduser(),
        solutions=arguments.solutions,
        run=not arguments.no_run,
        paper=arguments.paper,
        cell_seconds=arguments.cell_timeout,
        frames=arguments.frames,
    )
    say = partial(print, file=sys.stderr)
    sources = chosen or whole_course(options, say)
    name_courses(sources)
    for path in export(sources, options, say, bind=arguments.bind or not chosen):
        print(path, flush=True)
    return 0
