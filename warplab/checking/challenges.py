"""Judges "make this one faster": is it right, and how much faster than the starting kernel?

Both kernels are timed by one method: `benchmark` on a GPU, and `estimate` without one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch

from helpers import devices
from helpers.course.exercises import Wrong, require, require_close
from helpers.cuda.library import Library, source_of
from helpers.errors import CompileError, LimitError, NeedsGPU
from helpers.estimating import cards
from helpers.estimating.results import Estimate
from helpers.estimating.runner import estimate
from helpers.estimating.steps import NO_LIMIT, Trust, figures
from helpers.loading import load
from helpers.tables import Table
from helpers.timing.results import Benchmark
from helpers.timing.runner import benchmark
from warplab import stubs
from warplab.checking.launching import traced
from warplab.checking.spot_check import spot_check
from warplab.unedited import defined_by

Tensors = dict[str, torch.Tensor]
# Makes one launch, of (output, *inputs). A kernel that makes its own output returns that.
Run = Callable[..., torch.Tensor | None]

MEDALS = ("bronze", "silver", "gold")
CARD = "H200"  # that the pars are for
DRAWN_ROWS = 509  # a prime, so that no tile is in step with it
YOURS, START = "yours", "the start"


@dataclass(frozen=True)
class Challenge:
    """The result is a matrix, each row of which depends on one row of the first input."""

    name: str  # LESSON/NAME
    launcher: Callable[[Any], Run]  # of what the exercise's cell defines
    inputs: Callable[..., Tensors]  # fresh ones for a shape, on the CPU
    expected: Callable[..., torch.Tensor]  # of the inputs
    shapes: Sequence[tuple[int, ...]]  # small and ragged, for the emulator
    full: tuple[int, ...]
    pars: tuple[float, float, float]  # the speed-up that each medal takes
    tolerances: dict[str, Any]
    imports: str = ""  # what a Python stub takes from its lesson's first cell

    def table(self) -> Table:
        row = ["speed-up over the starting kernel", *(f"{par:g}×" for par in self.pars)]
        note = f"The pars are for an {CARD}. On another card, an idea may gain more, or less."
        return Table(["par", *MEDALS], [row], f"{_at(self.full)}. {note}")

    def judge(self, answer: Any) -> str:
        """The medal and its evidence. Raises Wrong if the kernel is wrong, or short of bronze."""
        run = self.launcher(answer)
        for shape in self.shapes:
            self._prove(run, shape)
        start = self.launcher(starting_kernel(self.name, self.imports))
        timed = self._on_this_card if devices.has_gpu() else self._estimated
        speedup, report = timed(start, run)
        pars = dict(zip(MEDALS, self.pars, strict=True))
        won = [medal for medal, par in pars.items() if speedup >= par]
        medal = f"{won[-1].capitalize()}." if won else "It is right, but short of bronze."
        listed = ", ".join(f"{medal} {par:g}×" for medal, par in pars.items())
        verdict = f"{medal} {report} (Par: {listed}.)"
        require(won, verdict)
        return verdict

    def _prove(self, run: Run, shape: tuple[int, ...]) -> None:
        inputs, case = self.inputs(*shape), _at(shape)
        expected = self.expected(*inputs.values())
        with traced(case, inputs) as t:
            output = _output(run, inputs.values(), expected)
        launches = len(t.launches)
        require(launches == 1, f"Do the whole job in one launch. {case}, there were {launches}.")
        require_close(output, expected, case, **self.tolerances)

    def _on_this_card(self, start: Run, run: Run) -> tuple[float, str]:
        """An answer that is right on the emulator, and that this card cannot run, is estimated."""
        try:
            return self._measured(start, run)
        except (CompileError, LimitError, NeedsGPU) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
        speedup, report = self._estimated(start, run)
        return speedup, f"It could not be timed on this card. {cause}. {report}"

    def _measured(self, start: Run, run: Run) -> tuple[float, str]:
        inputs = self._full_inputs()
        there = [tensor.to(devices.device) for tensor in inputs]
        expected = self.expected(*there)
        output = _output(run, there, expected)
        require_close(output, expected, _at(self.full), **self.tolerances)
        calls = {START: partial(start, output, *there), YOURS: partial(run, output, *there)}
        timing = benchmark(calls, rounds=10)
        report = f"Measured on the {timing.card}: {_times(timing)}"
        yours = {YOURS: partial(run, torch.empty_like(output, device="cpu"), *inputs)}
        return timing.speedup(YOURS), f"{report} {_diagnosis_here(yours)}"

    def _estimated(self, start: Run, run: Run) -> tuple[float, str]:
        inputs, case = self._full_inputs(), _at(self.full)
        first, *others = inputs
        row = self.expected(first[:1], *others)
        output = row.new_empty(len(first), row.shape[1])
        spot_check(
            partial(_output, run, inputs, output),
            lambda rows: self.expected(first[rows], *others),
            case,
            **self.tolerances,
        )
        calls = {START: partial(start, output, *inputs), YOURS: partial(run, output, *inputs)}
        model = estimate(calls, card=CARD)
        if model.trust(YOURS) in (Trust.AT_LEAST, Trust.NONE):
            doubts = " ".join(model.doubts(YOURS))
            raise NeedsGPU(f"It is right, but only a GPU can tell its speed. {doubts}")
        report = f"Estimated for the {model.card}, not measured: {_times(model)}"
        return model.speedup(YOURS), f"{report} {_diagnosis(model)} {model.accuracy}"

    def _full_inputs(self) -> list[torch.Tensor]:
        """The rows repeat, since drawing them all would take longer than the judging."""
        first, *others = self.inputs(DRAWN_ROWS, *self.full[1:]).values()
        return [first[torch.arange(self.full[0]) % DRAWN_ROWS], *others]


def _output(run: Run, inputs: Iterable[torch.Tensor], like: torch.Tensor) -> torch.Tensor:
    output = torch.full_like(like, torch.nan)
    returned = run(output, *inputs)
    return returned if isinstance(returned, torch.Tensor) else output


def _diagnosis_here(yours: Mapping[str, Callable[[], Any]]) -> str:
    """By the model of the card at hand, if it has been calibrated."""
    try:
        card = cards.find(cards.short_name(devices.card_name())).name
    except ValueError:
        other = "Your card may be bound by something else: `warplab calibrate` makes its model."
        return f"{_diagnosis(estimate(yours, card=CARD))} {other}"
    return _diagnosis(estimate(yours, card=card))


def _times(timing: Benchmark | Estimate) -> str:
    yours, start = (
        (timing.mark(name) if isinstance(timing, Estimate) else "") + figures(timing.ms(name))
        for name in (YOURS, START)
    )
    return (
        f"yours takes {yours} ms and the starting kernel {start} ms, "
        f"a speed-up of {timing.speedup(YOURS):.2f}×."
    )


def _diagnosis(model: Estimate) -> str:
    bound = f"By the model of the {model.card}, it is now bound by {model.limit(YOURS)}."
    found = [] if model.limit(YOURS) == NO_LIMIT else [bound, model.advice(YOURS)]
    return " ".join([*found, *model.doubts(YOURS)])


def _at(shape: tuple[int, ...]) -> str:
    return "At " + " × ".join(f"{side:,}" for side in shape)


@cache
def starting_kernel(name: str, imports: str) -> Any:
    """What the exercise's cell defines as it is handed out, whatever the learner's copy says."""
    stub = (stubs.versions(name, stubs.FOLDER) or stubs.versions(name))[-1]
    return defined_by(stub.source, imports)


def constants(library: Library, *names: str) -> list[int]:
    """The values of a CUDA cell's `constexpr int`s, which say how its kernel is to be launched."""
    source = source_of(library)
    stores = "".join(f"out[{place}] = {name};" for place, name in enumerate(names))
    text = f"{source.text}\n__global__ void tell_constants(int* out) {{ {stores} }}"
    try:
        teller = load(text, options=source.options).tell_constants
    except CompileError:
        wanted = ", ".join(f"`{name}`" for name in names)
        raise Wrong(f"Keep {wanted} above the kernel: the launch is made from them.") from None
    values = torch.zeros(len(names), dtype=torch.int32)
    teller[1, 1](values)
    for name, value in zip(names, values.tolist(), strict=True):
        require(value > 0, f"`{name}` is {value}, and must be at least 1.")
    return values.tolist()
