"""How long a program's launches would take: `estimate`, asked once for each that differs."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, replace

from helpers.errors import CompileError, KernelError
from helpers.estimating.launches import Call, History, estimate_launch
from helpers.estimating.steps import Trust
from helpers.programs.mistakes import Mistakes
from ptxemu import Buffer, Launch
from ptxemu.model.card import Card

SECONDS = 20.0  # of estimating, after which launches that differ only in arguments share a time


@dataclass(frozen=True)
class _HeapCall(Call):
    launch: Launch

    def prepare(self, ptx: str, entry: str) -> Launch:
        return replace(self.launch, warnings=[])


def identity(launch: Launch) -> Hashable:
    """Equal for launches that differ only in what memory holds."""
    values = tuple(v.pointer if isinstance(v, Buffer) else v for _, v in launch.arguments)
    return _shape(launch), values


def _shape(launch: Launch) -> Hashable:
    return launch.program, launch.grid, launch.block, launch.shared_bytes


class Durations:
    def __init__(self, card: Card, mistakes: Mistakes) -> None:
        self._card, self._mistakes = card, mistakes
        self._warm: frozenset[int] = frozenset()
        self._known: dict[Hashable, tuple[float, frozenset[int]]] = {}
        self._spent = 0.0

    def ms(self, launch: Launch, ptx: str, follows: bool) -> float:
        """Ask before it is run. `follows` says that it comes straight behind another kernel."""
        warm = self._warm if follows else None
        key, alike = (identity(launch), warm), _shape(launch)
        if key not in self._known and self._spent > SECONDS and alike in self._known:
            self._mistakes.remark(
                f"Later launches of {launch.name} took an earlier one's estimate."
            )
            key = alike  # type: ignore[assignment]
        if key not in self._known:
            started = time.monotonic()
            self._known[key] = self._known[alike] = self._estimate(launch, ptx, warm)
            self._spent += time.monotonic() - started
        ms, self._warm = self._known[key]
        return ms

    def _estimate(
        self, launch: Launch, ptx: str, warm: frozenset[int] | None
    ) -> tuple[float, frozenset[int]]:
        shape, entry = (launch.grid, launch.block, launch.shared_bytes), launch.program.kernel.name
        call = _HeapCall(
            ptx, entry, shape, launch.arguments, launch.name, launch.sources, None, launch
        )
        history = History(steps=int(warm is not None), warm=set(warm or ()))
        try:
            step = estimate_launch(call, self._card, history, lambda: None)
        except KernelError:  # the run meets it too, and names it
            return 0.0, frozenset()
        except (CompileError, FileNotFoundError) as error:
            self._mistakes.remark(f"{launch.name} counts as no time. {error}")
            return 0.0, frozenset()
        for doubt in step.doubts:
            if doubt.trust is not Trust.USUAL:
                self._mistakes.remark(doubt.text + " It counts as no time." * (not step.ms))
        return step.ms, frozenset(history.warm)
