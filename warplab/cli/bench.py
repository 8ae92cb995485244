"""Run the benchmarks behind docs/performance.md, and print them as Markdown."""

import argparse
import pkgutil
from importlib import import_module

from warplab import benches
from warplab.cli import CommandError

NAMES = [found.name for found in pkgutil.iter_modules(benches.__path__) if found.name[0] != "_"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all that run here"
    )


def run(arguments: argparse.Namespace) -> int:
    if unknown := [name for name in arguments.names if name not in NAMES]:
        raise CommandError(f"There is no benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}.")
    from helpers import devices

    for name in arguments.names or NAMES:
        bench = import_module(f"{benches.__name__}.{name}")
        if bench.NEEDS_GPU and arguments.names:
            devices.require_gpu(f"The benchmark {name}")
        print(f"## {name}\n", flush=True)
        if bench.NEEDS_GPU and not devices.has_gpu():
            print("Skipped: it needs a GPU.\n")
            continue
        for table in bench.run():
            print(table.to_markdown(), end="\n\n", flush=True)
    return 0
