"""The card in use, beside cards of other generations."""

from dataclasses import dataclass

from helpers import hardware, limits
from helpers.hardware import KIB
from helpers.tables import Table
from helpers.timing.measurement import Measurement


@dataclass(frozen=True)
class Card:
    """NVIDIA's published figures. The limits of one SM are in `helpers.hardware`."""

    name: str
    generation: str
    sm: int
    sms: int
    fp32_units: int  # in one SM
    fp64_units: int
    l2_mib: int
    dram_gib: int
    gbps: int


CARDS = [
    Card("T4", "Turing", 75, 40, 64, 2, 4, 16, 320),
    Card("A100 SXM", "Ampere", 80, 108, 64, 32, 40, 80, 2039),
    Card("RTX 3090", "Ampere", 86, 82, 128, 2, 6, 24, 936),
    Card("RTX 4090", "Ada", 89, 128, 128, 2, 72, 24, 1008),
    Card("H100 SXM", "Hopper", 90, 132, 128, 64, 50, 80, 3352),
    Card("RTX 5090", "Blackwell", 120, 170, 128, 2, 96, 32, 1792),
]


def _published(card: Card) -> dict[str, object]:
    generation = hardware.generation(card.sm)
    return {
        "generation": card.generation,
        "version of the SM": f"sm_{card.sm}",
        "SMs": card.sms,
        "FP32 units in an SM": card.fp32_units,
        "FP64 units in an SM": card.fp64_units,
        "resident warps in an SM": generation.warps,
        "registers in an SM": hardware.SCHEDULERS * hardware.REGISTERS_PER_SCHEDULER,
        "shared memory in an SM, KiB": generation.shared // KIB,
        "L2 cache, MiB": card.l2_mib,
        "DRAM, GiB": card.dram_gib,
        "DRAM's peak, GB/s": card.gbps,
    }


def _reported(gpu: dict[str, int]) -> dict[str, object]:
    """A card does not report its generation or its units: they follow from its SM's version."""
    twin = next((_published(card) for card in CARDS if card.sm == gpu["sm"]), {})
    if limits.imposed():  # it has the smaller card's limits, and its own units
        twin = {}
    return twin | {
        "version of the SM": f"sm_{gpu['sm']}",
        "SMs": gpu["sms"],
        "resident warps in an SM": gpu["warps"],
        "registers in an SM": gpu["registers"],
        "shared memory in an SM, KiB": gpu["shared"] // KIB,
        "L2 cache, MiB": round(gpu["l2"] / KIB**2),
        "DRAM, GiB": round(gpu["dram"] / KIB**3),
        "DRAM's peak, GB/s": round(gpu["gbps"]),
    }


def card_table(this: Measurement) -> Table:
    """A column for the card that `gpu.card()` describes, then one for each of CARDS."""
    columns = {card.name: _published(card) for card in CARDS}
    note = f"The others are NVIDIA's published figures. {this.label}"
    if this:
        columns = {"this card": _reported(this.value)} | columns
        note = f"“This card” is the {this.value['name']}, as it describes itself. {note}"
    rows = [
        [figure, *(column.get(figure) for column in columns.values())]
        for figure in _published(CARDS[0])
    ]
    return Table(["", *columns], rows, note)
