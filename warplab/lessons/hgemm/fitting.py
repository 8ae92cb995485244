"""Lesson 3 on a card that has less shared memory than its variants take, or no cp.async.

Such a card runs the nearest variants that it can, and a note says how they differ. What it cannot
run at all comes from the recording.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from IPython.display import display

from helpers import LimitError, NeedsGPU, devices, hardware, load, measure
from helpers.course.notes import Note
from helpers.timing.measurement import Measurement

Configs = Mapping[str, Any]
Key = tuple[str, Any, Mapping[str, Any]]  # the first three arguments of `measure`
TITLE = "On this card."


def sm_here() -> int:
    """The emulator takes whatever fits on any card."""
    return devices.sm_of(devices.device) if devices.has_gpu() else hardware.ROOMIEST.sm


def changes(old: Any, new: Any) -> dict[str, Any]:
    """The switches that `new` sets otherwise than `old`."""
    return {name: value for name, value in vars(new).items() if value != vars(old)[name]}


def together(configs: Configs) -> dict[str, Any]:
    """Variants that this card runs, each differing from the first just as it did.

    Fitted one by one they would not: a variant with fewer stages would keep larger tiles. One
    whose change this card cannot make is left out.
    """
    sm, centre = sm_here(), next(iter(configs.values()))
    fitted, kept = centre.fitted(sm), {}
    for label, config in configs.items():
        with suppress(LimitError):
            variant = fitted.but(**changes(centre, config))
            variant.check_card(torch.float16, sm)
            if changes(fitted, variant) == changes(centre, config):
                kept[label] = variant
    return kept


def tell_of_variants(configs: Configs, timing: Measurement, key: Key) -> None:
    """Say what `together` did to them, if this card was timed."""
    if not timing.live:
        return
    (first, centre), kept = next(iter(configs.items())), together(configs)
    said = []
    if changed := changes(centre, kept[first]):
        said.append(f"The comparison starts from {_listed(changed)}, so that it can run here.")
    if lacking := {label: first for label in configs if label not in kept}:
        said.append(f"Left out, since this card cannot make the change: {_quoted(lacking)}.")
        said.append(_from_recording(lacking, key))
    _tell(said)


def tell_of_rungs(
    rungs: Configs, timing: Measurement | None = None, key: Key | None = None
) -> None:
    """Say how the rungs that this card runs differ from the table's. With a live `timing`, add
    what the recording says of each rung that this card lacks."""
    if timing is not None and not timing.live:
        return
    here = {name: config.fitted(sm_here()) for name, config in rungs.items()}
    said: list[str] = []
    told: dict[str, Any] = {}
    for name, config in rungs.items():
        if fresh := dict(changes(config, here[name]).items() - told.items()):
            said.append(f"From `{name}` on, the rungs have {_listed(fresh)}.")
            told |= fresh
    if lacking := {name: below for below, name in pairwise(here) if here[name] == here[below]}:
        said.append(f"So {_quoted(lacking)} is the same kernel as the rung before it.")
        if key:
            said.append(_from_recording(lacking, key))
    _tell(said)


def _from_recording(pairs: Mapping[str, str], key: Key) -> str:
    """The change in speed of each contender over its partner."""

    def not_here() -> None:
        raise NeedsGPU("")

    if not (recorded := measure(*key, not_here)) or set(pairs) - set(recorded.value.samples):
        return "There is no recording to stand in."
    effects = [
        f"`{name}` {recorded.value.speedup(name, over) - 1:+.0%}" for name, over in pairs.items()
    ]
    return (
        f"In the recording, the change in speed is: {', '.join(effects)}. {recorded.label.strip()}"
    )


def _listed(switches: Mapping[str, Any]) -> str:
    return ", ".join(f"`{name}={value!r}`" for name, value in sorted(switches.items()))


def _quoted(names: Configs) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _tell(sentences: list[str]) -> None:
    if sentences:
        display(Note(" ".join(sentences), TITLE))


class Choice:
    """A setting of the tuner. If this card lacks the room for it, the emulator runs it."""

    def __init__(self, config: Any) -> None:
        self._gemm, sm = load("ablation/hgemm.py"), sm_here()
        self.config = config.but(copy=config.fitted(sm).copy)  # plain copies on a T4
        self._place, self._refusal = devices.device, None
        try:
            self.config.check_card(torch.float16, sm)
        except LimitError as refusal:
            self.config, self._place, self._refusal = config, torch.device("cpu"), refusal
        self.kernel = self._gemm.kernel(self.config, torch.float16, self._place)

    def run(self, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        if self._refusal is None:
            return self._gemm.hgemm(a, b, c, self.config)
        return c.copy_(self._gemm.hgemm(a.cpu(), b.cpu(), c.cpu(), self.config))

    def on_the_card(self) -> Any:
        """What to time. Raises NeedsGPU, so that the recording stands in, if it does not fit."""
        if self._refusal:
            raise NeedsGPU(str(self._refusal))
        return partial(self._gemm.hgemm, config=self.config)
