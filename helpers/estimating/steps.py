"""The steps of a contender: each launch or torch operation, with its estimated time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from ptxemu.model.prediction import Prediction

TORCH, NO_LIMIT = "torch operation", "unknown"


class Trust(Enum):
    """How far a doubt undermines a time. The value goes before the number."""

    USUAL = ""
    ROUGH = "~"
    AT_LEAST = "≥"
    NONE = "none"


@dataclass(frozen=True)
class Doubt:
    trust: Trust
    text: str


def mark_of(doubts: Iterable[Doubt]) -> str:
    """What goes before a time. A lower bound that is itself rough bears both marks."""
    found = {doubt.trust for doubt in doubts}
    return "".join(trust.value for trust in (Trust.AT_LEAST, Trust.ROUGH) if trust in found)


@dataclass(frozen=True)
class Line:
    """A line of the learner's source."""

    file: str
    number: int
    text: str


@dataclass(frozen=True)
class Step:
    name: str
    ms: float
    limit: str
    doubts: tuple[Doubt, ...] = ()
    prediction: Prediction | None = None  # of a launch that could be modelled
    lines: dict[Line, float] = field(default_factory=dict)  # their shares of the limit's time
    residency: str = ""
    advice: str = ""

    @classmethod
    def refused(cls, name: str, reason: str) -> "Step":
        doubt = Doubt(Trust.NONE, f"{name} cannot be estimated: {reason}.")
        return cls(name, 0.0, NO_LIMIT, (doubt,))

    @property
    def busy(self) -> dict[str, float]:
        """The share of the step's time in which each unit works, the busiest first."""
        if self.prediction is None:
            return {}
        shares = {unit: c / self.prediction.cycles for unit, c in self.prediction.busy.items()}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @property
    def waits(self) -> dict[str, float]:
        """What a block's slowest warp spends its time on, the most first."""
        shares = self.prediction.waits if self.prediction else {}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


@dataclass
class History:
    """What the earlier steps of a contender would have done to memory, had they run."""

    steps: int = 0
    unwritten: list[tuple[int, int]] = field(default_factory=list)  # host addresses and sizes
    warm: set[int] = field(default_factory=set)  # the addresses of tensors that are in L2
    peeked: bool = False  # Python has read one of the values that were not written

    def lacks(self, address: int, size: int) -> bool:
        return any(at < address + size and address < at + length for at, length in self.unwritten)


def figures(value: float) -> str:
    """Three figures, which is already more than the model knows."""
    return f"{float(f'{value:.3g}'):,.10g}"
