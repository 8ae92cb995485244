"""The steps of a contender: each launch or torch operation, with its estimated time."""

from dataclasses import dataclass, field
from enum import Enum

from ptxemu.model.prediction import Prediction

TORCH = "torch operation"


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


def figures(value: float) -> str:
    """Three figures, which is already more than the model knows."""
    return f"{float(f'{value:.3g}'):,.10g}"
