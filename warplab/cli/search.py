"""Run lesson 7's design search again, and compare it with the shipped ledger.

With --show, print a ledger's entries instead.
"""

import argparse
from itertools import zip_longest
from pathlib import Path

from helpers import paths
from helpers.progress import Progress
from warplab.cli import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--output", type=Path, metavar="FILE", help="also write it to a new file")
    either.add_argument("--show", type=Path, metavar="FILE", help="print this ledger")


def run(arguments: argparse.Namespace) -> int:
    return _show(arguments.show) if arguments.show else _reproduce(arguments.output)


def _show(path: Path) -> int:
    from chipmodel import LedgerError
    from warplab.lessons.design_search.workbench import Workbench

    try:
        bench = Workbench(path)
    except LedgerError as error:
        raise CommandError(str(error)) from None
    for scope in bench.scopes:
        print(f"{scope}\n{bench.evidence(scope=scope)}\n")
    print(bench.ledger)
    return 1 if bench.ledger.problems else 0


def _reproduce(output: Path | None) -> int:
    from chipmodel import Ledger
    from chipmodel.study import QUESTIONS, run_study

    if output and output.exists():
        raise CommandError(f"{output} exists, and a ledger is never overwritten. Name a new file.")
    shipped = Ledger.shipped()
    with Progress("Searching", total=len(QUESTIONS)) as bar:
        ledger = run_study(bar.update)
    if output:
        paths.write_whole(output, b"".join(entry.line() for entry in ledger))
    print(ledger)
    changed = [n for n, (a, b) in enumerate(zip_longest(ledger, shipped), 1) if a != b]
    if changed:
        print(
            f"{len(changed)} entries differ from the shipped ledger's, first entry {changed[0]}. "
            "The model has changed, or this OR-Tools picks another of the optimal placements."
        )
        return 1
    print("Every entry is the same as in the shipped ledger.")
    return 0
