"""Launch rungs of the HGEMM ladders once under Nsight Compute, and tabulate the counters."""

import argparse

from helpers.tables import Table
from warplab.cli import CommandError

LARGEST = 16384


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rungs", nargs="+", metavar="RUNG", help="such as mma, A3, best or wgmma")
    parser.add_argument("--size", type=int, default=4096, help="M, N and K (default: 4096)")


def run(arguments: argparse.Namespace) -> int:
    from helpers import devices
    from warplab.lessons.hgemm import counters

    known, size = counters.all_rungs(), arguments.size
    if unknown := [name for name in arguments.rungs if name not in known]:
        raise CommandError(f"There is no rung {unknown[0]!r}. Choose from {', '.join(known)}.")
    if size % 8 or not 8 <= size <= LARGEST:
        raise CommandError(f"--size is a multiple of 8 from 8 to {LARGEST}, not {size}.")
    counts = counters.hardware_counts(arguments.rungs, size)
    rows = [[title, *(rung.get(title) for rung in counts.values())] for title in counters.COUNTERS]
    print(Table(["counter", *counts], rows, f"One launch at {size}³ on {devices.card_name()}."))
    return 0
