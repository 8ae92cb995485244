"""WARPLAB_LIMITS=T4 holds the GPU at hand to the limits of a smaller card. See docs/cards.md.

Lessons, launchers, Triton and TileLang all ask torch what card this is, so torch is made to give
the smaller card's answers. Its name then says so too, and with it the label of every measurement.
"""

import os
import re
from dataclasses import dataclass
from typing import Any

import torch

from helpers import hardware
from helpers.errors import PlainError
from helpers.modes import Mode, mode

VARIABLE = "WARPLAB_LIMITS"


class CannotImpose(PlainError, ValueError):
    """WARPLAB_LIMITS asks for what cannot be done."""


@dataclass(frozen=True)
class Card:
    name: str
    sm: int
    gigabytes: int

    @property
    def generation(self) -> hardware.Generation:
        return hardware.generation(self.sm)


# From sm_90 on, the DSLs write PTX that only its own generation runs.
CARDS = [
    Card("T4", 75, 16),
    Card("RTX 2060", 75, 6),
    Card("A100", 80, 40),
    Card("RTX 3060", 86, 12),
    Card("RTX 4060", 89, 8),
    Card("RTX 4090", 89, 24),
]


def imposed() -> Card | None:
    """The card that WARPLAB_LIMITS names, whatever its capitals, spaces and hyphens."""
    wanted = os.environ.get(VARIABLE, "").strip()
    if not wanted:
        return None
    for card in CARDS:
        if re.sub(r"[ _-]", "", wanted).upper() == card.name.replace(" ", ""):
            return card
    names = ", ".join(card.name.replace(" ", "-") for card in CARDS)
    raise CannotImpose(f"{VARIABLE} is {wanted!r}. Unset it, or set it to one of {names}.")


def refuse(what: str) -> None:
    """For whatever stores a measurement: these are the timings of no real card."""
    if card := imposed():
        raise CannotImpose(
            f"{what} needs the GPU as it is, and {VARIABLE} imposes the {card.name}'s limits on "
            "it. Unset that variable."
        )


def impose(device: torch.device) -> None:
    """Hold this process to the limits that WARPLAB_LIMITS names, if it is set."""
    if (card := imposed()) is None:
        return
    if mode() in (Mode.RECORD, Mode.RERECORD):
        refuse("Recording")
    if device.type != "cuda":
        raise CannotImpose(
            f"{VARIABLE} imposes limits on a GPU, and none is in use. Unset it. To hold one kernel "
            f'to the {card.name}\'s limits on the emulator, use load(..., arch="sm_{card.sm}").'
        )
    ask = torch.cuda.get_device_properties
    real = ask(device)
    _require_room(real, card)
    torch.cuda.set_per_process_memory_fraction(
        Properties(real, card).total_memory / real.total_memory, device.index
    )
    limited: Any = lambda device=None: Properties(ask(device), card)  # noqa: E731
    torch.cuda.get_device_properties = limited


def in_force(index: int) -> "Properties | None":
    """That GPU as it is held to be, if limits have been imposed."""
    properties = torch.cuda.get_device_properties(index)
    return properties if isinstance(properties, Properties) else None


def _require_room(real: Any, card: Card) -> None:
    if (sm := 10 * real.major + real.minor) < card.sm:
        lacks = f"is sm_{sm}, and cannot run sm_{card.sm} code"
    elif real.shared_memory_per_multiprocessor < card.generation.shared:
        lacks = "has less shared memory"
    else:
        return
    raise CannotImpose(f"The {card.name}'s limits cannot be imposed: the {real.name} {lacks}.")


class Properties:
    """What torch says of a GPU, with a smaller card's limits. Its SMs, caches and clocks stay."""

    def __init__(self, real: Any, card: Card) -> None:
        self.real = real
        self.shared_percent = 100 * card.generation.shared // real.shared_memory_per_multiprocessor
        self.name = f"{real.name} with the {card.name}'s limits imposed"
        self.major, self.minor = divmod(card.sm, 10)
        self.total_memory = min(card.gigabytes * 10**9, real.total_memory)
        self.shared_memory_per_multiprocessor = card.generation.shared
        self.shared_memory_per_block_optin = card.generation.shared_per_block
        self.max_threads_per_multi_processor = min(
            card.generation.warps * hardware.WARP, real.max_threads_per_multi_processor
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __repr__(self) -> str:
        return f"<{self.name}: sm_{self.major}{self.minor}, {self.total_memory / 1e9:.0f} GB>"
