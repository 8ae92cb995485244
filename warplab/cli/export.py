"""Make handouts: PDF, one-file HTML, or notebooks without outputs.

Each lesson is run first, so that its experiments print at several settings. The notebook itself
is never changed. Answers appear only with --solutions.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from warplab.cli._notebooks import add_time_limit, name_courses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "lessons",
        nargs="*",
        metavar="LESSON",
        help="a number, or the path of any notebook; default: all, also bound as one PDF",
    )
    add = parser.add_argument
    add("--format", type=str.lower, choices=["pdf", "html", "ipynb"], default="pdf")
    add("--out", type=Path, default=Path("handouts"), metavar="DIR", help="default: handouts")
    add("--solutions", action="store_true", help="add hints and answers")
    add("--no-run", action="store_true", help="print the outputs that the notebook has saved")
    add("--paper", type=str.lower, choices=["a4", "letter"], default="a4")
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
    )
    say = partial(print, file=sys.stderr)
    sources = chosen or whole_course(options, say)
    name_courses(sources)
    for path in export(sources, options, say, bind=not chosen):
        print(path, flush=True)
    return 0
