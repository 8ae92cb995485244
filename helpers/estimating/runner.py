"""`estimate`: calls each contender once, and takes its launches instead of running them."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from helpers import dispatch, edits, targets
from helpers.emulation import HostMemory
from helpers.errors import LaunchError
from helpers.estimating import cards
from helpers.estimating.launches import Call, estimate_launch
from helpers.estimating.results import Estimate
from helpers.estimating.steps import TORCH, Doubt, History, Step, Trust
from helpers.estimating.torch_ops import FILLS, ITEM, TorchWatch, bytes_of, least_traffic
from helpers.progress import Progress
from helpers.timing.results import Work
from helpers.timing.runner import Contender, check_contenders
from ptxemu.model.card import Card
from ptxemu.model.dram import Traffic
from ptxemu.model.sampling import SECONDS

MOST_STEPS = 64  # launches and torch operations in one contender


def estimate(
    contenders: Mapping[str, Contender],
    *,
    card: str = "H200",
    flops: Work = None,
    nbytes: Work = None,
    baseline: str | None = None,
) -> Estimate:
    """Estimate what `benchmark` would find on `card`, with a cold L2. It needs no GPU.

    Launches may be of full size: only a few blocks of each are emulated, and every tensor is left
    as it was. The other arguments are those of `benchmark`.
    """
    check_contenders(contenders, baseline, flops=flops, nbytes=nbytes)
    calibration, steps = cards.find(card), {}
    title = f"Estimating for the {calibration.name}"
    with edits.one_text(), Progress(title, total=len(contenders)) as bar:
        for done, (name, call) in enumerate(contenders.items()):
            steps[name] = _Follower(name, calibration, _creeping(bar, done)).follow(call)
    return Estimate(steps, baseline or next(iter(contenders)), calibration.name, flops, nbytes)


def _creeping(bar: Progress, done: int) -> Callable[[], None]:
    """How long a contender will take is not known, so the bar slows as it nears that one's end."""
    started = time.monotonic()
    return lambda: bar.update(done + 1 - SECONDS / (SECONDS + 4 * (time.monotonic() - started)))


class _Follower:
    def __init__(self, name: str, card: Card, tick: Callable[[], None]) -> None:
        self.name, self.card, self.tick = name, card, tick
        self.steps: list[Step] = []
        self.history = History()
        self.memory = HostMemory()  # one for all steps, so that a GPU's tensor keeps its address
        self.watch = TorchWatch(self._torch_op)
        self.alive: list[object] = []  # History knows tensors by address, so none may be reused

    def follow(self, call: Contender) -> list[Step]:
        token = dispatch.estimator.set(self._launch)
        try:
            with targets.estimating_for(self.card.sm), self.watch:
                call()
        except LaunchError as error:
            if not self.history.peeked:
                raise
            said = str(error).partition("\n")[0].rstrip(".")
            reason = f"Python reads the result of a step that was not run, and then: {said}"
            self.steps.append(Step.refused(f"The rest of {self.name!r}", reason))
        finally:
            dispatch.estimator.reset(token)
            self.watch.restore()
            self.alive.clear()  # the watch refers back to this, so only the collector would
        if not self.steps:
            raise ValueError(
                f"{self.name!r} launched no kernel, so there is nothing to estimate. It must call "
                "one, as in lambda: kernel[grid, block](x)."
            )
        return self.steps

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        self.history.steps += 1
        if len(self.steps) > MOST_STEPS:
            raise ValueError(
                f"{self.name!r} makes more than {MOST_STEPS} launches and torch operations. "
                "Estimate one turn of its loop."
            )

    def _launch(
        self, ptx: str, entry: str, shape: Any, arguments: Sequence[Any], *rest: Any
    ) -> None:
        memory = self.memory
        values = [(n, v if isinstance(v, bytes) else memory.buffer(n, v)) for n, v in arguments]
        self.alive.append(values)
        call = Call(ptx, entry, shape, values, *rest)
        self._add(estimate_launch(call, self.card, self.history, self.tick))

    def _torch_op(
        self, name: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor], ran: bool
    ) -> None:
        """It costs at least a launch, and the time that DRAM needs for its tensors."""
        card, history = self.card, self.history
        read, bytes_read, bytes_written = least_traffic(name, inputs, outputs)
        traffic = Traffic(read=bytes_read, written=bytes_written)
        cycles = traffic.cycles(card) + (card.next_launch if history.steps else card.first_launch)
        address = self.memory.address
        for tensor in outputs:
            self.memory.renew(tensor)
        if not ran or any(history.lacks(address(t), bytes_of(t)) for t in read):
            history.peeked |= name == ITEM
            self.alive.append(outputs)
            history.unwritten += [(address(t), bytes_of(t)) for t in outputs]
        history.warm = set()
        if name in FILLS:
            doubt = Doubt(
                Trust.USUAL, f"torch's {name} is counted as one launch that fills memory."
            )
        else:
            doubt = Doubt(
                Trust.AT_LEAST,
                f"torch's {name} is not modelled: only a launch and its bytes in DRAM are counted.",
            )
        self._add(Step(name, cycles / card.mhz / 1000, TORCH, (doubt,)))
