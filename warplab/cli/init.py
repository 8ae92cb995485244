"""Copy the lessons, kernels and solutions into a folder of your own.

A file that is already there is never replaced. To get a fresh copy of one, move yours away and
run this again.
"""

import argparse
import shlex
from pathlib import Path

from warplab.copying import FOLDERS as FOLDERS
from warplab.copying import copy_course


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def run(arguments: argparse.Namespace) -> int:
    target = arguments.folder.expanduser()
    copy = copy_course(target)
    for name in copy.different:
        print(f"Kept your {name}, which differs from the course's.")
    print(f"Copied {copy.new} of the course's {copy.total} files to {target}.")
    print(f"Open it with: warplab lab {shlex.quote(str(target))}")
    return 0
