"""Measure the GPU at hand, so that `estimate(..., card=NAME)` can speak for it on any machine.

It takes well under a minute, and 2 GB of the card's memory. Nothing else should be using the card.
"""

import argparse
from pathlib import Path

from helpers import paths
from warplab.cli import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="what to call the card; default: from the driver's name")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="default: cards/NAME.json in the course folder"
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> int:
    from helpers import devices
    from helpers.estimating import cards
    from warplab.calibration import calibrate

    if arguments.name is not None and not cards.NAME.fullmatch(arguments.name):
        raise CommandError(f"A card's name has letters, digits, - and _, not {arguments.name!r}.")
    devices.require_gpu("Calibrating")
    name = arguments.name or cards.short_name(devices.card_name())
    path = arguments.output or cards.own_folder() / f"{name}.json"
    if path.exists() and not arguments.force:
        raise CommandError(f"{path} exists. Give another --name, or --force to replace it.")
    paths.write_whole(path, calibrate(name).to_json().encode())
    print(
        f'Wrote {path}. With that file in the course\'s cards/, use estimate(..., card="{name}").'
    )
    return 0
