"""The files in timings/, one for each card. Their format is in docs/estimates.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from helpers import paths
from warplab.proof.family import halves

FOLDER = Path(__file__).parent / "timings"
FORMAT = "warplab-proof"
VERSION = 1


@dataclass(frozen=True)
class Timing:
    split: str
    family: str
    version: str
    fingerprint: str
    ms: float
    spread: float


def cards(folder: Path = FOLDER) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.json"))


def read(card: str, split: str | None = None, folder: Path = FOLDER) -> list[Timing]:
    """The timings on a card, such as "H100", of one half of the families or of both."""
    if card not in cards(folder):
        raise ValueError(f"There are no timings for {card!r}, only for {cards(folder)}.")
    path = folder / f"{card}.json"
    document = json.loads(path.read_bytes())
    if (document.get("format"), document.get("version")) != (FORMAT, VERSION):
        raise ValueError(f"{path} is not version {VERSION} of {FORMAT}, which this Warplab reads.")
    return [Timing(**entry) for entry in document["kernels"] if entry["split"] in halves(split)]


def write(path: Path, timings: list[Timing], **about: str) -> None:
    """`about` is the card, the driver and the date. Each kernel takes one line."""
    head = json.dumps({"format": FORMAT, "version": VERSION, **about}).removesuffix("}")
    lines = ",\n".join(json.dumps(asdict(timing)) for timing in timings)
    paths.write_whole(path, f'{head}, "kernels": [\n{lines}\n]}}\n'.encode())
