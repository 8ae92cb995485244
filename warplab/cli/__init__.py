"""The `warplab` command. Each module of this package is one of its commands.

A module's docstring is its help, `add_arguments(parser)` declares its flags, and
`run(arguments)` returns the exit status.
"""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from helpers.errors import KernelError, PlainError

INTERRUPTED = 130


class CommandError(PlainError):
    """A command cannot go on. The message is printed without a stack."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="warplab", description="A course on GPU kernels.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = import_module(f"{__name__}.{found.name}")
            about = (module.__doc__ or "").strip()
            command = commands.add_parser(found.name, help=about.split("\n")[0], description=about)
            module.add_arguments(command)
            command.set_defaults(command=module)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    command = getattr(arguments, "command", None)
    if unknown and not getattr(command, "PASSES_ON_FLAGS", False):
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if command is None:
        parser.print_help()
        return 0
    arguments.unknown = unknown
    try:
        return command.run(arguments)
    except (PlainError, KernelError, OSError) as error:
        print(f"warplab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
