"""Finds a card's calibration: in the course folder's cards/, then among those that are shipped."""

import re
from pathlib import Path

from helpers import paths
from ptxemu.model.card import Card

SHIPPED = Path(__file__).parent / "calibrations"
NAME = re.compile(r"[\w-]+")


def own_folder() -> Path:
    """Outside a copy of the course, the working folder stands in for it."""
    course = paths.course_folder()
    return (course if Path.cwd().is_relative_to(course) else Path.cwd()) / "cards"


def short_name(device: str) -> str:
    """H100 for "NVIDIA H100 80GB HBM3", and RTX-4090 for "NVIDIA GeForce RTX 4090"."""
    words = re.findall(r"[^\W_]+", re.sub(r"NVIDIA|GeForce|Tesla", "", device))
    return "-".join(w for w in words if not re.fullmatch(r"\d+GB|HBM\w*", w)) or "card"


def find(name: str) -> Card:
    """Capitals do not matter."""
    files = {p.stem.lower(): p for f in (SHIPPED, own_folder()) for p in sorted(f.glob("*.json"))}
    if not isinstance(name, str) or name.lower() not in files:
        raise ValueError(
            f"There is no calibration for the card {name!r}, only for "
            f"{', '.join(path.stem for path in files.values())}. Run `warplab calibrate` on that "
            f"card, and put its file in {own_folder()}."
        )
    path = files[name.lower()]
    try:
        return Card.from_json(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(
            f"{path} cannot be used: {error}. Run `warplab calibrate` again."
        ) from None
