"""How near `estimate` comes to the stored timings of the proof set. It needs no GPU."""

import itertools
import os
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from helpers import Progress, Table, estimate
from helpers.estimating.steps import Trust
from warplab import proof
from warplab.benches import _recorded
from warplab.proof import timings

NEEDS_GPU = False
RIVALS_APART = 1.25
WORST = 10


@dataclass(frozen=True)
class Trial:
    card: str
    family: str
    version: str
    measured: float
    estimated: float  # 0 if the model gave none
    sign: str
    limit: str
    seconds: float  # of CPU time, with the compiler's and the disassembler's

    @property
    def ratio(self) -> float:
        return self.estimated / self.measured

    @property
    def factor(self) -> float:
        return max(self.ratio, 1 / self.ratio) if self.ratio else float("inf")


@dataclass(frozen=True)
class Score:
    median_error: float
    within: float  # the share within a factor of 1.5
    in_order: int
    pairs: int  # of rivals whose measured times differ by RIVALS_APART or more


def trials(split: str) -> list[Trial]:
    """Every launch of one half of the proof set, on every card that was timed."""
    cards, families, found = timings.cards(), proof.families(split), []
    measured = {(c, t.family, t.version): t.ms for c in cards for t in timings.read(c, split)}
    with Progress(f"Estimating the {split} half", total=len(families)) as bar:
        for done, family in enumerate(families):
            bar.update(done)
            for (version, call), card in itertools.product(
                family.job("cpu").launches.items(), cards
            ):
                key = card, family.name, version
                found.append(_try(*key, call, measured[key]))
    return found


def recorded_trials(launches: Iterable[_recorded.Recorded]) -> list[Trial]:
    return [_try(_recorded.CARD, *launch) for launch in launches]


def _try(card: str, family: str, version: str, call: Callable[[], object], ms: float) -> Trial:
    started = sum(os.times()[:4])
    result = estimate({version: call}, card=card)
    seconds, trust = sum(os.times()[:4]) - started, result.trust(version)
    estimated = 0.0 if trust is Trust.NONE else result.ms(version)
    return Trial(card, family, version, ms, estimated, trust.value, result.limit(version), seconds)


def score(found: Sequence[Trial]) -> Score:
    pairs = [
        slow.estimated > fast.estimated > 0
        for slow, fast in itertools.permutations(found, 2)
        if (slow.card, slow.family) == (fast.card, fast.family)
        and slow.measured >= RIVALS_APART * fast.measured
    ]
    error = statistics.median(abs(trial.ratio - 1) for trial in found)
    return Score(error, statistics.mean(t.factor <= 1.5 for t in found), sum(pairs), len(pairs))


def _scores(header: list[str], groups: dict[tuple[str, str], list[Trial]]) -> Table:
    rows = []
    for names, found in groups.items():
        result, seconds = score(found), [trial.seconds for trial in found]
        accuracy = f"{result.median_error:.1%}", f"{result.within:.0%}"
        order = f"{result.in_order} of {result.pairs}"
        times = f"{statistics.median(seconds):.2f}", f"{max(seconds):.1f}"
        rows.append([*names, len(found), *accuracy, order, *times])
    columns = "launches", "median error", "within 1.5×", "rivals in order", "median s", "longest s"
    return Table([*header, *columns], rows)


def run() -> Iterator[Table]:
    halves = {split: trials(split) for split in reversed(proof.SPLITS)}
    groups = itertools.product(halves, timings.cards())
    yield _scores(
        ["half", "card"], {(h, c): [t for t in halves[h] if t.card == c] for h, c in groups}
    )
    ordered = sorted(halves["held_out"], key=lambda trial: trial.factor)
    on_worse_card = {(trial.family, trial.version): trial for trial in ordered}.values()
    yield Table(
        ["held-out launch", "card", "measured ms", "estimated ÷ measured", "bound by"],
        [
            [f"{t.family}.{t.version}", t.card, t.measured, f"{t.sign}{t.ratio:.2f}", t.limit]
            for t in sorted(on_worse_card, key=lambda trial: -trial.factor)[:WORST]
        ],
    )
    lessons: dict[tuple[str, str], list[Trial]] = {}
    for trial in recorded_trials(_recorded.launches()):
        lessons.setdefault((trial.family, trial.card), []).append(trial)
    yield _scores(["lesson", "card"], lessons)
