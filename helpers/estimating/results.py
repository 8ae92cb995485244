"""What `estimate` found: times, what bounds them, and how far they can be trusted."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from helpers.errors import NeedsGPU
from helpers.estimating.steps import Doubt, Step, Trust, figures, mark_of
from helpers.tables import Table
from helpers.timing.results import Work

if TYPE_CHECKING:
    from helpers.pictures.style import Picture

# From `warplab bench estimates`, on the kernels that the model was not developed with. A test
# holds these to that report.
MEDIAN_ERROR = 0.066
WITHIN_HALF_AGAIN = 0.975  # the share within a factor of 1.5
TESTED_ON = ("H100", "H200")

CLEAR_LEAD = 1 + 2 * MEDIAN_ERROR  # each of two estimates has its error
MOST_NAMED = 3  # contenders, in the sentence on an edit


@dataclass(frozen=True, repr=False)
class Estimate:
    """`steps` holds, for each contender, its launches and torch operations in order.

    `unedited` is the estimate of the same contenders before the learner's edit, if there was one.
    If the unedited kernels could not make these launches, `unmatched` says so.
    """

    steps: dict[str, list[Step]]
    baseline: str
    card: str
    flops: Work = None
    nbytes: Work = None
    unedited: "Estimate | None" = None
    unmatched: str = ""

    @classmethod
    def joined(cls, parts: Mapping[str, "Estimate"]) -> "Estimate":
        """One estimate of several that have a single contender each, under new names."""
        steps = {name: part.steps[part.baseline] for name, part in parts.items()}
        before = {name: part.unedited for name, part in parts.items() if part.unedited}
        name, first = next(iter(parts.items()))
        unedited = cls.joined(before) if before else None
        return cls(steps, name, first.card, unedited=unedited, unmatched=first.unmatched)

    def only(self, names: Collection[str]) -> "Estimate":
        """Without the other contenders."""
        steps = {name: steps for name, steps in self.steps.items() if name in names}
        baseline = self.baseline if self.baseline in steps else next(iter(steps), "")
        before = self.unedited.only(names) if self.unedited else None
        return replace(self, steps=steps, baseline=baseline, unedited=before)

    def _steps(self, name: str) -> list[Step]:
        if name not in self.steps:
            raise KeyError(f"{name!r} is not one of {list(self.steps)}.")
        return self.steps[name]

    def _doubts(self, name: str) -> list[Doubt]:
        return [doubt for step in self._steps(name) for doubt in step.doubts]

    def trust(self, name: str) -> Trust:
        """That of the contender's gravest doubt."""
        found = [doubt.trust for doubt in self._doubts(name)]
        return max(found, key=list(Trust).index, default=Trust.USUAL)

    def doubts(self, name: str) -> list[str]:
        """What the model could not account for, in sentences."""
        return list(dict.fromkeys(doubt.text for doubt in self._doubts(name)))

    def mark(self, name: str) -> str:
        """What goes before the contender's time, wherever that is written."""
        return mark_of(self._doubts(name))

    def knows(self, name: str) -> bool:
        """Whether the model has a time for this contender."""
        return name in self.steps and self.trust(name) is not Trust.NONE

    def ms(self, name: str) -> float:
        if self.trust(name) is Trust.NONE:
            raise NeedsGPU(f"Only a GPU can time {name!r}. {' '.join(self.doubts(name))}")
        return float(sum(step.ms for step in self.steps[name]))

    def microseconds(self, name: str) -> str:
        """The time as it is written, with the mark of its doubts."""
        return self.mark(name) + figures(1000 * self.ms(name))

    def longest(self, name: str) -> Step:
        """The step that takes the most time, or one whose time is not known."""
        return max(self._steps(name), key=lambda step: step.ms or math.inf)

    def limit(self, name: str) -> str:
        """What bounds the longest step: a unit such as "DRAM", or "latency", or "launch"."""
        return self.longest(name).limit

    def advice(self, name: str) -> str:
        return self.longest(name).advice

    def speedup(self, name: str, over: str | None = None) -> float:
        return self.ms(over or self.baseline) / self.ms(name)

    def beats(self, name: str, other: str) -> bool:
        """Whether `name` is faster by more than the model's error. A lower bound can only lose."""
        usable = self.knows(other) and Trust.ROUGH.value not in self.mark(other)
        if self.trust(name) is not Trust.USUAL or not usable:
            return False
        return self.speedup(name, other) > CLEAR_LEAD

    @property
    def leaders(self) -> list[str]:
        """The contenders that no other beats."""
        return [n for n in self.steps if not any(self.beats(other, n) for other in self.steps)]

    @property
    def winner(self) -> str | None:
        return self.leaders[0] if len(self.leaders) == 1 < len(self.steps) else None

    def _gains(self) -> dict[str, float]:
        """Each contender's speed over that of its unedited self, the largest change first."""
        if (before := self.unedited) is None:
            return {}
        gains = {
            n: before.ms(n) / self.ms(n) for n in self.steps if self.knows(n) and before.knows(n)
        }
        return dict(sorted(gains.items(), key=lambda item: -abs(math.log(item[1]))))

    @property
    def changed(self) -> list[str]:
        """The contenders whose time the edit has changed by more than the model's error."""
        return [name for name, gain in self._gains().items() if max(gain, 1 / gain) > CLEAR_LEAD]

    @property
    def of_interest(self) -> list[str]:
        """The contenders, from the one that the learner most likely worked on: what is new, then
        what has changed most, and among equals the later."""
        gains = self._gains()
        new = [name for name in self.steps if self.unedited and name not in self.unedited.steps]
        moved = [name for name, gain in gains.items() if gain != 1]
        return list(dict.fromkeys([*new, *moved, *reversed(self.steps)]))

    def change(self) -> str:
        """What the edit did, in a sentence or two."""
        if self.unedited is None:
            return self.unmatched
        gains = self._gains()
        said = [self._effect(self.unedited, gains)] if gains else []
        if unknown := [f"“{name}”" for name in self.steps if name not in gains][:MOST_NAMED]:
            said.append(f"There are not two times to compare for {', '.join(unknown)}.")
        return " ".join(said)

    def _effect(self, before: "Estimate", gains: dict[str, float]) -> str:
        names = self.changed[:MOST_NAMED]
        sure = not any(one.mark(name) for one in (self, before) for name in names or gains)
        if not names and sure:
            return "Your edit makes no difference that the model can tell from its own error."
        if not names:
            return "Your edit barely changes what the model counts, but that is not all."
        effects = ", and ".join(
            f"“{name}” {max(gain, 1 / gain):,.1f}× {'faster' if gain > 1 else 'slower'}"
            for name, gain in list(gains.items())[: len(names)]
        )
        return f"Your edit {'likely makes' if sure else 'may make'} {effects}."

    def _rate(self, work: Work, name: str, unit: float) -> float | None:
        amount = work.get(name) if isinstance(work, Mapping) else work
        return None if amount is None else amount / (self.ms(name) * 1e-3) / unit

    def tflops(self, name: str) -> float | None:
        return self._rate(self.flops, name, 1e12)

    def gbps(self, name: str) -> float | None:
        return self._rate(self.nbytes, name, 1e9)

    @property
    def label(self) -> str:
        """Show this wherever one of the times is shown."""
        return f"Estimated for the {self.card}, not measured. {self.accuracy}"

    @property
    def accuracy(self) -> str:
        tested = "" if self.card in TESTED_ON else f" on the {' and '.join(TESTED_ON)}"
        return (
            f"The model's median error{tested} is {MEDIAN_ERROR:.0%}, and "
            f"{int(100 * WITHIN_HALF_AGAIN)}% of its times are within 1.5×."
        )

    def verdict(self) -> str:
        if self.winner is not None:
            return f"Likely fastest: {self.winner}."
        if len(self.steps) == 1:
            return ""
        if doubtful := [name for name in self.leaders if self.trust(name) is not Trust.USUAL]:
            return f"No winner: the model is not sure enough of {', '.join(doubtful)}."
        return f"No winner: the model cannot tell {', '.join(self.leaders)} apart."

    def table(self) -> Table:
        def rate(name: str, value: float | None) -> str | None:
            sign = self.mark(name).replace("≥", "≤")
            return None if value is None else sign + figures(value)

        def speedup(name: str) -> str | None:
            sure = all(self.trust(n) is Trust.USUAL for n in (name, self.baseline))
            return f"{self.speedup(name):.2f}×" if sure else None

        columns: dict[str, Any] = {"estimated ms": self._written_ms}
        if self.unedited:
            columns["unedited, estimated ms"] = self.unedited._written_ms
        if len(self.steps) > 1:
            columns["speed-up"] = speedup
        if self.flops is not None:
            columns["TFLOP/s"] = lambda name: rate(name, self.tflops(name))
        if self.nbytes is not None:
            columns["GB/s"] = lambda name: rate(name, self.gbps(name))
        rows = [
            [
                name,
                *(cell(name) if self.knows(name) else None for cell in columns.values()),
                self.limit(name),
            ]
            for name in self.steps
        ]
        doubts = dict.fromkeys(text for name in self.steps for text in self.doubts(name))
        note = " ".join(filter(None, [self.label, self.verdict(), self.change(), *doubts]))
        return Table(["kernel", *columns, "bound by"], rows, note)

    def _written_ms(self, name: str) -> str | None:
        return self.mark(name) + figures(self.ms(name)) if self.knows(name) else None

    def picture(self, name: str | None = None) -> "Picture":
        """A profiler's summary of a contender's longest launch; by default the first one's."""
        from helpers.estimating.picture import summary

        name = name or next(iter(self.steps))
        step, count = self.longest(name), len(self.steps[name])
        title = f"{step.name}, one of the {count} steps of {name}" if count > 1 else name
        picture = summary(title, step, [self.label, *self.doubts(name)])
        if change := self.change():
            picture.caption(change, if_right=True)
        return picture

    def to_markdown(self) -> str:
        return self.table().to_markdown()

    def __repr__(self) -> str:
        return "\n".join([repr(self.table()), *(f"{n}: {a}" for n, a in self._advice())])

    def _repr_html_(self) -> str:
        advice = Table(["kernel", "what to try"], self._advice())
        return self.table()._repr_html_() + (advice._repr_html_() if advice.rows else "")

    def _advice(self) -> list[tuple[str, str]]:
        return [(name, self.advice(name)) for name in self.steps if self.advice(name)]
